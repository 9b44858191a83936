"""Areas under curves."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...arrays import Array
from ...errors import InputError
from ..measure import Measure, Target, ratio
from ..registry import metric
from ..statistics.curve import Confusion, Curve
from ..statistics.tally import ScoreTally
from .thresholds import Thresholds, binary_requirements, grid_of, listed_thresholds


def over_curve(
    formula: Callable[[Curve], Array], target: Target, thresholds: tuple[float, ...] | None, *, needs_negatives: bool
) -> Measure:
    """With no thresholds, the curve has a point at every score."""

    def undefined(curve: Curve) -> Array:
        lacking: Array = (curve.positives == 0) | ((curve.negatives == 0) & needs_negatives)
        return lacking

    def value(curve: Curve) -> Array:
        return np.where(undefined(curve), np.nan, formula(curve).T).T

    if thresholds is None:
        return Measure(value, (ScoreTally(target.view),), undefined, binary_requirements(target, probabilities=False))
    grid = grid_of(target.view, thresholds)
    requires = binary_requirements(target, probabilities=grid.bucketed, otherwise="remove num_thresholds")
    return Measure(lambda counts: value(counts.curve), (grid,), lambda counts: undefined(counts.curve), requires)


@metric("AUC", reads="decisions")
def auc(
    target: Target,
    *,
    num_thresholds: int | None = None,
    thresholds: Thresholds = None,
    curve: str = "ROC",
    summation_method: str = "interpolation",
    from_logits: bool = False,
) -> Measure:
    """The area under the ROC curve: over every score, or over the thresholds if any are given."""
    listed, method, is_roc = (
        listed_thresholds(thresholds, num_thresholds),
        summation_method.lower(),
        curve.upper() == "ROC",
    )
    if listed and len(set(listed)) < 2:
        raise InputError("one threshold makes no curve; list several, or none")
    if from_logits and listed and not target.profile.activated:
        target = replace(target, view=replace(target.view, sigmoid=True))
    area = _roc_area if is_roc else _pr_area
    return over_curve(lambda steps: area(steps, method), target, listed, needs_negatives=is_roc)


@metric("AUCPrecisionRecall", reads="decisions")
def auc_precision_recall(
    target: Target,
    *,
    num_thresholds: int | None = None,
    thresholds: Thresholds = None,
    summation_method: str = "interpolation",
) -> Measure:
    """The area under the precision-recall curve, interpolated as Davis and Goadrich (2006) describe."""
    return auc(
        target, num_thresholds=num_thresholds, thresholds=thresholds, curve="PR", summation_method=summation_method
    )


@metric("AveragePrecision", reads="decisions")
def average_precision(target: Target) -> Measure:
    """The mean over positives of the precision at their score, as scikit-learn defines it."""
    return over_curve(_average_precision, target, None, needs_negatives=False)


def _roc_area(curve: Curve, method: str) -> Array:
    share = {"minoring": 0.0, "interpolation": 0.5, "majoring": 1.0}[method]
    # A run of close scores is no tie: its two ends would be bounds on the coarsening, not on the area.
    shares = share if curve.spread is None or share == 0.5 else np.where(curve.spread, 0.5, share)
    heights = curve.true_positives_before + shares * curve.new_positives
    return ratio(curve.sum(curve.new_negatives * heights * curve.between_points), curve.positives * curve.negatives)


def _pr_area(curve: Curve, method: str) -> Array:
    if method == "interpolation":
        steps = _interpolated_steps(curve)
    else:
        end = np.minimum if method == "minoring" else np.maximum
        steps = curve.new_positives * end(_precision(curve.before), _precision(curve.after))
    return ratio(curve.sum(steps * curve.between_points), curve.positives)


def _precision(c: Confusion) -> Array:
    return np.nan_to_num(ratio(c.tp, c.tp + c.fp))


def _interpolated_steps(curve: Curve) -> Array:
    """The integral of precision over each step, where positives arrive evenly among the step's examples."""
    found, flagged = curve.true_positives_before, curve.true_positives_before + curve.false_positives_before
    added = curve.new_positives + curve.new_negatives
    slope = np.where(added > 0, curve.new_positives / added, 0)
    growth = np.where(flagged > 0, np.log1p(added / flagged), 0)
    steps: Array = slope * (curve.new_positives + (found - slope * flagged) * growth)
    return steps


def _average_precision(curve: Curve) -> Array:
    assert curve.spread is not None
    at_ties = curve.new_positives * _precision(curve.after)
    return ratio(curve.sum(np.where(curve.spread, _interpolated_steps(curve), at_ties)), curve.positives)
