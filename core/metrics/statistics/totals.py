"""Weighted sums and centred moments: what every mean is made of."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...arrays import Array
from ..encoding import Encoding
from ..scored import HeadName
from ..view import View
from .base import Statistic
from .cells import Cells, Grouping
from .chunk import Chunk, Entries


def weighted_sum(entries: Entries, values: Array | None, weights: Array | None, places: int, folds: int) -> Cells:
    """`values` and `weights` are by unit; None stands for ones."""
    if values is not None and weights is not None:
        values = np.where(weights == 0, 0, values * weights)  # no weight, no say, even if infinite
    table = weights if values is None else values
    grouping = entries.grouping(folds)
    return Cells(grouping.ids, grouping.sum(None if table is None else entries.pick(table))[None], places, folds)


class Sum(Statistic):
    """A statistic that is one number for each group of a slice."""

    @property
    def groups(self) -> int:
        return 1

    def empty(self, folds: int) -> Cells:
        return Cells.empty(1, self.groups, folds)

    def finish(self, state: Cells, count: int, without_fold: int | None) -> Array:
        totals: Array = state.dense(count, without_fold)[0]
        return totals


@dataclass(frozen=True)
class RowWeight(Sum):
    """The rows' total weight."""

    view: View
    power: int = 1

    @property
    def encodings(self) -> tuple[Encoding, ...]:
        return ()

    def summarize(self, chunk: Chunk, folds: int) -> Cells:
        weights = chunk.row_weights(self.view)
        return weighted_sum(chunk.rows, None, None if weights is None else weights**self.power, 1, folds)


@dataclass(frozen=True)
class ColumnProduct(Sum):
    """The sum over rows of these columns' product."""

    paths: tuple[tuple[str, ...], ...]
    head: HeadName | None = None
    power: int = 1

    def summarize(self, chunk: Chunk, folds: int) -> Cells:
        product = np.ones(len(chunk.scored))
        for path in self.paths:
            product *= chunk.column(path, self.head).values
        return weighted_sum(chunk.rows, product**self.power, None, 1, folds)


@dataclass(frozen=True)
class Total(Sum):
    """The weighted sum over examples of `function(examples, *arguments)`, or of 1.

    The function gives one number an example, or one a score, in which case pooled columns are averaged.
    """

    view: View
    function: Callable[..., Array] | None = None
    arguments: tuple[Hashable, ...] = ()
    against: View | None = None  # another model, whose examples are then the function's second argument

    @property
    def groups(self) -> int:
        return self.view.groups

    @property
    def fan_out(self) -> int:
        return self.view.encoding.width

    def summarize(self, chunk: Chunk, folds: int) -> Cells:
        view, values = self.view, None
        if self.function is not None:
            others = () if self.against is None else (chunk.examples(self.against),)
            values = np.asarray(self.function(chunk.examples(view), *others, *self.arguments), np.float64)
            if values.ndim == 1:
                values = values[:, None]
            elif not view.apart and values.shape[1] > 1:
                values = np.average(values, axis=1, weights=view.column_weights or None, keepdims=True)
        weights = chunk.example_weights(view)
        if weights is not None:
            weights = np.broadcast_to(weights[:, None], (len(weights), self.groups))
        return weighted_sum(chunk.entries(view, self.groups, apart=True), values, weights, self.groups, folds)


class Spread(NamedTuple):
    weight: Array
    label_mean: Array
    score_mean: Array
    label_squares: Array  # the weighted sum of squared distances from the mean
    score_squares: Array
    products: Array


@dataclass(frozen=True)
class Moments(Statistic):
    """How labels and scores vary about their means. Plain sums of squares would lose this at an offset of 1e8."""

    view: View

    @property
    def fan_out(self) -> int:
        return 4 * self.view.encoding.width

    def summarize(self, chunk: Chunk, folds: int) -> Cells:
        examples, entries = chunk.examples(self.view), chunk.score_entries(self.view)
        table, grouping = chunk.score_weights(self.view), entries.grouping(folds)
        weights = np.ones(len(entries.index)) if table is None else entries.pick(table)
        values = _moments(grouping, weights, entries.pick(examples.labels), entries.pick(examples.scores))
        return Cells(grouping.ids, values, self.view.groups, folds, _merge_moments)

    def empty(self, folds: int) -> Cells:
        return Cells.empty(len(Spread._fields), self.view.groups, folds, _merge_moments)

    def finish(self, state: Cells, count: int, without_fold: int | None) -> Spread:
        return Spread(*state.dense(count, without_fold))


def _merge_moments(grouping: Grouping, values: Array) -> Array:
    merged = _moments(grouping, *values[:3])
    merged[3:] += [grouping.sum(column) for column in values[3:]]
    return merged


def _moments(grouping: Grouping, weights: Array, labels: Array, scores: Array) -> Array:
    slots, counted = grouping.slots, weights > 0
    total = np.bincount(slots, weights, grouping.size)
    means, distances = [], []
    for values in (labels, scores):
        # Measured from one of the cell's own values, a constant has a spread of exactly zero.
        mean = np.zeros(grouping.size)
        mean[slots[counted]] = values[counted]
        mean += np.bincount(slots, weights * (values - mean[slots]), grouping.size) / np.where(total > 0, total, 1)
        means.append(grouping.used(mean))
        distances.append(values - mean[slots])
    x, y = distances
    return np.array(
        [grouping.used(total), *means, *(grouping.sum(weights * a * b) for a, b in ((x, x), (y, y), (x, y)))]
    )
