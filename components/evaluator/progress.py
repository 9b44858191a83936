"""Tells the launcher how far the workers in its own process have read. Beam's counters arrive only after the job."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ...core.data.batch import Batch

# Called with the bytes just read and the total, from any thread. The total is 0 where the workers are elsewhere.
Progress = Callable[[int, int], None]

_watchers: dict[str, Callable[[int], None]] = {}


@contextmanager
def watching(run: str, progress: Progress | None, total_bytes: int) -> Iterator[None]:
    if progress:
        _watchers[run] = lambda bytes_read: progress(bytes_read, total_bytes)
        progress(0, total_bytes)
    try:
        yield
    finally:
        _watchers.pop(run, None)


def reporting(run: str, batches: Iterable["Batch"]) -> Iterator["Batch"]:
    for batch in batches:
        yield batch
        if watcher := _watchers.get(run):
            watcher(batch.bytes_read)
