"""Weights counted exactly between fixed thresholds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import Array
from ..values import CalibrationHistogram
from ..view import View
from .base import Statistic
from .cells import Cells
from .chunk import Chunk
from .curve import Confusion, Curve

EPSILON = 1e-7
FINE_BUCKETS = 10_000  # TFMA regroups its grids from this many buckets, and its numbers show it


def even_thresholds(count: int) -> tuple[float, ...]:
    """From just under 0 to just over 1."""
    return (-EPSILON, *(index / (count - 1) for index in range(1, count - 1)), 1 + EPSILON)


def _fine_buckets(chunk: Chunk, view: View, left: float, right: float, buckets: int) -> Array:
    """Each score's bucket: 0 below `left`, and `buckets + 1` from `right` up."""

    def make() -> Array:
        positions = (chunk.examples(view).scores - left) / (right - left) * buckets + 1
        return positions.clip(0, buckets + 1).astype(np.int32)

    return chunk.once(("fine", view.selection, left, right, buckets), make)


def _lower_edges(left: float, right: float, buckets: int) -> Array:
    return np.concatenate([[-np.inf], np.arange(buckets) / buckets * (right - left) + left, [np.inf]])


@dataclass(frozen=True)
class GridCounts:
    thresholds: Array  # rising
    cells: Cells  # a group's bin b holds the scores that fail the b highest thresholds and pass the others
    groups: int

    @cached_property
    def confusion(self) -> Confusion:
        """[groups, thresholds]."""
        bins = len(self.thresholds) + 1
        table: Array = np.zeros((2, self.groups * bins))
        table[:, self.cells.ids] = self.cells.values
        table = table.reshape(2, self.groups, bins)
        tp, fp = table[:, :, :-1].cumsum(axis=2)[:, :, ::-1]
        fn, tn = table[:, :, :0:-1].cumsum(axis=2)
        return Confusion(tp, fp, tn, fn)

    @cached_property
    def curve(self) -> Curve:
        groups, bins = np.divmod(self.cells.ids, len(self.thresholds) + 1)
        thresholds = np.append(self.thresholds[::-1], -np.inf)[bins]
        positives, negatives = self.cells.values
        return Curve(self.groups, groups, thresholds, positives, negatives, top=self.thresholds[-1])


@dataclass(frozen=True)
class Grid(Statistic):
    """Positives and negatives on either side of each threshold."""

    view: View
    thresholds: tuple[float, ...]  # rising
    bucketed: bool = False  # a score counts as the lower edge of its fine bucket
    labelled: bool = True  # otherwise every score is a positive

    @property
    def fan_out(self) -> int:
        return self.view.encoding.width

    @property
    def _bins(self) -> int:
        return len(self.thresholds) + 1

    def summarize(self, chunk: Chunk, folds: int) -> Cells:
        view, bins = self.view, self._bins
        table = self._failed_thresholds(chunk)
        if self.labelled:
            outcomes = chunk.outcomes(view)
        else:
            weights = chunk.score_weights(view)
            outcomes = (np.ones(table.shape) if weights is None else weights, np.zeros(table.shape))
        if not view.apart and view.width > bins:
            # Pool each example's many classes before repeating it for each of its slices.
            places = (np.arange(len(table))[:, None] * bins + table).ravel()
            columns = [np.bincount(places, outcome.ravel(), len(table) * bins) for outcome in outcomes]
            entries = chunk.entries(view, bins, apart=True)
            grouping = entries.grouping(folds)
        else:
            columns, entries = list(outcomes), chunk.score_entries(view)
            grouping = entries.binned(table, bins, folds)
        values = np.array([grouping.sum(entries.pick(column)) for column in columns])
        return Cells(grouping.ids, values, view.groups * bins, folds)

    def _failed_thresholds(self, chunk: Chunk) -> Array:
        thresholds = np.array(self.thresholds)
        if not self.bucketed:
            scores = chunk.examples(self.view).scores
            if len(thresholds) == 1:
                fails: Array = (scores <= thresholds[0]).astype(np.int8)
                return fails
            return len(thresholds) - np.searchsorted(thresholds, scores)
        # Every bucket passes the first threshold, and none passes one above 1.
        inner = thresholds[1:][thresholds[1:] < 1 + EPSILON]
        cuts = np.where(inner == 0, 0, inner + EPSILON)
        passed = 1 + np.searchsorted(cuts, _lower_edges(0, 1, FINE_BUCKETS), side="right")
        failed: Array = (len(thresholds) - passed).astype(np.int32)[_fine_buckets(chunk, self.view, 0, 1, FINE_BUCKETS)]
        return failed

    def empty(self, folds: int) -> Cells:
        return Cells.empty(2, self.view.groups * self._bins, folds)

    def finish(self, state: Cells, count: int, without_fold: int | None) -> GridCounts:
        return GridCounts(np.array(self.thresholds), state.unfolded(count, without_fold), count * self.view.groups)


@dataclass(frozen=True)
class CutHistogram(Statistic):
    """Weight, labels and scores between the cuts, and beyond each end. A score on a cut belongs below it."""

    view: View
    cuts: tuple[float, ...]  # rising
    of_regression: bool = False

    @property
    def fan_out(self) -> int:
        return self.view.encoding.width

    @property
    def _bins(self) -> int:
        return len(self.cuts) + 1

    def _bin_of_each_score(self, chunk: Chunk) -> Array:
        return np.searchsorted(self.cuts, chunk.examples(self.view).scores)

    def summarize(self, chunk: Chunk, folds: int) -> Cells:
        view = self.view
        examples, weights, entries = chunk.examples(view), chunk.score_weights(view), chunk.score_entries(view)
        grouping = entries.binned(self._bin_of_each_score(chunk), self._bins, folds)
        tables = [examples.labels, examples.scores]
        columns = [None, *tables] if weights is None else [weights, *(weights * table for table in tables)]
        values = np.array([grouping.sum(None if column is None else entries.pick(column)) for column in columns])
        return Cells(grouping.ids, values, view.groups * self._bins, folds)

    def empty(self, folds: int) -> Cells:
        return Cells.empty(3, self.view.groups * self._bins, folds)

    def finish(self, state: Cells, count: int, without_fold: int | None) -> CalibrationHistogram:
        weights, labels, scores = state.dense(count, without_fold).reshape(3, -1, self._bins)
        return CalibrationHistogram(
            np.array([-np.inf, *self.cuts, np.inf]), weights, labels, scores, self.of_regression
        )


@dataclass(frozen=True)
class EvenHistogram(CutHistogram):
    """TFMA's: the cuts are evenly spaced, and a score counts as the lower edge of its fine bucket."""

    def _bin_of_each_score(self, chunk: Chunk) -> Array:
        left, right, fine = self.cuts[0], self.cuts[-1], max(FINE_BUCKETS, len(self.cuts) - 1)
        table = _fine_buckets(chunk, self.view, left, right, fine)
        if fine == len(self.cuts) - 1:
            return table
        regrouped: Array = np.searchsorted(self.cuts, _lower_edges(left, right, fine), side="right")[table]
        return regrouped
