"""Calibration and discrimination."""

from collections.abc import Callable

import numpy as np

from ...arrays import Array
from ...errors import InputError
from ..examples import Examples
from ..measure import Measure, Target, mean_of, quotient, ratio
from ..registry import metric
from ..requirements import Probabilities, Requirement
from ..statistics.grids import EvenHistogram
from ..statistics.totals import Total
from .thresholds import binary_requirements


def label(examples: Examples) -> Array:
    return examples.labels


def _score(examples: Examples) -> Array:
    return examples.scores


def _negative(examples: Examples) -> Array:
    return 1 - examples.labels


def _score_if(examples: Examples, outcome: Callable[[Examples], Array]) -> Array:
    scores: Array = examples.scores * outcome(examples)
    return scores


def _no_logits(target: Target) -> tuple[Requirement, ...]:
    """These metrics serve regressions too, which may predict a little under 0 for a label of 0 or 1."""
    return (Probabilities(target.view.encoding, low=-1, high=np.inf),) if target.profile.binary_labels else ()


@metric("MeanLabel", reads="scores")
def mean_label(target: Target) -> Measure:
    """The mean label."""
    return mean_of(target.view, label)


@metric("MeanPrediction", reads="scores", labelled=False)
def mean_prediction(target: Target) -> Measure:
    """The mean prediction."""
    return mean_of(target.view, _score)


@metric("Calibration", reads="scores")
def calibration(target: Target) -> Measure:
    """The mean prediction over the mean label."""
    return quotient(Total(target.view, _score), Total(target.view, label), *_no_logits(target))


@metric("CalibrationPlot", reads="decisions")
def calibration_plot(target: Target, *, num_buckets: int = 1000, left: float = 0.0, right: float = 1.0) -> Measure:
    """Weight, labels and predictions in equal buckets of the prediction, and in one more on each side."""
    if left >= right:
        raise InputError(f'"left" is {left:g}, which is not below "right", {right:g}')
    cuts = (*(left + index * (right - left) / num_buckets for index in range(num_buckets)), right)
    histogram = EvenHistogram(target.view, cuts)
    return Measure(lambda plot: plot, (histogram,), None, _no_logits(target) if left == 0 else (), "plot")


def _discrimination(target: Target, compare: Callable[[Array, Array], Array]) -> Measure:
    view = target.view
    return Measure(
        lambda positives, negatives, high, low: compare(ratio(high, positives), ratio(low, negatives)),
        (
            Total(view, label),
            Total(view, _negative),
            Total(view, _score_if, (label,)),
            Total(view, _score_if, (_negative,)),
        ),
        lambda positives, negatives, *_: (positives == 0) | (negatives == 0),
        binary_requirements(target, probabilities=True),
    )


@metric("CoefficientOfDiscrimination", reads="scores")
def coefficient_of_discrimination(target: Target) -> Measure:
    """The mean score of positives minus that of negatives (Tjur's R²)."""
    return _discrimination(target, np.subtract)


@metric("RelativeCoefficientOfDiscrimination", reads="scores")
def relative_coefficient_of_discrimination(target: Target) -> Measure:
    """The mean score of positives over that of negatives."""
    return _discrimination(target, ratio)
