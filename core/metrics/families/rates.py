"""Counts and rates at a threshold."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ...arrays import Array
from ..measure import Measure, Sampling, Target, ratio
from ..registry import metric
from ..statistics.curve import Confusion
from ..statistics.grids import GridCounts
from .thresholds import Thresholds, binary_requirements, grid_of, listed_thresholds

Rate = Callable[[Confusion], Array]


def at_thresholds(rate: Rate, target: Target, thresholds: Thresholds, num_thresholds: int | None = None) -> Measure:
    listed = listed_thresholds(thresholds, num_thresholds) or (-np.inf if target.top_k else 0.5,)
    grid = grid_of(target.view, listed)
    assumes_probabilities = grid.bucketed or (thresholds is None and not target.top_k)
    requires = binary_requirements(target, probabilities=assumes_probabilities, otherwise="give the metric a threshold")
    if len(listed) > 1:
        columns = np.searchsorted(grid.thresholds, listed)
        return Measure(lambda counts: rate(counts.confusion)[:, columns], (grid,), None, requires, "structured")

    def undefined(counts: GridCounts) -> Array:
        """Whatever the model, if even one that makes all four kinds of decision gets no value."""
        c = counts.confusion
        return np.isnan(
            rate(Confusion(0.7 * c.positives, 0.2 * c.negatives, 0.8 * c.negatives, 0.3 * c.positives))[:, 0]
        )

    is_count = rate in (true_positives, false_positives, true_negatives, false_negatives)
    sampling: Sampling = "total" if is_count else "ratio"
    return Measure(
        lambda counts: rate(counts.confusion)[:, 0],
        (grid,),
        undefined,
        requires,
        "scalar",
        sampling,
        partial(_least_share, rate),
    )


def _least_share(rate: Rate, counts: GridCounts) -> Array:
    """Of the outcomes that the rate depends on, and the decisions that it divides by, the share of the rarest."""

    def at(tp: float, fp: float, tn: float, fn: float) -> float:
        return float(rate(Confusion(*np.array([[tp], [fp], [tn], [fn]], float)))[0])

    c, usual = counts.confusion, at(7, 2, 8, 3)
    margins = [
        (c.positives, at(9, 2, 8, 4) != usual),
        (c.negatives, at(7, 5, 9, 3) != usual),
        (c.tp + c.fp, np.isnan(at(0, 0, 8, 3))),
        (c.tn + c.fn, np.isnan(at(7, 2, 0, 0))),
    ]
    return ratio(np.min([weight for weight, matters in margins if matters], axis=0), c.total)[:, 0]


def confusion_metric(*class_names: str) -> Callable[[Rate], Rate]:
    def register(rate: Rate) -> Rate:
        @metric(*class_names, reads="decisions", like=rate)
        def build(target: Target, *, thresholds: Thresholds = None, num_thresholds: int | None = None) -> Measure:
            return at_thresholds(rate, target, thresholds, num_thresholds)

        return rate

    return register


@confusion_metric("TruePositives", "TP")
def true_positives(c: Confusion) -> Array:
    """The weight of positives that score above the threshold."""
    return c.tp


@confusion_metric("FalsePositives", "FP")
def false_positives(c: Confusion) -> Array:
    """The weight of negatives that score above it."""
    return c.fp


@confusion_metric("TrueNegatives", "TN")
def true_negatives(c: Confusion) -> Array:
    """The weight of negatives that do not."""
    return c.tn


@confusion_metric("FalseNegatives", "FN")
def false_negatives(c: Confusion) -> Array:
    """The weight of positives that do not."""
    return c.fn


@confusion_metric("Precision", "PPV")
def precision(c: Confusion) -> Array:
    """The share of predicted positives that are positive."""
    return ratio(c.tp, c.tp + c.fp)


@confusion_metric("Recall", "TPR")
def recall(c: Confusion) -> Array:
    """The share of positives that are predicted positive."""
    return ratio(c.tp, c.positives)


@confusion_metric("Specificity", "TNR")
def specificity(c: Confusion) -> Array:
    """The share of negatives that are predicted negative."""
    return ratio(c.tn, c.negatives)


@confusion_metric("FallOut", "FPR")
def fall_out(c: Confusion) -> Array:
    """The share of negatives that are predicted positive."""
    return ratio(c.fp, c.negatives)


@confusion_metric("MissRate", "FNR")
def miss_rate(c: Confusion) -> Array:
    """The share of positives that are predicted negative."""
    return ratio(c.fn, c.positives)


@confusion_metric("NegativePredictiveValue", "NPV")
def negative_predictive_value(c: Confusion) -> Array:
    """The share of predicted negatives that are negative."""
    return ratio(c.tn, c.tn + c.fn)


@confusion_metric("FalseDiscoveryRate")
def false_discovery_rate(c: Confusion) -> Array:
    """The share of predicted positives that are negative."""
    return ratio(c.fp, c.tp + c.fp)


@confusion_metric("FalseOmissionRate")
def false_omission_rate(c: Confusion) -> Array:
    """The share of predicted negatives that are positive."""
    return ratio(c.fn, c.tn + c.fn)


@confusion_metric("PredictedPositiveRate", "SelectionRate")
def selection_rate(c: Confusion) -> Array:
    """The share of examples that are predicted positive."""
    return ratio(c.tp + c.fp, c.total)


@confusion_metric("Prevalence")
def prevalence(c: Confusion) -> Array:
    """The share of examples that are positive."""
    return ratio(c.positives, c.total)


@confusion_metric("PrevalenceThreshold")
def prevalence_threshold(c: Confusion) -> Array:
    """The prevalence below which precision falls away fastest."""
    return ratio(np.sqrt(recall(c) * fall_out(c)) - fall_out(c), recall(c) - fall_out(c))


@confusion_metric("ThreatScore")
def threat_score(c: Confusion) -> Array:
    """True positives over all but true negatives."""
    return ratio(c.tp, c.positives + c.fp)


@confusion_metric("BalancedAccuracy")
def balanced_accuracy(c: Confusion) -> Array:
    """The mean of recall and specificity."""
    mean: Array = (recall(c) + specificity(c)) / 2
    return mean


@confusion_metric("F1Score")
def f1_score(c: Confusion) -> Array:
    """The harmonic mean of precision and recall."""
    return ratio(2 * c.tp, 2 * c.tp + c.fp + c.fn)


@confusion_metric("MatthewsCorrelationCoefficient")
def matthews_correlation(c: Confusion) -> Array:
    """The correlation of decisions with labels."""
    return ratio(c.tp * c.tn - c.fp * c.fn, np.sqrt((c.tp + c.fp) * (c.tn + c.fn) * c.positives * c.negatives))


@confusion_metric("FowlkesMallowsIndex")
def fowlkes_mallows_index(c: Confusion) -> Array:
    """The geometric mean of precision and recall."""
    mean: Array = np.sqrt(precision(c) * recall(c))
    return mean


@confusion_metric("Informedness")
def informedness(c: Confusion) -> Array:
    """Recall minus fall-out."""
    return recall(c) - fall_out(c)


@confusion_metric("Markedness")
def markedness(c: Confusion) -> Array:
    """Precision minus the false omission rate."""
    return precision(c) - false_omission_rate(c)


@confusion_metric("PositiveLikelihoodRatio")
def positive_likelihood_ratio(c: Confusion) -> Array:
    """Recall over fall-out."""
    return ratio(recall(c), fall_out(c))


@confusion_metric("NegativeLikelihoodRatio")
def negative_likelihood_ratio(c: Confusion) -> Array:
    """Miss rate over specificity."""
    return ratio(miss_rate(c), specificity(c))


@confusion_metric("DiagnosticOddsRatio")
def diagnostic_odds_ratio(c: Confusion) -> Array:
    """The odds of a positive decision for positives, over those for negatives."""
    return ratio(ratio(c.tp, c.fn), ratio(c.fp, c.tn))


@metric("BinaryAccuracy", reads="decisions")
def binary_accuracy(target: Target, *, threshold: float | None = None) -> Measure:
    """The share of decisions that are right."""
    return at_thresholds(lambda c: ratio(c.tp + c.tn, c.total), target, threshold)


@metric("MaxRecall", reads="decisions")
def max_recall(target: Target) -> Measure:
    """Recall when every score above zero counts as positive."""
    return at_thresholds(recall, target, 1e-12)
