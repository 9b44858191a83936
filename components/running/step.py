"""How a job's storage options reach its workers."""

import argparse
from typing import Any

import apache_beam as beam

from ...core import storage
from .flags import storage_options


def use_storage_of(pipeline: Any) -> None:
    """For a transform in a user's pipeline, whose flags no launcher of ours has read."""
    storage.configure(storage_options(argparse.Namespace(**pipeline.options.get_all_options())))


class Step(beam.DoFn):
    """Reads and writes on a worker as the process that made it would."""

    def __init__(self) -> None:
        self._storage_options = storage.current_options()

    def setup(self) -> None:
        storage.configure(self._storage_options)
