"""Turns records and Arrow batches that come from elsewhere, such as a user's PCollection, into batches."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from ..errors import InputError
from .batch import Batch, Origin
from .features import FeatureType
from .options import oversized
from .request import ReadRequest
from .tables import TableDecoder, arrow_rows

if TYPE_CHECKING:
    from .examples import RecordParser


@dataclass(frozen=True)
class Decoder:
    """What was learnt from a dataset's sample, and none of its rows. Picklable."""

    request: ReadRequest
    types: Mapping[str, FeatureType]
    format: str
    record_column: str | None
    record_limit: int

    def __call__(self, rows: Sequence[bytes] | pa.RecordBatch | pa.Table) -> Batch:
        if isinstance(rows, pa.RecordBatch | pa.Table):
            table = as_one_batch(rows)
            origin, decoder = Origin("a batch of the input", zlib.crc32(table.serialize())), self.for_tables()
            return decoder.decode(arrow_rows(table, decoder.names, origin.name, 0, 0), origin)
        records = as_records(rows)
        origin = Origin("a batch of the input", zlib.crc32(records.buffers()[2] or b""))
        return self.parse(records, origin, 0)

    def parse(self, records: pa.Array, origin: Origin, first_row: int, parser: "RecordParser | None" = None) -> Batch:
        """Records that are already in memory."""
        from .tfrecord import cut_strings

        splits = np.frombuffer(records.buffers()[1], np.int64)[records.offset :][: len(records) + 1]
        lengths = np.diff(splits)
        if len(long := np.flatnonzero(lengths > self.record_limit)):
            raise oversized(origin.place(first_row + long[0]), self.record_limit)
        data = memoryview(records.buffers()[2] or b"")[splits[0] : splits[-1]]
        tensor = cut_strings(data, splits[:-1] - splits[0], lengths)
        return (parser or self.for_records()).parse(tensor, origin, first_row + np.arange(len(records)))

    def for_tables(self) -> TableDecoder:
        return TableDecoder(self.request, self.types, self.record_column)

    def for_records(self) -> "RecordParser":
        from .examples import RecordParser

        return RecordParser(self.request, self.types, self.format)


def as_one_batch(table: pa.RecordBatch | pa.Table) -> pa.RecordBatch:
    if isinstance(table, pa.RecordBatch):
        return table
    return pa.RecordBatch.from_arrays([column.combine_chunks() for column in table.columns], table.column_names)


def as_records(records: Sequence[bytes]) -> pa.Array:
    try:
        array = pa.array(records, pa.large_binary())
        if not array.null_count:
            return array
    except pa.ArrowException:
        pass
    other = next(record for record in records if not isinstance(record, bytes | str))
    raise InputError(
        f"the input holds a {type(other).__name__}; give serialized records (bytes) or Arrow RecordBatches"
    )
