"""Joining and cutting the values that a model gives for a run of rows."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Array
from ..data.column import Column
from .model import Values


def row_count(values: Values) -> int | None:
    """None for a scalar."""
    return len(values) if isinstance(values, Column) or values.ndim else None


def as_column(values: Values) -> Column:
    if isinstance(values, Column):
        return values
    return Column.from_dense(values.astype(np.int64) if values.dtype == bool else values)


def take_rows(values: Values, rows: Array) -> Values:
    return values.take(rows) if isinstance(values, Column) else values[rows]


def join_rows(parts: Sequence[Values]) -> Values:
    """An array if every part is one of the same width."""
    parts = [part for part in parts if len(part)] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    arrays = [part for part in parts if not isinstance(part, Column)]
    if len(arrays) == len(parts) and len({array.shape[1:] for array in arrays}) == 1:
        return np.concatenate(arrays)
    return Column.concatenate([as_column(part) for part in parts])
