"""Finds the rows of a text file."""

import functools
import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Array
from ..errors import InputError
from .options import oversized
from .request import ReadRequest, Share
from .runs import Run, read_runs
from .streams import Content

_LF, _CR, _QUOTE = b'\n\r"'


def read_lines(content: Content, request: ReadRequest, share: Share, limit: int, delimiter: str = "") -> Iterator[Run]:
    """Runs of rows, each row with its line end. With a delimiter they are CSV rows, and quotes may hold line ends."""
    return read_runs(content, functools.partial(find_lines, content.path, limit, delimiter), request, share)


def lines_of(run: Run) -> pa.Array:
    """The rows as an array, without a copy."""
    buffers = [None, pa.py_buffer(run.splits.astype(np.int64)), pa.py_buffer(run.data)]
    return pa.Array.from_buffers(pa.large_binary(), len(run.splits) - 1, buffers)


def filled_lines(run: Run) -> tuple[pa.Array, Array]:
    """The rows that are not blank, without their line ends, and their positions."""
    lines = lines_of(run).view(pa.large_string())
    filled = pc.greater(pc.binary_length(pc.ascii_trim_whitespace(lines)), 0)
    positions = run.positions[filled.to_numpy(zero_copy_only=False)]
    return pc.ascii_rtrim(lines.filter(filled), "\r\n").view(pa.large_binary()), positions


def find_lines(path: str, limit: int, delimiter: str, data: bytes, at_end: bool, first_row: int) -> Array:
    octets = np.frombuffer(data, np.uint8)
    ends = np.flatnonzero(octets == _LF)
    if b"\r" in data:
        returns = np.flatnonzero(octets[:-1] == _CR)  # a last one may yet be followed by LF
        if len(lone := returns[octets[returns + 1] != _LF]):
            ends = np.union1d(ends, lone)
    runaway = None
    if delimiter and b'"' in data:
        quotes, runaway = _field_quotes(data, delimiter.encode(), at_end)
        ends = ends[np.searchsorted(quotes, ends) % 2 == 0]
    splits = np.concatenate([[0], ends + 1])
    if runaway is not None:
        raise InputError(
            f"{path}, row {max(first_row + np.searchsorted(splits, runaway, 'right'), 1)}: a quote opens here and does "
            "not close at the end of a cell, so it would swallow the rows after it; close it, or remove it"
        )
    if len(long := np.flatnonzero(np.diff(splits, append=len(data)) > limit)):
        raise oversized(f"{path}, row {max(first_row + long[0] + 1, 1)}", limit)
    return np.append(splits, len(data)) if at_end and splits[-1] < len(data) else splits


def _field_quotes(data: bytes, delimiter: bytes, at_end: bool) -> tuple[Array, int | None]:
    """The quotes that open and close cells, by turns, and the first that opens and runs away."""
    octets = np.frombuffer(data, np.uint8)
    quotes = np.flatnonzero(octets == _QUOTE)
    is_edge = np.zeros(256, bool)
    is_edge[[_LF, _CR, _QUOTE, delimiter[0]]] = True
    before, after = np.maximum(quotes[0::2] - 1, 0), np.minimum(quotes[1::2] + 1, len(data) - 1)
    if is_edge[octets[before]].all() and is_edge[octets[after]].all():
        return quotes, int(quotes[-1]) if at_end and len(quotes) % 2 else None
    # Some quote is a plain character, as in 5" nail, so counting them tells nothing.
    edges = re.escape(delimiter) + rb"\r\n"
    found = []
    for cell in re.finditer(rb'"(?<![^%s]")(?:[^"]++|"")*+("?)' % edges, data):
        found += [cell.start(), cell.end() - 1] if cell[1] else [cell.start()]
        spans_lines = b"\n" in cell[0] or b"\r" in cell[0]
        closes_midway = cell.end() < len(data) and not is_edge[data[cell.end()]]
        if (spans_lines and closes_midway) or (at_end and not cell[1]):
            return np.array(found), cell.start()
    return np.array(found), None
