"""A piece of a dataset for one worker to read."""

from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace

from .batch import Batch
from .decoder import Decoder
from .parts import Part
from .request import ReadRequest

_GATHERED_BYTES = 32 << 20
_GROUPS_PER_WORKER = 8  # at least, so that a runner can still even out the work


@dataclass(frozen=True, eq=False)
class Split:
    """Picklable, and needs nothing else."""

    part: Part
    decoder: Decoder

    @property
    def size_bytes(self) -> int:
        return self.part.size

    def read(self, request: ReadRequest) -> Iterator[Batch]:
        """While the caller works on one batch, a thread reads the next. A batch may hold only bad rows."""
        return read_ahead([self], request)

    def read_in_turn(self, request: ReadRequest) -> Generator[Batch, None, None]:
        """Reads nothing ahead."""
        done = 0
        for batch, progress in self._decode(replace(self.decoder, request=request)):
            if len(batch) or batch.bad_rows:
                yield replace(batch, bytes_read=progress - done)
                done = progress

    def _decode(self, decoder: Decoder) -> Iterator[tuple[Batch, int]]:
        if not self.part.is_table:
            yield from self.part.parse_records(decoder)
            return
        tables = decoder.for_tables()
        for rows in self.part.rows(tables.names, decoder.request):
            yield tables.decode(rows, self.part.origin), rows.progress


def read_ahead(splits: Sequence[Split], request: ReadRequest) -> Iterator[Batch]:
    """The batches of these splits in order, each read while the caller works on the one before."""

    def in_turn() -> Generator[Batch, None, None]:
        for split in splits:
            yield from split.read_in_turn(request)

    with closing(in_turn()) as batches, ThreadPoolExecutor(1, "graphgate-read") as thread:
        pending = thread.submit(next, batches, None)
        while (batch := pending.result()) is not None:
            pending = thread.submit(next, batches, None)
            yield batch


def gather_small(splits: Sequence[Split], workers: int) -> list[list[Split]]:
    """Puts neighbouring small files together, since a file of one batch has nothing of its own to read ahead."""
    fewest_groups = _GROUPS_PER_WORKER * workers
    most_bytes = min(_GATHERED_BYTES, sum(split.size_bytes for split in splits) // fewest_groups)
    most_files = len(splits) // fewest_groups  # a file has a cost of its own, however small it is
    groups: list[list[Split]] = []
    room = 0
    for split in splits:
        if not groups or split.size_bytes > room or len(groups[-1]) >= most_files:
            groups.append([])
            room = most_bytes
        groups[-1].append(split)
        room -= split.size_bytes
    return groups
