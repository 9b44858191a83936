"""The processes that are timed."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from workloads import WORK

CONTESTANTS = Path(__file__).resolve().parent / "contestants"
SCRATCH = WORK / "scratch"  # emptied before every run
SMALL, MILLION = 5000, 1_000_000
# The columns of the table, in order.
FLOOR, COMMAND, PYTHON, TRANSFORM, PEER = ROLES = "floor", "command", "python", "transform", "peer"


@dataclass(frozen=True)
class Contestant:
    role: str
    command: list
    status: int = 0


def graphgate(*arguments, status=0):
    return Contestant(COMMAND, [Path(sys.executable).with_name("graphgate"), *arguments], status)


def script(role, file, *arguments):
    return Contestant(role, [sys.executable, CONTESTANTS / file, *arguments])


def tfma(folder, settings, models, workers, version):
    """None unless the interpreter of a venv that has TFMA is named in the environment."""
    python = os.environ.get("GRAPHGATE_TFMA_PYTHON" if version == "0.52" else "GRAPHGATE_TFMA046_PYTHON")
    return python and Contestant(
        PEER, [python, CONTESTANTS / "with_tfma.py", folder, settings, SCRATCH, workers, *models]
    )
