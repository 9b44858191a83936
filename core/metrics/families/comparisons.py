"""A candidate's predictions against the baseline's. These exist only as differences, and need no labels."""

from collections.abc import Callable, Hashable
from dataclasses import replace

import numpy as np

from ...arrays import Array
from ...errors import InputError
from ..examples import Examples
from ..measure import Measure, Target, quotient
from ..registry import metric
from ..requirements import Aligned, Probabilities
from ..statistics.grids import EPSILON
from ..statistics.totals import Total
from .regression import cosines

Flip = tuple[bool, bool] | None  # the baseline's decision and the candidate's; None for any two that differ


def _mean_against_baseline(target: Target, function: Callable[..., Array], *arguments: Hashable) -> Measure:
    view, baseline = target.view, target.baseline
    assert baseline is not None
    if view.width != baseline.width:
        raise InputError(f"the candidate gives {view.width} score(s) an example and the baseline {baseline.width}")
    return quotient(Total(view, function, arguments, baseline), Total(view), Aligned(view.encoding, baseline.encoding))


def _flips(candidate: Examples, baseline: Examples, threshold: float, flip: Flip) -> Array:
    before, after = baseline.scores > threshold, candidate.scores > threshold
    flipped: Array = before != after if flip is None else (before == flip[0]) & (after == flip[1])
    return flipped


def _flip_rate(target: Target, threshold: float | None, flip: Flip) -> Measure:
    measure = _mean_against_baseline(target, _flips, 0.5 if threshold is None else threshold, flip)
    views = [view for view in (target.view, target.baseline) if view and threshold is None]
    scores = (Probabilities(view.encoding, "give the metric a threshold") for view in views)
    return replace(measure, requires=(*measure.requires, *scores))


def _register_flip_rate(class_name: str, flip: Flip, summary: str) -> None:
    def build(target: Target, *, threshold: float | None = None) -> Measure:
        return _flip_rate(target, threshold, flip)

    build.__doc__ = summary
    metric(class_name, reads="scores", labelled=False, compares_models=True)(build)


_register_flip_rate("SymmetricFlipRate", None, "The share of decisions, at 0.5 by default, on which the two differ.")
_register_flip_rate("NegToNegFlipRate", (False, False), "The share that are negative for both.")
_register_flip_rate("NegToPosFlipRate", (False, True), "The share that only the candidate calls positive.")
_register_flip_rate("PosToNegFlipRate", (True, False), "The share that only the baseline calls positive.")
_register_flip_rate("PosToPosFlipRate", (True, True), "The share that are positive for both.")


@metric("BooleanFlipRates", reads="scores", labelled=False, compares_models=True)
def boolean_flip_rates(
    target: Target,
    *,
    threshold: float | None = None,
    flip_rate_name: str = "flip_rate",
    neg_to_neg_flip_rate_name: str = "neg_to_neg_flip_rate",
    neg_to_pos_flip_rate_name: str = "neg_to_pos_flip_rate",
    pos_to_neg_flip_rate_name: str = "pos_to_neg_flip_rate",
    pos_to_pos_flip_rate_name: str = "pos_to_pos_flip_rate",
) -> list[Measure]:
    """All five of those."""
    flips: list[tuple[str, Flip]] = [
        (flip_rate_name, None),
        (neg_to_neg_flip_rate_name, (False, False)),
        (neg_to_pos_flip_rate_name, (False, True)),
        (pos_to_neg_flip_rate_name, (True, False)),
        (pos_to_pos_flip_rate_name, (True, True)),
    ]
    return [replace(_flip_rate(target, threshold, flip), name=name) for name, flip in flips]


def _relative_difference(candidate: Examples, baseline: Examples) -> Array:
    difference, total = 2 * np.abs(candidate.scores - baseline.scores), np.abs(candidate.scores + baseline.scores)
    return np.where((difference < EPSILON) & (total < EPSILON), 0, difference / total)


@metric("SymmetricPredictionDifference", reads="scores", labelled=False, compares_models=True)
def symmetric_prediction_difference(target: Target) -> Measure:
    """The mean distance between the two predictions, over the size of their mean."""
    return _mean_against_baseline(target, _relative_difference)


def _cosine(candidate: Examples, baseline: Examples) -> Array:
    return cosines(candidate.scores, baseline.scores)


@metric("ModelCosineSimilarity", reads="vectors", labelled=False, compares_models=True)
def model_cosine_similarity(target: Target) -> Measure:
    """The mean cosine of the angle between the two predictions."""
    return _mean_against_baseline(target, _cosine)
