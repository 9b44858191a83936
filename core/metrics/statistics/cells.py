"""The state of all statistics but the score tally: the non-empty cells of a table of slices, places and folds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Array, expand_runs


class Grouping:
    """Entries grouped by an id below `space`."""

    def __init__(self, ids: Array, space: int) -> None:
        self._used: Array | slice
        if space <= 8 * len(ids) + 4096:  # counting beats sorting unless nearly all ids are unused
            counts = np.bincount(ids, minlength=space)
            self.ids = self._used = np.flatnonzero(counts)
            self.slots, self.size, self._counts = ids, space, counts
        else:
            order = np.argsort(ids, kind="stable") if _has_long_runs(ids) else np.argsort(ids)
            rising = ids[order]
            new = np.diff(rising, prepend=-1) != 0
            self.ids, self.slots = rising[new], np.empty(len(ids), np.int64)
            self.slots[order] = np.cumsum(new) - 1
            self._counts = np.diff(np.flatnonzero(new), append=len(ids))
            self.size, self._used = len(self.ids), slice(None)

    def used(self, by_slot: Array) -> Array:
        return by_slot[..., self._used]

    def sum(self, values: Array | None) -> Array:
        """One total for each of `self.ids`. None stands for ones."""
        totals = self._counts if values is None else np.bincount(self.slots, values, self.size)
        return self.used(totals).astype(np.float64, copy=False)


def _has_long_runs(ids: Array) -> bool:
    """As the cells of states that are being merged do. A stable sort then only has to merge the runs."""
    return int(np.count_nonzero(ids[1:] < ids[:-1])) < 64


Rule = Callable[[Grouping, Array], Array]  # combines the [columns, entries] that fall in one cell


def add(grouping: Grouping, values: Array) -> Array:
    return np.array([grouping.sum(column) for column in values])


def largest(grouping: Grouping, values: Array) -> Array:
    result = np.full((len(values), grouping.size), -np.inf)
    for row, column in zip(result, values, strict=True):
        np.maximum.at(row, grouping.slots, column)
    return grouping.used(result)


@dataclass(frozen=True)
class Cells:
    ids: Array  # rising: (slice * places + place) * folds + fold
    values: Array  # [columns, cells]
    places: int  # a slice's cells in one fold, such as classes times buckets
    folds: int
    rule: Rule = add

    @classmethod
    def empty(cls, columns: int, places: int, folds: int, rule: Rule = add) -> "Cells":
        return cls(np.zeros(0, np.int64), np.zeros((columns, 0)), places, folds, rule)

    @property
    def nbytes(self) -> int:
        if self.values.dtype == object:
            return self.ids.nbytes + sum(getattr(value, "nbytes", 0) + 256 for value in self.values.flat)
        return self.ids.nbytes + self.values.nbytes

    def take(self, slices: Array) -> "Cells":
        stride = self.places * self.folds
        starts = np.searchsorted(self.ids, slices * stride)
        lengths = np.searchsorted(self.ids, (slices + 1) * stride) - starts
        kept = expand_runs(starts, lengths)
        shifts = np.repeat((np.arange(len(slices)) - slices) * stride, lengths)
        return replace(self, ids=self.ids[kept] + shifts, values=self.values.take(kept, axis=1))

    def merge(self, parts: Sequence[tuple["Cells", Array]], count: int) -> "Cells":
        stride = self.places * self.folds
        moved = []
        for part, targets in parts:
            slices = part.ids // stride
            moved.append(part.ids + (targets[slices] - slices) * stride)
        values = np.concatenate([part.values for part, _ in parts], axis=1)
        return self._combined(np.concatenate(moved), values, count * stride)

    def unfolded(self, count: int, without_fold: int | None) -> "Cells":
        """All folds, or all but one, as one."""
        if self.folds == 1:
            return self
        ids, values = self.ids // self.folds, self.values
        if without_fold is not None:
            kept = np.flatnonzero(self.ids != ids * self.folds + without_fold)
            ids, values = ids[kept], values.take(kept, axis=1)
        return replace(self._combined(ids, values, count * self.places), folds=1)

    def dense(self, count: int, without_fold: int | None, fill: float = 0.0) -> Array:
        """[columns, slices * places]."""
        cells = self.unfolded(count, without_fold)
        table = np.full((len(cells.values), count * self.places), fill, cells.values.dtype)
        table[:, cells.ids] = cells.values
        return table

    def _combined(self, ids: Array, values: Array, space: int) -> "Cells":
        if (ids[1:] > ids[:-1]).all():
            return replace(self, ids=ids, values=values)
        grouping = Grouping(ids, space)
        return replace(self, ids=grouping.ids, values=self.rule(grouping, values))
