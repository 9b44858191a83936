"""A piece of a dataset for one worker to read."""

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace

from .batch import Batch
from .decoder import Decoder
from .parts import Part
from .request import ReadRequest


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
        with closing(self.read_in_turn(request)) as batches, ThreadPoolExecutor(1, "graphgate-read") as thread:
            pending = thread.submit(next, batches, None)
            while (batch := pending.result()) is not None:
                pending = thread.submit(next, batches, None)
                yield batch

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
