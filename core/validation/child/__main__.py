"""Serves one runtime's methods to the parent process, for as long as that lives."""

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
    os._exit(1)


def serve(parent: Connection, runtime_module: str, op_libraries: list[str]) -> None:
    runtime = importlib.import_module(f".{runtime_module}", __package__).Runtime(op_libraries)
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
        connection.send(("broken", traceback.format_exc()))
