"""The best value of one rate among the thresholds where another meets a target."""

from dataclasses import replace

import numpy as np

from ...arrays import Array
from ..arguments import as_tuple
from ..measure import Measure, Target
from ..registry import metric
from ..statistics.curve import Confusion, Curve
from ..statistics.grids import FINE_BUCKETS, even_thresholds
from . import rates
from .areas import over_curve
from .thresholds import Thresholds, listed_thresholds

Goals = float | tuple[float, ...]
_SLACK = 1e-10  # a rate that is exactly on its goal meets it, however its sums were rounded


def _best(
    target: Target,
    objective: rates.Rate | None,
    constraint: rates.Rate,
    goals: Goals,
    thresholds: tuple[float, ...] | None,
    *,
    needs_negatives: bool,
) -> Measure:
    """With no objective, the threshold itself. 0 where no threshold qualifies."""
    if thresholds is None and target.profile.suits_grid:
        thresholds = even_thresholds(FINE_BUCKETS)

    def formula(curve: Curve) -> Array:
        # The points are the end of each step that some threshold takes in, and the start, before any is.
        start = Confusion(0 * curve.positives, 0 * curve.negatives, curve.negatives, curve.positives)
        at_steps = np.where(
            curve.thresholds > -np.inf, objective(curve.after) if objective else curve.thresholds, np.nan
        )
        at_start = np.where(
            curve.max(curve.thresholds) < curve.top, objective(start) if objective else curve.top, np.nan
        )
        reached, reached_at_start = constraint(curve.after), constraint(start)
        best = np.array(
            [
                np.fmax(
                    curve.max(np.where(reached >= goal, at_steps, np.nan)),
                    np.where(reached_at_start >= goal, at_start, np.nan),
                )
                for goal in np.array(as_tuple(goals)) - _SLACK
            ]
        )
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
