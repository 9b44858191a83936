"""The best value of one rate among the thresholds where another meets a target."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...arrays import Array
from ..arguments import as_tuple
from ..measure import Measure, Target
from ..registry import metric
from ..statistics.curve import Curve
from ..statistics.grids import FINE_BUCKETS, even_thresholds
from . import rates
from .areas import over_curve
from .thresholds import Thresholds, listed_thresholds

Goals = float | tuple[float, ...]
_SLACK = 1e-10  # a rate that is exactly on its goal meets it, however its sums were rounded


def _best(
    target: Target,
    objective: rates.Rate | None,
    constraint: Callable[..., Array],
    goals: Goals,
    thresholds: tuple[float, ...] | None,
    *,
    needs_negatives: bool,
) -> Measure:
    """With no objective, the threshold itself. 0 where no threshold qualifies."""
    if thresholds is None and target.profile.suits_grid:
        thresholds = even_thresholds(FINE_BUCKETS)

    def formula(curve: Curve) -> Array:
        # A step's two ends are points of the curve, if some threshold lies on that side of it.
        points = [
            (curve.after, curve.thresholds > -np.inf, curve.thresholds),
            (curve.before, curve.thresholds < curve.top, np.where(curve.is_first, curve.top, np.nan)),
        ]
        best = np.full((len(as_tuple(goals)), curve.count), np.nan)
        for confusion, exists, threshold in points:
            values, reached = objective(confusion) if objective else threshold, constraint(confusion)
            for row, goal in zip(best, as_tuple(goals), strict=True):
                np.fmax(row, curve.max(np.where(exists & (reached >= goal - _SLACK), values, np.nan)), out=row)
        best[np.isnan(best)] = 0
        return best.T if isinstance(goals, tuple) else best[0]

    measure = over_curve(formula, target, thresholds, needs_negatives=needs_negatives)
    return replace(measure, kind="structured") if isinstance(goals, tuple) else measure


@metric("SensitivityAtSpecificity", reads="decisions")
def sensitivity_at_specificity(target: Target, *, specificity: Goals, num_thresholds: int | None = None) -> Measure:
    """The highest recall with at least this specificity."""
    listed = listed_thresholds(None, num_thresholds)
    return _best(target, rates.recall, rates.specificity, specificity, listed, needs_negatives=True)


@metric("SpecificityAtSensitivity", reads="decisions")
def specificity_at_sensitivity(target: Target, *, sensitivity: Goals, num_thresholds: int | None = None) -> Measure:
    """The highest specificity with at least this recall."""
    listed = listed_thresholds(None, num_thresholds)
    return _best(target, rates.specificity, rates.recall, sensitivity, listed, needs_negatives=True)


@metric("PrecisionAtRecall", reads="decisions")
def precision_at_recall(
    target: Target, *, recall: Goals, thresholds: Thresholds = None, num_thresholds: int | None = None
) -> Measure:
    """The highest precision with at least this recall."""
    listed = listed_thresholds(thresholds, num_thresholds)
    return _best(target, rates.precision, rates.recall, recall, listed, needs_negatives=False)


@metric("RecallAtPrecision", reads="decisions")
def recall_at_precision(target: Target, *, precision: Goals, num_thresholds: int | None = None) -> Measure:
    """The highest recall with at least this precision."""
    listed = listed_thresholds(None, num_thresholds)
    return _best(target, rates.recall, rates.precision, precision, listed, needs_negatives=False)


@metric("RecallAtFalsePositiveRate", reads="decisions")
def recall_at_false_positive_rate(
    target: Target, *, false_positive_rate: Goals, num_thresholds: int | None = None
) -> Measure:
    """The highest recall with at most this false positive rate."""
    goal = false_positive_rate
    specificity = tuple(1 - each for each in goal) if isinstance(goal, tuple) else 1 - goal
    return sensitivity_at_specificity(target, specificity=specificity, num_thresholds=num_thresholds)


@metric("ThresholdAtRecall", reads="decisions")
def threshold_at_recall(
    target: Target, *, recall: Goals, thresholds: Thresholds = None, num_thresholds: int | None = None
) -> Measure:
    """The highest threshold with at least this recall."""
    listed = listed_thresholds(thresholds, num_thresholds)
    return _best(target, None, rates.recall, recall, listed, needs_negatives=False)
