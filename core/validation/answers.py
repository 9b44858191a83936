"""A model's outputs sorted by the row of input that they belong to, and how two such answers differ."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, expand_runs, splits_of
from ..data.column import Column
from ..models.rows import as_column
from ..models.tensors import to_rows

_LEAST_SIZE = 0.01  # outputs are taken to be at least this large, or rounding near zero would count as a difference


@dataclass(frozen=True)
class Answer:
    by_row: Mapping[str, Column]  # a row of the column for each row of input
    whole: Mapping[str, Column]  # outputs with no row axis, as columns of one row

    @property
    def outputs(self) -> dict[str, Column]:
        return {**self.by_row, **self.whole}


class Difference(NamedTuple):
    row: int
    got: str
    expected: str


def by_first_axis(value: Any) -> Column:
    """A dense, sparse or ragged value as a column. A scalar is one row."""
    if isinstance(value, tuple) and not hasattr(value, "dense_shape"):  # a composite of some other kind
        return as_one_row(value[0])
    rows = to_rows(value)
    return rows if isinstance(rows, Column) else as_column(np.atleast_1d(rows))


def as_one_row(value: Any) -> Column:
    return Column.from_dense(by_first_axis(value).decoded()[np.newaxis])


def first_not_finite(column: Column) -> tuple[int, Any] | None:
    """The row and the value."""
    if column.kind == "bytes" or column.values.dtype.kind not in "fc":
        return None
    bad = np.flatnonzero(~np.isfinite(column.values))
    return (int(column.owners[bad[0]]), column.values[bad[0]]) if len(bad) else None


def first_difference(got: Column, expected: Column, tolerance: float, padded: bool = False) -> Difference | None:
    """With `padded`, rows are as long as the longest of their batch, so only the part that both have is compared."""
    if len(got) != len(expected):
        return Difference(0, f"{len(got)} rows", f"{len(expected)} rows")
    if (uneven := np.flatnonzero(got.lengths != expected.lengths)).size:
        if not padded:
            row = int(uneven[0])
            return Difference(row, f"{got.lengths[row]} values", f"{expected.lengths[row]} values")
        lengths = np.minimum(got.lengths, expected.lengths)
        got, expected = _cut(got, lengths), _cut(expected, lengths)
    ours, theirs = got.decoded(), expected.decoded()
    if np.array_equal(ours, theirs):
        return None
    if theirs.dtype.kind in "fc" and ours.dtype != object:
        sizes = np.abs(theirs[np.isfinite(theirs)])
        typical = max(float(np.median(sizes)) if sizes.size else 0, _LEAST_SIZE)
        same = np.isclose(ours, theirs, rtol=tolerance, atol=tolerance * typical, equal_nan=True)
    else:
        same = ours == theirs
    if same.all():
        return None
    position = int(np.argmin(same))
    return Difference(int(got.owners[position]), _spell(ours[position]), _spell(theirs[position]))


def _cut(column: Column, lengths: Array) -> Column:
    starts = splits_of(column.lengths)[:-1]
    return Column.from_lengths(column.values[expand_runs(starts, lengths)], lengths, column.vocabulary)


def _spell(value: Any) -> str:
    return repr(value[:60])[1:] if isinstance(value, bytes) else str(value)
