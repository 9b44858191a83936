"""Runs a script with the garbage collector set as graphgate's command line sets it. Usage: tuned.py SCRIPT ARGS..."""

import gc
import runpy
import sys

from graphgate.components.running import rare_collections

del sys.argv[0]
with rare_collections():
    runpy.run_path(sys.argv[0], run_name="__main__")
    gc.freeze()
