"""Weights by true class and predicted class. Only the pairs that occur are kept, so a thousand classes cost little."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Array, expand_runs, splits_of
from ..values import ClassConfusion, LabelConfusion
from ..view import View
from .base import Statistic
from .cells import Cells, Grouping
from .chunk import Chunk, Entries
from .grids import EPSILON


@dataclass(frozen=True)
class ClassPairs(Statistic):
    """At each threshold, the top class is predicted if its score is above it, and otherwise none."""

    view: View
    thresholds: tuple[float, ...]  # rising

    @property
    def fan_out(self) -> int:
        return len(self.thresholds)

    @property
    def _shape(self) -> tuple[int, int, int]:
        return len(self.thresholds), self.view.width, self.view.width + 1

    def summarize(self, chunk: Chunk, folds: int) -> Cells:
        examples, weights = chunk.examples(self.view), chunk.example_weights(self.view)
        count, places = len(self.thresholds), int(np.prod(self._shape))
        best = examples.raw_scores.argmax(axis=1)
        top_scores = examples.raw_scores[np.arange(len(best)), best].astype(np.float64)
        predicted = np.where(top_scores[:, None] > np.array(self.thresholds), best[:, None] + 1, 0)
        table = np.ravel_multi_index((np.arange(count), examples.classes[:, None], predicted), self._shape)
        entries = chunk.entries(self.view, count, apart=False)
        grouping = entries.binned(np.asarray(table), places, folds)
        totals = grouping.sum(None if weights is None else entries.pick(np.repeat(weights, count)))
        return Cells(grouping.ids, totals[None], places, folds)

    def empty(self, folds: int) -> Cells:
        return Cells.empty(1, int(np.prod(self._shape)), folds)

    def finish(self, state: Cells, count: int, without_fold: int | None) -> ClassConfusion:
        cells = state.unfolded(count, without_fold)
        slices, thresholds, actual, predicted = np.unravel_index(cells.ids, (max(count, 1), *self._shape))
        return ClassConfusion(_shown(self.thresholds), slices, thresholds, actual, predicted - 1, cells.values[0])


@dataclass(frozen=True)
class LabelPairs(Statistic):
    """Among the examples that have one label: the confusion matrix of every label."""

    view: View
    thresholds: tuple[float, ...]

    @property
    def fan_out(self) -> int:
        return 8 * self.view.width * len(self.thresholds)

    @property
    def _shape(self) -> tuple[int, int, int]:
        return len(self.thresholds), self.view.width, self.view.width

    def summarize(self, chunk: Chunk, folds: int) -> Cells:
        examples, weights = chunk.examples(self.view), chunk.example_weights(self.view)
        present, places = examples.labels > 0, int(np.prod(self._shape))
        # One unit for each label of each example, in each of the example's slices.
        members, (owners, actual) = chunk.entries(self.view, 1, apart=False), np.nonzero(present)
        counts = present.sum(axis=1)
        repeats = counts[members.index]
        units = Entries(
            expand_runs(splits_of(counts)[members.index], repeats),
            np.repeat(members.groups, repeats),
            None,
            chunk.count,
        )
        thresholds, width = np.array(self.thresholds), self.view.width
        entries = units.widened(len(thresholds) * width, apart=False)
        table = (np.arange(len(thresholds))[:, None] * width + actual[:, None, None]) * width + np.arange(width)
        grouping = entries.binned(table, places, 1)
        above, has = examples.scores[owners, None, :] > thresholds[:, None], present[owners, None, :]
        scale = 1.0 if weights is None else weights[owners, None, None]
        outcomes = (above & has, above & ~has, ~above & ~has, ~above & has)
        return Cells(grouping.ids, np.array([grouping.sum(entries.pick(o * scale)) for o in outcomes]), places, 1)

    def empty(self, folds: int) -> Cells:
        return Cells.empty(4, int(np.prod(self._shape)), 1)

    def finish(self, state: Cells, count: int, without_fold: int | None) -> LabelConfusion:
        slices, thresholds, actual, predicted = np.unravel_index(state.ids, (max(count, 1), *self._shape))
        tp, fp, tn, fn = state.values
        return LabelConfusion(_shown(self.thresholds), slices, thresholds, actual, predicted, tp, fp, tn, fn)


def _shown(thresholds: tuple[float, ...]) -> Array:
    """An even grid reaches just past 0 and 1, and is reported as ending on them."""
    return np.array([{-EPSILON: 0.0, 1 + EPSILON: 1.0}.get(threshold, threshold) for threshold in thresholds])


def class_confusion_difference(first: ClassConfusion, second: ClassConfusion) -> ClassConfusion:
    def joined(name: str) -> Array:
        return np.concatenate([getattr(first, name), getattr(second, name)])

    axes = (joined("slices"), joined("threshold_indices"), joined("actual"), joined("predicted") + 1)
    shape = tuple(int(axis.max(initial=0)) + 1 for axis in axes)
    grouping = Grouping(np.asarray(np.ravel_multi_index(axes, shape)), int(np.prod(shape)))
    slices, thresholds, actual, predicted = np.unravel_index(grouping.ids, shape)
    weights = grouping.sum(np.concatenate([first.weights, -second.weights]))
    return ClassConfusion(first.thresholds, slices, thresholds, actual, predicted - 1, weights)
