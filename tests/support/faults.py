"""Breaks a writer at each of its steps in turn, in a process of its own."""

import errno
import os
import signal
import sys
import traceback

from graphgate.core import storage

_CHANGES = {"os.rename", "os.remove", "os.rmdir", "os.mkdir"}


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def fill_disk():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def strike_at(step, fault):
    """From now on, this process meets `fault` just before its `step`th change to a disk or a store."""
    seen = 0

    def count(event, details):
        nonlocal seen
        creates = event == "open" and isinstance(details[0], str) and details[2] & os.O_CREAT
        if fault is fill_disk:  # stays full, but only what needs space fails
            seen += bool(creates or event in _CHANGES)
            if seen >= step and (event == "os.mkdir" or creates) and not os.path.exists(details[0]):
                fault()
        elif creates or event in _CHANGES:
            seen += 1
            if seen == step:
                fault()

    sys.addaudithook(count)


def in_child(action, *arguments):
    """Starts `action` in a forked process, which must not use TensorFlow. Returns a function that waits for it."""
    child = os.fork()
    if child == 0:
        status = 1
        try:
            action(*arguments)
            status = 0
        except OSError as error:
            status = error.errno or 1
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(status)
    return lambda: os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def broken_at(step, fault, action):
    """Whether `action` met the fault; if not, it has fewer steps, and ran to its end."""
    status = in_child(lambda: (strike_at(step, fault), action()))()
    assert status in (0, -signal.SIGKILL if fault is kill else errno.ENOSPC)
    return status != 0


def write_tree(folder, files):
    for name, content in files.items():
        storage.write_bytes(storage.join(str(folder), name), content)
    return str(folder)


def read_tree(folder):
    folder = str(folder)
    return {storage.relative(info.path, folder): storage.read_bytes(info.path) for info in storage.list_files(folder)}
