"""Confusion matrices, and plots of them."""

from dataclasses import replace

import numpy as np

from ..measure import Kind, Measure, Target
from ..registry import metric
from ..requirements import LabelsWithin, Probabilities, Requirement
from ..statistics.class_pairs import ClassPairs, LabelPairs
from ..statistics.grids import Grid, GridCounts
from ..values import ConfusionMatrices
from .thresholds import Thresholds, binary_requirements, grid_of, listed_thresholds


def _matrices(grid: Grid, listed: tuple[float, ...], requires: tuple[Requirement, ...], kind: Kind) -> Measure:
    columns = slice(None) if listed == grid.thresholds else np.searchsorted(grid.thresholds, listed)

    def formula(counts: GridCounts) -> ConfusionMatrices:
        c = counts.confusion
        tp, fp, tn, fn = (table[:, columns] for table in (c.tp, c.fp, c.tn, c.fn))
        if grid.labelled:
            return ConfusionMatrices(np.array(listed), tp, fp, tn, fn)
        return ConfusionMatrices(np.array(listed), tp, fp, tn=fn, fn=tn, scores_only=True)

    return Measure(formula, (grid,), None, requires, kind)


def _plot_thresholds(count: int) -> tuple[float, ...]:
    return (-1e-6, *(index / count for index in range(count + 1)))


@metric("ConfusionMatrixAtThresholds", reads="decisions")
def confusion_matrix_at_thresholds(target: Target, *, thresholds: float | tuple[float, ...]) -> Measure:
    """The four counts at each threshold."""
    listed = listed_thresholds(thresholds, None) or ()
    return _matrices(
        grid_of(target.view, listed), listed, binary_requirements(target, probabilities=False), "structured"
    )


@metric("ConfusionMatrixPlot", reads="decisions")
def confusion_matrix_plot(target: Target, *, num_thresholds: int = 1000) -> Measure:
    """The four counts at evenly spaced thresholds, from which ROC and precision-recall curves are drawn."""
    listed = _plot_thresholds(num_thresholds)
    return _matrices(
        Grid(target.view, listed, bucketed=True), listed, binary_requirements(target, probabilities=True), "plot"
    )


@metric("ScoreDistributionPlot", reads="decisions", labelled=False)
def score_distribution_plot(target: Target, *, num_thresholds: int = 1000) -> Measure:
    """The weight above and below evenly spaced thresholds. It needs no labels."""
    listed = _plot_thresholds(num_thresholds)
    return _matrices(Grid(target.view, listed, labelled=False), listed, (), "plot")


def _class_matrices(target: Target, listed: tuple[float, ...] | None, default: float) -> Measure:
    view = target.view
    requires = () if listed else (Probabilities(view.encoding, "give the metric thresholds"),)
    pairs = ClassPairs(view, tuple(sorted(set(listed or [default]))))
    return Measure(lambda matrices: matrices, (pairs,), None, (LabelsWithin(view.encoding), *requires), "structured")


@metric("MultiClassConfusionMatrixAtThresholds", reads="classes")
def multi_class_confusion_matrix(target: Target, *, thresholds: Thresholds = None) -> Measure:
    """Weights by true and top class, which is -1 if its score is not above the threshold (0.5 by default)."""
    return _class_matrices(target, listed_thresholds(thresholds, None), 0.5)


@metric("MultiClassConfusionMatrixPlot", reads="classes")
def multi_class_confusion_matrix_plot(
    target: Target, *, thresholds: Thresholds = None, num_thresholds: int | None = None
) -> Measure:
    """The same as a plot, with the threshold 0 by default."""
    return replace(_class_matrices(target, listed_thresholds(thresholds, num_thresholds), 0.0), kind="plot")


@metric("MultiLabelConfusionMatrixPlot", reads="classes")
def multi_label_confusion_matrix_plot(
    target: Target, *, thresholds: Thresholds = None, num_thresholds: int | None = None
) -> Measure:
    """Among the examples that have each label, the four counts of every label (at 0.5 by default)."""
    listed = listed_thresholds(thresholds, num_thresholds) or (0.5,)
    pairs = LabelPairs(target.view, tuple(sorted(set(listed))))
    requires = binary_requirements(target, probabilities=thresholds is None, otherwise="give the metric thresholds")
    return Measure(lambda matrices: matrices, (pairs,), None, requires, "plot")
