"""Turns one feature of a chunk into small integer codes."""

from dataclasses import dataclass, field

import numpy as np

from ..arrays import Array, distinct_pairs, splits_of
from ..data.column import Column
from ..errors import InputError
from .tables import MAX_CELLS, Axis

_NO_LEVEL = MAX_CELLS  # past every level that a table can keep


@dataclass(frozen=True)
class Feature:
    """A feature to search. Its levels are its buckets if it has boundaries, and else its values."""

    name: str
    boundaries: tuple[float, ...] | None = None


@dataclass(frozen=True)
class Levels:
    """A feature's levels in one chunk, commonest first, so that keeping the first few is one `np.minimum`."""

    labels: Array  # values, or bucket numbers
    codes: Array  # one a row, or one for each distinct level of a row
    row_splits: Array | None  # None unless some row has several levels
    bucketed: bool
    trimmed: bool
    _kept: dict[int, tuple[Axis, Array]] = field(default_factory=dict)

    @classmethod
    def of(cls, feature: Feature, column: Column) -> "Levels":
        codes, labels = _code(feature, column)
        present = labels == labels  # NaN is a missing value
        row_splits = None
        if column.row_splits is not None:
            rows = column.owners
            if column.lengths.max(initial=0) > 1:
                rows, codes = distinct_pairs(rows, codes, len(labels))
                row_splits = splits_of(np.bincount(rows, minlength=len(column)))

        counts = np.bincount(codes, minlength=len(labels)) * present
        used = np.count_nonzero(counts)
        commonest = np.argsort(-counts, kind="stable")[: min(used, MAX_CELLS)]
        rank = np.full(len(labels), _NO_LEVEL, np.int32)
        rank[commonest] = np.arange(len(commonest))
        ranked = rank[codes]
        if column.row_splits is not None and row_splits is None:
            ranked = np.full(len(column), _NO_LEVEL, np.int32)
            ranked[rows] = rank[codes]
        return cls(labels[commonest], ranked, row_splits, feature.boundaries is not None, bool(used > MAX_CELLS))

    def keep(self, count: int) -> tuple[Axis, Array]:
        """An axis of the commonest levels, and a position on it for each code. The others are put just past its end."""
        if count not in self._kept:
            order = np.argsort(self.labels[:count], kind="stable")
            position = np.full(_NO_LEVEL + 1, count, np.int32)
            position[order] = np.arange(count)
            axis = Axis(
                labels=self.labels[order],
                exact=np.ones(count, bool),
                bucketed=self.bucketed,
                trimmed=self.trimmed or count < len(self.labels),
                overlapping=self.row_splits is not None,
            )
            self._kept[count] = axis, position[self.codes]
        return self._kept[count]


def _code(feature: Feature, column: Column) -> tuple[Array, Array]:
    if not len(column.values):
        return np.zeros(0, np.int32), np.zeros(0, np.int64)
    if feature.boundaries is None:
        return column.coded()
    if column.kind == "bytes":
        raise InputError(
            f'feature "{feature.name}" holds numbers in the first rows and text later, so it cannot be searched for '
            "slices; give it one type, or list the other features in discovery.features"
        )
    return column.buckets(feature.boundaries), np.append(np.arange(len(feature.boundaries) + 1.0), np.nan)
