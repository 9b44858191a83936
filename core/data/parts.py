"""The parts that a dataset is made of, files and data in memory, and how each is read."""

import hashlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar
from urllib.parse import unquote

import pyarrow as pa

from ..config.input_pb2 import InputOptions
from .batch import Batch, Origin
from .conversion import Source
from .csv_files import read_csv, read_tsv
from .decoder import Decoder, as_one_batch
from .features import RECORD_FEATURE
from .json_files import read_jsonl
from .lines import filled_lines, read_lines
from .options import record_limit
from .parquet_files import read_parquet
from .request import ReadRequest, Share
from .streams import open_text
from .tables import Rows, arrow_rows, choose_columns
from .tfrecord import read_records

_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def _read_text(
    path: str, options: InputOptions, names: Sequence[str] | None, request: ReadRequest, share: Share
) -> Iterator[Rows]:
    with open_text(path, options.encoding) as content:
        for run in read_lines(content, request, share, record_limit(options)):
            lines, positions = filled_lines(run)
            columns = dict.fromkeys(choose_columns(names, [RECORD_FEATURE], path), Source(lines))
            yield Rows(columns, positions, progress=run.progress)


TABLE_READERS: dict[str, Any] = {
    "parquet": read_parquet,
    "csv": read_csv,
    "tsv": read_tsv,
    "jsonl": read_jsonl,
    "text": _read_text,
}


@dataclass(frozen=True)
class File:
    """A file, or one reader's share of it."""

    origin: Origin
    path: str  # absolute, as a worker needs it
    file_size: int
    format: str
    options: InputOptions
    share: Share = field(default_factory=Share)

    @property
    def size(self) -> int:
        return self.file_size // self.share.count

    @property
    def is_table(self) -> bool:
        return self.format in TABLE_READERS

    @property
    def has_schema(self) -> bool:
        return self.format == "parquet"

    def divide(self, count: int) -> list["File"]:
        return [replace(self, share=Share(index, count)) for index in range(count)]

    def rows(self, names: Sequence[str] | None, request: ReadRequest) -> Iterator[Rows]:
        folders = [folder.partition("=") for folder in self.path.split("/")[:-1] if "=" in folder]
        partitions = choose_columns(names, [unquote(key) for key, _, _ in folders], self.path)
        for rows in TABLE_READERS[self.format](self.path, self.options, names, request, self.share):
            constants = {name: _partition(folders[index][2], len(rows.positions)) for name, index in partitions.items()}
            yield replace(rows, columns={**constants, **rows.columns}, progress=rows.progress // self.share.count)

    def first_records(self, request: ReadRequest) -> list[bytes]:
        runs = read_records(self.path, request, self.share, record_limit(self.options))
        return next((records.numpy().tolist() for _, records in runs), [])

    def parse_records(self, decoder: Decoder) -> Iterator[tuple[Batch, int]]:
        parser = decoder.for_records()
        for run, records in read_records(self.path, decoder.request, self.share, decoder.record_limit):
            yield parser.parse(records, self.origin, run.positions), run.progress // self.share.count


def _partition(value: str, rows: int) -> Source:
    """The column that a folder such as `day=2024-03-01` stands for."""
    return Source(pa.repeat(pa.scalar(None if value == _NO_PARTITION else unquote(value), pa.binary()), rows), ".")


@dataclass(frozen=True)
class InMemory:
    """A table, or serialized records as a table of one column; or a range of the rows of either."""

    origin: Origin
    table: pa.Table
    is_table: bool
    first_row: int = 0
    has_schema: ClassVar[bool] = True

    @property
    def size(self) -> int:
        return int(self.table.nbytes)

    def divide(self, count: int) -> list["InMemory"]:
        if count == 1:
            return [self]
        bounds = sorted({self.table.num_rows * index // count for index in range(count + 1)})
        # Copied, since a slice would be pickled with the whole table's buffers.
        return [
            replace(self, table=pa.ipc.open_stream(_as_stream(self.table[start:stop])).read_all(), first_row=start)
            for start, stop in itertools.pairwise(bounds)
        ]

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for batch in self.table.replace_schema_metadata().to_batches(1 << 16):
            digest.update(_as_stream(batch))
        return digest.hexdigest()

    def rows(self, names: Sequence[str] | None, request: ReadRequest) -> Iterator[Rows]:
        for table, first_row, progress in self._pieces(request):
            yield arrow_rows(table, names, self.origin.name, first_row, progress)

    def first_records(self, request: ReadRequest) -> list[bytes]:
        return next((table.column(0).to_pylist() for table, _, _ in self._pieces(request)), [])

    def parse_records(self, decoder: Decoder) -> Iterator[tuple[Batch, int]]:
        parser = decoder.for_records()
        for table, first_row, progress in self._pieces(decoder.request):
            yield decoder.parse(table.column(0), self.origin, first_row, parser), progress

    def _pieces(self, request: ReadRequest) -> Iterator[tuple[pa.RecordBatch, int, int]]:
        total, size = self.table.num_rows, self.size
        usual = max(min(request.batch_rows, request.batch_bytes * total // max(size, 1)), 1)
        start = 0
        while start < total:
            piece = self.table.slice(start, usual)
            while piece.num_rows > 1 and piece.nbytes > request.batch_bytes:
                piece = piece.slice(0, piece.num_rows // 2)
            yield as_one_batch(piece), self.first_row + start, size * (start + piece.num_rows) // total
            start += piece.num_rows


def _as_stream(table: pa.Table | pa.RecordBatch) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write(table)
    return sink.getvalue()


Part = File | InMemory
