"""Sums for each level of a feature, or for each combination of the levels of two."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Array

MAX_CELLS = 4096  # in one table; past it, the rarest values are let go


@dataclass(frozen=True)
class Axis:
    labels: Array  # sorted: values, or bucket numbers
    exact: Array  # bool for each label: none of its rows was let go
    bucketed: bool  # buckets are few by construction, and never let go
    trimmed: bool  # some labels were let go
    overlapping: bool  # a row may have several labels

    def take(self, positions: Array) -> "Axis":
        trimmed = self.trimmed or len(positions) < len(self.labels)
        return replace(self, labels=self.labels[positions], exact=self.exact[positions], trimmed=trimmed)


@dataclass(frozen=True)
class Table:
    axes: tuple[Axis, ...]
    sums: Array  # [*levels, terms]; the first term counts rows

    def merge(self, other: "Table") -> "Table":
        if not self.axes:
            return Table((), self.sums + other.sums)
        axes, own_places, other_places = zip(*map(_unite, self.axes, other.axes), strict=True)
        sizes = [len(axis.labels) for axis in axes]
        parts = _Part(own_places, self.sums), _Part(other_places, other.sums)

        # Choose what to keep before adding, so that no table past the limit is ever made.
        limits = levels_to_keep(sizes, [axis.bucketed for axis in axes])
        kept = []
        for dimension, (size, limit) in enumerate(zip(sizes, limits, strict=True)):
            rows = np.zeros(size)
            for part in parts:
                rows[part.places[dimension]] += part.rows_along(dimension)
            kept.append(np.sort(np.argsort(-rows, kind="stable")[:limit]))

        sums = np.zeros((*limits, self.sums.shape[-1]))
        for part in parts:
            shared = [np.intersect1d(*pair, True, return_indices=True) for pair in zip(kept, part.places, strict=True)]
            sums[np.ix_(*(target for _, target, _ in shared))] += part.sums[np.ix_(*(origin for *_, origin in shared))]
        return Table(tuple(map(Axis.take, axes, kept)), sums)


@dataclass(frozen=True)
class _Part:
    places: tuple[Array, ...]  # for each axis, where its labels are on the united one
    sums: Array

    def rows_along(self, dimension: int) -> Array:
        rows: Array = self.sums[..., 0].sum(axis=tuple(set(range(len(self.places))) - {dimension}))
        return rows


def levels_to_keep(sizes: Sequence[int], bucketed: Sequence[bool]) -> list[int]:
    """How many levels of each axis fit in a table. Buckets, and then the shorter axis, are served first."""
    limits = list(sizes)
    room = MAX_CELLS
    waiting = sorted(range(len(sizes)), key=lambda dimension: (not bucketed[dimension], sizes[dimension]))
    for dimension in waiting:
        if not bucketed[dimension]:
            limits[dimension] = min(sizes[dimension], room if dimension == waiting[-1] else math.isqrt(room))
        room //= max(limits[dimension], 1)
    return limits


def _unite(first: Axis, second: Axis) -> tuple[Axis, Array, Array]:
    filled = [axis.labels for axis in (first, second) if len(axis.labels)]  # an empty axis's type means nothing
    labels, places = np.unique(np.concatenate(filled or [first.labels]), return_inverse=True)
    first_places, second_places = np.split(places, [len(first.labels)])
    exact = np.ones(len(labels), bool)
    for axis, own in (first, first_places), (second, second_places):
        exact_here = np.full(len(labels), not axis.trimmed)  # a label that a trimmed axis lacks may have had rows
        exact_here[own] = axis.exact
        exact &= exact_here
    trimmed, overlapping = first.trimmed or second.trimmed, first.overlapping or second.overlapping
    return Axis(labels, exact, first.bucketed, trimmed, overlapping), first_places, second_places
