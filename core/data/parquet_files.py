"""Reads Parquet files."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..arrays import splits_of
from ..config.input_pb2 import InputOptions
from ..errors import InputError
from .arrow_values import leaf_columns
from .options import oversized, record_limit
from .request import ReadRequest, Share
from .streams import open_content
from .tables import Rows, arrow_rows, choose_columns


def read_parquet(
    path: str, options: InputOptions, names: Sequence[str] | None, request: ReadRequest, share: Share
) -> Iterator[Rows]:
    with open_content(path) as content, ExitStack() as stack:
        file: Any = content.file
        if content.is_compressed:  # Parquet is read from its end
            file = stack.enter_context(tempfile.TemporaryFile())
            file.writelines(iter(lambda: content.read(1 << 20), b""))
        try:
            yield from _read(path, file, content.file.seek(0, 2), names, request, share, record_limit(options))
        except (pa.ArrowException, OSError) as error:
            raise InputError(
                f"{path} is cut short, damaged or not Parquet ({str(error).strip()}); write or copy it again"
            ) from None


def _read(
    path: str, file: Any, size: int, names: Sequence[str] | None, request: ReadRequest, share: Share, limit: int
) -> Iterator[Rows]:
    footer = pq.ParquetFile(file)
    metadata, schema = footer.metadata, footer.schema_arrow
    fields = _fields_holding(names, schema, path)
    reader = pq.ParquetFile(
        file,
        metadata=metadata,
        read_dictionary=[field.name for field in schema if field.type in (pa.string(), pa.large_string())],
        buffer_size=1 << 20,
        pre_buffer=False,
        page_checksum_verification=True,
    )
    leaves = [footer.schema.column(index).path for index in range(metadata.num_columns)]
    read = [index for index, leaf in enumerate(leaves) if any(f"{leaf}.".startswith(f"{name}.") for name in fields)]
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    starts = splits_of(np.array([group.num_rows for group in groups]))
    by_group = len(groups) >= 4 * share.count or len(groups) % share.count == 0  # else shares would be uneven
    batch_number = 0
    for index, group in enumerate(groups):
        if not group.num_rows or (by_group and not share.owns(index)):
            continue
        row_bytes = max(sum(_decoded_bytes(group.column(leaf)) for leaf in read) // group.num_rows, 1)
        position = int(starts[index])
        if row_bytes > limit:
            raise oversized(f"{path}, from row {position + 1}", limit)
        batch_rows = max(min(request.batch_rows, request.batch_bytes // row_bytes), 1)
        for table in reader.iter_batches(batch_rows, [index], fields, use_threads=False):
            if by_group or share.owns(batch_number):
                progress = size * (position + table.num_rows) // metadata.num_rows
                yield arrow_rows(table, names, path, position, progress)
            position += table.num_rows
            batch_number += 1


def _fields_holding(names: Sequence[str] | None, schema: pa.Schema, path: str) -> list[str]:
    """The top-level fields that these columns are in."""
    owners = [
        (leaf, field.name)
        for field in schema
        for leaf, _ in leaf_columns(pa.record_batch([pa.nulls(0, field.type)], [field.name]))
    ]
    chosen = choose_columns(names, [leaf for leaf, _ in owners], path)
    return list(dict.fromkeys(owners[index][1] for index in chosen.values()))


def _decoded_bytes(chunk: Any) -> int:
    """Numbers may be stored far smaller than they are in memory."""
    return int(max(chunk.total_uncompressed_size, 8 * chunk.num_values))
