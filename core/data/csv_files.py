"""Reads CSV and TSV files."""

import codecs
import functools
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..config.input_pb2 import InputOptions
from ..errors import InputError
from .cells import matches
from .conversion import Source
from .csv_layout import Layout, find_layout
from .lines import lines_of, read_lines
from .options import record_limit
from .request import ReadRequest, Share
from .runs import Run
from .streams import open_text
from .tables import Rows, choose_columns


def read_csv(
    path: str,
    options: InputOptions,
    names: Sequence[str] | None,
    request: ReadRequest,
    share: Share,
    delimiter: str = ",",
) -> Iterator[Rows]:
    """Cells stay text: what they mean is decided for the whole dataset, not by whoever reads one block."""
    layout = find_layout(path, options, delimiter)
    if layout is None:
        return
    chosen = choose_columns(names, layout.names, path)
    with open_text(path, options.encoding) as content:
        content.read(layout.bytes_above)
        for run in read_lines(content, request, share, record_limit(options), layout.delimiter):
            yield _parse(path, run, layout, chosen)


read_tsv = functools.partial(read_csv, delimiter="\t")


def _parse(path: str, run: Run, layout: Layout, chosen: dict[str, int]) -> Rows:
    table, widths = _split_cells(path, run, layout, sorted(set(chosen.values())) or [0])
    lines = lines_of(run)
    parsed = np.delete(np.arange(len(lines)), list(widths))

    # Blank rows, and the header again where files were joined, are no rows.
    suspect = np.ones(len(lines), bool)
    suspect[parsed] = pc.equal(pc.binary_length(_trim(table.column(0)).fill_null(b"")), 0)
    skipped = np.zeros(len(lines), bool)
    skipped[suspect] = matches(lines.filter(suspect), rf'^[\s"{re.escape(layout.delimiter)}\x1a]*$')
    if layout.header:
        headers = pa.array([layout.header, codecs.BOM_UTF8 + layout.header], lines.type)
        starts = np.frombuffer(run.data, np.uint8)[run.splits[:-1]]
        alike = np.flatnonzero((starts == layout.header[0]) | (starts == codecs.BOM_UTF8[0]))
        bare = pc.ascii_rtrim(lines.take(alike).view(pa.large_string()), "\r\n").view(lines.type)
        skipped[alike] |= pc.is_in(bare, headers).to_numpy(zero_copy_only=False)

    unread = {
        run.first_row + row: f"the row has {width} cells and the header has {len(layout.names)}; complete it, or put "
        f"quotes around cells that hold {layout.delimiter!r}"
        for row, width in widths.items()
        if not skipped[row]
    }
    kept = ~skipped[parsed]
    if not kept.all():
        table = table.filter(kept)
    columns = {name: table.column(str(index)).combine_chunks() for name, index in chosen.items()}
    if layout.is_padded:
        columns = {name: _unpad(cells) for name, cells in columns.items()}
    sources = {name: Source(cells, layout.decimal_marks[chosen[name]]) for name, cells in columns.items()}
    return Rows(sources, run.first_row + parsed[kept], unread, run.progress)


def _split_cells(path: str, run: Run, layout: Layout, indices: list[int]) -> tuple[pa.Table, dict[int, int]]:
    """These columns of the rows that are as wide as the header, and the width of each other row."""
    widths = {}

    def note_width(row: Any) -> str:
        widths[row.number - 1] = row.actual_columns
        return "skip"

    try:
        table = _read_cells(run.data, layout, indices)
    except pa.ArrowInvalid:
        # Arrow reports only rows that are UTF-8, so the odd ones are looked for in an ASCII copy.
        octets = np.frombuffer(run.data, np.uint8)
        _read_cells(np.minimum(octets, 127), layout, [0], note_width)
        regular = np.ones(len(run.splits) - 1, bool)
        regular[[row for row in widths if row < len(regular)]] = False
        data = octets[np.repeat(regular, np.diff(run.splits))]
        try:
            table = _read_cells(data, layout, indices)
        except pa.ArrowInvalid:
            table = None
    if table is None or table.num_rows + len(widths) != len(run.splits) - 1:
        raise InputError(f"{path}, from row {run.first_row + 1}: the quotes do not pair up; correct them")
    return table, widths


def _read_cells(data: Any, layout: Layout, indices: list[int], on_odd_row: Any = None) -> pa.Table:
    wanted = [str(index) for index in indices]
    if not len(data):
        return pa.table(dict.fromkeys(wanted, pa.array([], pa.binary())))
    names = [str(index) for index in range(len(layout.names))]
    return pyarrow.csv.read_csv(
        pa.BufferReader(pa.py_buffer(data)),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
        pyarrow.csv.ParseOptions(
            delimiter=layout.delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=on_odd_row,
        ),
        pyarrow.csv.ConvertOptions(
            include_columns=wanted,
            column_types=dict.fromkeys(wanted, pa.binary()),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )


def _trim(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    return pc.ascii_trim_whitespace(cells.view(pa.string())).view(pa.binary())


def _unpad(cells: pa.Array) -> pa.Array:
    """A quote after a space opens no cell for the parser, so it is still there."""
    cells = pc.replace_substring_regex(_trim(cells), '^"(.*)"$', r"\1")
    return pc.if_else(pc.equal(cells, b""), None, cells)
