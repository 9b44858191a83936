"""Cuts a file's content into runs of whole rows, bounded in rows and in bytes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from .request import ReadRequest, Share
from .streams import Content

# Given bytes that start with a row, whether the file ends with them, and that row's position: where each whole row
# starts, and then where the last one ends. It refuses a row that is too long, so that memory stays bounded.
RowFinder = Callable[[bytes, bool, int], Array]

_SMALLEST_READ = 256 << 10


@dataclass(frozen=True)
class Run:
    data: memoryview
    splits: Array  # row i is data[splits[i]:splits[i + 1]]
    first_row: int
    progress: int  # bytes of the file consumed so far

    @property
    def positions(self) -> Array:
        return np.arange(self.first_row, self.first_row + len(self.splits) - 1)


def read_runs(
    content: Content, find_rows: RowFinder, request: ReadRequest, share: Share, first_row: int = 0
) -> Iterator[Run]:
    """The runs of one share. Every share finds all rows, which is cheap, so all agree on positions."""
    pending, wanted, run_number, at_end = b"", 0, 0, False
    while not at_end:
        size = max(wanted - len(pending), len(pending) // 2, _SMALLEST_READ)
        data = pending + content.read(size)
        at_end = len(data) < len(pending) + size
        splits = find_rows(data, at_end, first_row)
        start, count = 0, len(splits) - 1
        while start < count:
            fitting = int(np.searchsorted(splits, splits[start] + request.batch_bytes, "right")) - 1
            stop = min(start + request.batch_rows, max(fitting, start + 1))
            has_room = stop - start < request.batch_rows and len(data) - splits[start] < request.batch_bytes
            if has_room and not at_end:
                break
            if share.owns(run_number):
                bounds = splits[start : stop + 1]
                yield Run(memoryview(data)[bounds[0] : bounds[-1]], bounds - bounds[0], first_row, content.file.tell())
            first_row += stop - start
            run_number += 1
            start = stop
        pending = data[splits[start] :]
        if count:  # a little over one run, so that few bytes are searched twice
            wanted = min(int(1.02 * request.batch_rows * splits[-1] / count), request.batch_bytes)
