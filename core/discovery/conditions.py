"""The conditions that are tried on one feature: each of its levels and, for numbers, runs of neighbouring ones."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Array
from .buckets import QUANTILES
from .tables import Table

Level = Any  # a value or a bucket's number; one feature's levels have one type


@dataclass(frozen=True)
class Condition:
    """The rows whose level of a feature is from `first` to `last`, both included."""

    feature: str
    first: Level
    last: Level
    # The levels just outside, or None where the data has none, so that the range is open on that side.
    below: Level | None
    above: Level | None

    def overlaps(self, other: "Condition") -> bool:
        return self.feature == other.feature and self.first <= other.last and other.first <= self.last

    def covers(self, labels: Array) -> slice:
        # An object array, since NumPy's own bytes type drops trailing zeros.
        ends = np.array([self.first, self.last], object if isinstance(self.first, bytes) else None)
        return slice(np.searchsorted(labels, ends[:1])[0], np.searchsorted(labels, ends[1:], side="right")[0])


@dataclass(frozen=True)
class Conditions:
    """All the conditions on a feature, as runs of the labels of its own table."""

    feature: str
    labels: Array
    starts: Array
    stops: Array

    @classmethod
    def of(cls, feature: str, table: Table) -> "Conditions":
        (axis,) = table.axes
        count = len(axis.labels)
        starts, stops = np.arange(count), np.arange(count) + 1
        # A boundary is a finite double, so it cannot tell larger numbers apart.
        ordered = count > 2 and axis.labels.dtype != object and np.abs(axis.labels).max() < 2**53
        if ordered and not axis.trimmed and not axis.overlapping:
            cuts = _cuts(table.sums[:, 0])
            first, last = (cuts[ends] for ends in np.triu_indices(len(cuts), 1))
            runs = (last - first > 1) & (last - first < count)
            starts, stops = np.append(starts, first[runs]), np.append(stops, last[runs])
        return cls(feature, axis.labels, starts, stops)

    def __getitem__(self, index: int) -> Condition:
        start, stop = self.starts[index], self.stops[index]
        below = self.labels.item(start - 1) if start else None
        above = self.labels.item(stop) if stop < len(self.labels) else None
        return Condition(self.feature, self.labels.item(start), self.labels.item(stop - 1), below, above)

    def within(self, labels: Array) -> tuple[Array, Array, Array]:
        """The conditions whose labels are all on another table's axis, and where they start and stop on it."""
        _, own, theirs = np.intersect1d(self.labels, labels, assume_unique=True, return_indices=True)
        place = np.full(len(self.labels), -1)
        place[own] = theirs
        shared_before = np.append(0, np.cumsum(place >= 0))
        whole = np.flatnonzero(shared_before[self.stops] - shared_before[self.starts] == self.stops - self.starts)
        return whole, place[self.starts[whole]], place[self.stops[whole] - 1] + 1


def _cuts(rows: Array) -> Array:
    """Where runs may start and stop: between any two levels if they are few, else nearest to the quantiles."""
    if len(rows) <= len(QUANTILES) + 3:
        return np.arange(len(rows) + 1)
    shares = np.append(0, np.cumsum(rows)) / rows.sum()
    return np.unique([0, *np.abs(shares - QUANTILES[:, None]).argmin(axis=1), len(rows)])
