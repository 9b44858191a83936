"""Finds a CSV file's delimiter, header and decimal mark."""

import csv
import functools
import itertools
from collections import Counter
from dataclasses import dataclass

import pyarrow as pa

from ..config.input_pb2 import InputOptions
from ..errors import InputError
from .cells import Cell, find_decimal_marks, read_cells
from .streams import open_text

_HEAD_BYTES = 1 << 20
_HEAD_ROWS = 200
_DIALECT_LINES = 40
_DIALECT_CHARACTERS = 32 << 10
_DELIMITERS = ",;\t|"


@dataclass(frozen=True)
class Layout:
    delimiter: str
    names: list[str]
    bytes_above: int  # of the first data row: titles, blank rows and the header
    header: bytes  # as written, without its line end
    decimal_marks: list[str]  # by column
    is_padded: bool  # the header has spaces around its names, and so may the cells


def find_layout(path: str, options: InputOptions, usual_delimiter: str) -> Layout | None:
    """None for a file that is blank."""
    with open_text(path, options.encoding) as content:
        head = content.read(_HEAD_BYTES)
    lines = head.splitlines(keepends=True)
    if len(head) == _HEAD_BYTES and len(lines) > 1:
        lines.pop()
    # Latin-1 keeps one character for each byte, whatever they are.
    text = [line.decode("latin-1") for line in lines[: 10 * _HEAD_ROWS + options.header_row]]
    delimiter = options.delimiter or _find_delimiter(text, usual_delimiter)
    rows, ends = _read_rows(text, delimiter, _HEAD_ROWS + options.header_row)
    if not any(cell.strip() for row in rows for cell in row):
        if len(head) < _HEAD_BYTES and not head.strip(b" \r\n" + _DELIMITERS.encode()):
            return None
        raise InputError(f"{path} has no header in its first rows; set input.header_row or input.column_names")

    above, header, cells = 0, "", list(options.column_names)
    if options.header_row or not cells:
        above = options.header_row or _find_header(rows) + 1
        if above > len(rows):
            raise InputError(f"{path} has no row {above} (input.header_row)")
        header = "".join(text[ends[above - 1] : ends[above]]).rstrip("\r\n")
        cells = cells or [cell.encode("latin-1").decode(errors="replace") for cell in rows[above - 1]]
    body = [[row[at].encode("latin-1") for row in rows[above:] if at < len(row)] for at in range(len(cells))]
    marks = [options.decimal_mark or mark for mark in find_decimal_marks(body, "," if delimiter == ";" else ".")]
    names = [cell.strip() for cell in cells]
    bytes_above = sum(map(len, text[: ends[above]]))
    return Layout(delimiter, names, bytes_above, header.encode("latin-1"), marks, names != cells)


def _find_delimiter(lines: list[str], usual: str) -> str:
    lines = list(itertools.islice(filter(str.strip, lines), 10 * _DIALECT_LINES))
    sample = "".join(lines[:_DIALECT_LINES])[:_DIALECT_CHARACTERS].replace("\0", "")
    present = [delimiter for delimiter in dict.fromkeys(usual + _DELIMITERS) if delimiter in sample]
    if len(present) < 2:
        return present[0] if present else usual
    for delimiter in present:  # a regular table needs no detector, which commas in free text can mislead
        widths = {len(row) for row in _read_rows(lines, delimiter, _DIALECT_LINES)[0]}
        if len(widths) == 1 and widths != {1}:
            return delimiter
    import clevercsv

    try:
        dialect = clevercsv.Detector().detect(sample, delimiters=present)
    except clevercsv.Error:
        return usual
    return str(dialect.delimiter) if dialect is not None and dialect.delimiter in present else usual


def _read_rows(lines: list[str], delimiter: str, count: int) -> tuple[list[list[str]], list[int]]:
    """The first rows, and how many lines come before each and after the last."""
    rows, ends = [], [0]
    reader = csv.reader(lines, delimiter=delimiter)
    try:
        for row in reader:
            rows.append(row)
            ends.append(reader.line_num)
            if len(rows) == count:
                break
    except csv.Error:  # a cell past this module's limit, which is not ours
        pass
    return rows, ends


def _find_header(rows: list[list[str]]) -> int:
    """The first row that is as wide as the table and names its columns. A title is narrower, or mostly empty."""
    filled = {index: {at for at, cell in enumerate(row) if cell.strip()} for index, row in enumerate(rows)}
    filled = {index: columns for index, columns in filled.items() if columns}
    widths = Counter(len(rows[index]) for index in filled)
    width = max(widths, key=lambda candidate: (widths[candidate], candidate))
    wide = [index for index in filled if len(rows[index]) == width]
    used = set().union(*(filled[index] for index in wide)) - {0}  # pandas leaves its index unnamed
    named = [index for index in wide if filled[index] >= used]
    if named and _is_words(*rows[named[0]]):
        return named[0]
    # The header lacks a name, or is not as wide as the rows: take the fullest row before the numbers start.
    first_numbers = next((index for index in filled if not _is_words(*rows[index])), len(rows))
    before = [index for index in filled if index < first_numbers]
    fullest = max(before, key=lambda index: len(filled[index]), default=None)
    return fullest if fullest is not None and 2 * len(filled[fullest]) > len(used) else (named or wide)[0]


@functools.lru_cache(8)  # the shards of a table share their header
def _is_words(*row: str) -> bool:
    classes = read_cells(pa.array([cell.encode("latin-1") for cell in row], pa.binary()), "").classes
    return bool(((classes == Cell.WORD) | (classes == Cell.GAP)).all())
