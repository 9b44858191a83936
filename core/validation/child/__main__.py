"""Serves one runtime's methods to the parent process, for as long as that lives."""

import contextlib
import gc
import importlib
import os
import resource
import sys
import threading
import traceback
from multiprocessing.connection import Connection

from .messages import TensorFlowError


def exit_with_parent() -> None:
    # Nothing is ever written to standard input. It ends when the parent does, however that comes about.
    os.read(0, 1)
    with contextlib.suppress(OSError):
        os.rmdir(os.getcwd())  # the empty folder that the parent would have removed
    os._exit(1)


def serve(parent: Connection, runtime_module: str, op_libraries: list[str]) -> None:
    # Start-up is most of this process's work. TensorFlow imports Keras if it can, and a graph needs none of it.
    sys.modules["keras"] = sys.modules["tf_keras"] = None  # type: ignore[assignment]
    gc.disable()
    runtime = importlib.import_module(f".{runtime_module}", __package__).Runtime(op_libraries)
    gc.freeze()
    gc.enable()
    parent.send(("done", None))
    while True:
        method, arguments = parent.recv()
        try:
            parent.send(("done", getattr(runtime, method)(*arguments)))
        except TensorFlowError as error:
            parent.send(("refused", error))


if __name__ == "__main__":
    threading.Thread(target=exit_with_parent, daemon=True).start()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    connection = Connection(int(sys.argv[1]))
    try:
        serve(connection, sys.argv[2], sys.argv[3:])
    except Exception:
        with contextlib.suppress(OSError):
            connection.send(("broken", traceback.format_exc()))
    exit_with_parent()
