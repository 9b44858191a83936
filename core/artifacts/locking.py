"""One writer at a time in a folder, with a lock that a killed process does not keep."""

import contextlib
import fcntl
import os
import random
import threading
import time
import uuid
from collections.abc import Callable, Iterator

from .. import storage

LOCK = storage.WORK_PREFIX + "lock"
LEASE_SECONDS = 30.0  # on a store, a holder that is silent for this long counts as dead


@contextlib.contextmanager
def locked(folder: str) -> Iterator[Callable[[], None]]:
    """Waits for the folder's lock. Yields a check that it is still held, to call before a step that publishes."""
    with (_lease if storage.is_remote(folder) else _file_lock)(storage.join(folder, LOCK)) as check_held:
        yield check_held


@contextlib.contextmanager
def _file_lock(path: str) -> Iterator[Callable[[], None]]:
    while True:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            try:
                current = os.path.samestat(os.fstat(file.fileno()), os.stat(path))
            except FileNotFoundError:
                current = False
            if current:  # otherwise the last holder removed this file while we waited on it
                try:
                    yield lambda: None
                finally:
                    storage.remove_file(path)
                return


@contextlib.contextmanager
def _lease(flags: str) -> Iterator[Callable[[], None]]:
    """Each contender raises a flag and then lists the flags: of two, at least one sees the other and steps back."""
    mine = storage.join(flags, uuid.uuid4().hex)
    released, lost = threading.Event(), threading.Event()

    def check_held() -> None:
        if lost.is_set() or storage.file_info(mine) is None:
            raise RuntimeError(f"this run stalled, and another took over {flags}; run it again")

    def renew() -> None:
        while not released.wait(LEASE_SECONDS / 6):
            try:
                check_held()
                storage.write_bytes(mine, b"held")
            except Exception:  # the holder learns of it at its next check
                lost.set()
                return

    renewal = threading.Thread(target=renew, daemon=True)
    try:
        while not _stands_alone(flags, mine):
            storage.remove_file(mine)
            time.sleep(random.SystemRandom().uniform(0.2, 1.5))
        renewal.start()
        yield check_held
    finally:
        released.set()
        if renewal.is_alive():
            renewal.join()
        storage.remove_file(mine)


def _stands_alone(flags: str, mine: str) -> bool:
    storage.write_bytes(mine, b"held")
    raised = {info.path: info.modified for info in storage.list_files(flags)}
    now = raised.pop(mine)  # by the store's clock, so that the machines' clocks do not matter
    dead = [path for path, modified in raised.items() if now - modified > LEASE_SECONDS]
    for path in dead:
        storage.remove_file(path)
    return len(dead) == len(raised)
