"""Jobs on a Dask cluster, where Beam's defaults would leave all workers but one idle."""

import argparse
import os
from typing import Any

from ...core.errors import InputError


def is_dask(runner: object) -> bool:
    return type(runner).__name__ == "DaskRunner"


def check_options(values: argparse.Namespace) -> None:
    # Such a cluster does not copy a task, so Beam's bundles would share their outputs and rows be counted many times.
    if (values.address or "").startswith("inproc:"):
        raise InputError("--dask_client_address is a cluster inside this process; start it with processes=True")


def count_threads(values: argparse.Namespace) -> int:
    """How many tasks the cluster runs at once. One that grows on demand may say 0."""
    from distributed import Client  # type: ignore[import-not-found, unused-ignore]

    if not values.address and not values.scheduler_file:  # Dask will start one on this machine
        return os.cpu_count() or 1
    timeout: dict[str, Any] = {"timeout": values.timeout} if isinstance(values.timeout, int) else {}
    with Client(values.address, scheduler_file=values.scheduler_file, set_as_default=False, **timeout) as client:
        return sum(client.nthreads().values())


def default_flags(values: argparse.Namespace) -> list[str]:
    """Beam puts 128 elements in a partition, and ours are whole files."""
    return [] if values.npartitions or values.partition_size else ["--dask_partition_size=1"]
