"""Cross-entropies and other losses of classifiers."""

from dataclasses import replace

import numpy as np

from ...arrays import Array
from ...errors import InputError
from ..arguments import as_tuple
from ..examples import Examples
from ..measure import Measure, Target, mean_of, quotient
from ..registry import metric
from ..requirements import LabelsWithin, Requirement
from ..statistics.grids import EPSILON
from ..statistics.totals import Total
from .thresholds import binary_requirements

# Keras clips a probability in float32 and then adds its epsilon once more. These floors give a certain mistake the
# same cost, and leave all other probabilities as they are.
_LEAST_YES, _LEAST_NO = 2 * EPSILON, float(np.finfo(np.float32).eps) + EPSILON


def _takes_logits(target: Target, from_logits: bool) -> tuple[bool, tuple[Requirement, ...]]:
    logits = from_logits and not target.profile.activated
    return logits, binary_requirements(target, probabilities=not logits)


def _smoothed(examples: Examples, smoothing: float, classes: int) -> Array:
    return examples.labels * (1 - smoothing) + smoothing / classes if smoothing else examples.labels


def binary_log_loss(examples: Examples, logits: bool = False, smoothing: float = 0.0) -> Array:
    labels, scores = _smoothed(examples, smoothing, 2), examples.scores
    if logits:
        losses: Array = np.logaddexp(0, scores) - labels * scores
    else:
        losses = -(labels * np.log(scores.clip(_LEAST_YES, 1)) + (1 - labels) * np.log((1 - scores).clip(_LEAST_NO, 1)))
    return losses


def _log_probabilities(examples: Examples, logits: bool, of: Array) -> Array:
    """`of` holds some of each example's scores."""
    if logits:
        top = examples.raw_scores.max(axis=1, keepdims=True).astype(np.float64)
        logs: Array = of - top - np.log(np.exp(examples.raw_scores - top).sum(axis=1, keepdims=True))
    else:
        totals = examples.raw_scores.sum(axis=1, keepdims=True, dtype=np.float64)
        logs = np.log((of / np.where(totals > 0, totals, 1)).clip(EPSILON, 1 - EPSILON))
    return logs


def class_log_loss(examples: Examples, logits: bool = False, smoothing: float = 0.0) -> Array:
    if examples.has_class_ids and not smoothing:
        return -_log_probabilities(examples, logits, examples.true_class_scores[:, None])[:, 0]
    labels = _smoothed(examples, smoothing, examples.width)
    losses: Array = -(labels * _log_probabilities(examples, logits, examples.scores)).sum(axis=1)
    return losses


@metric("BinaryCrossentropy", "BinaryCrossEntropy", name="binary_crossentropy", reads="scores")
def binary_crossentropy(target: Target, *, from_logits: bool = False, label_smoothing: float = 0.0) -> Measure:
    """Log loss. A certain mistake costs about 15.4, as in Keras."""
    logits, requires = _takes_logits(target, from_logits)
    return mean_of(target.view, binary_log_loss, logits, label_smoothing, requires=requires)


@metric("CategoricalCrossentropy", "CategoricalCrossEntropy", name="categorical_crossentropy", reads="classes")
def categorical_crossentropy(target: Target, *, from_logits: bool = False, label_smoothing: float = 0.0) -> Measure:
    """Log loss over classes. Labels may be one-hot, class ids or class names."""
    logits, requires = _takes_logits(target, from_logits)
    return mean_of(target.view, class_log_loss, logits, label_smoothing, requires=requires)


def _is_kept(examples: Examples, ignored: int) -> Array:
    kept: Array = examples.classes != ignored
    return kept


def _kept_log_loss(examples: Examples, logits: bool, ignored: int) -> Array:
    return np.where(_is_kept(examples, ignored), class_log_loss(examples, logits), 0)


@metric("SparseCategoricalCrossentropy", reads="classes")
def sparse_categorical_crossentropy(
    target: Target, *, from_logits: bool = False, ignore_class: int | None = None
) -> Measure:
    """The same, leaving out the examples of `ignore_class`."""
    if ignore_class is None:
        return categorical_crossentropy(target, from_logits=from_logits)
    view = replace(target.view, encoding=replace(target.view.encoding, ignored_class=ignore_class))
    logits, requires = _takes_logits(replace(target, view=view), from_logits)
    return quotient(
        Total(view, _kept_log_loss, (logits, ignore_class)), Total(view, _is_kept, (ignore_class,)), *requires
    )


def _binary_focal(examples: Examples, logits: bool, smoothing: float, gamma: float, alpha: float | None) -> Array:
    labels = _smoothed(examples, smoothing, 2)
    chances = np.exp(-np.logaddexp(0, -examples.scores)) if logits else examples.scores.clip(0, 1)
    losses: Array = (labels * (1 - chances) + (1 - labels) * chances) ** gamma * binary_log_loss(
        examples, logits, smoothing
    )
    return losses if alpha is None else losses * (labels * alpha + (1 - labels) * (1 - alpha))


@metric("BinaryFocalCrossentropy", reads="scores")
def binary_focal_crossentropy(
    target: Target,
    *,
    gamma: float = 2.0,
    alpha: float = 0.25,
    apply_class_balancing: bool = False,
    from_logits: bool = False,
    label_smoothing: float = 0.0,
) -> Measure:
    """Log loss that counts easy examples less."""
    if isinstance(alpha, tuple):
        raise InputError('"alpha" must be one number')
    logits, requires = _takes_logits(target, from_logits)
    balance = alpha if apply_class_balancing else None
    return mean_of(target.view, _binary_focal, logits, label_smoothing, gamma, balance, requires=requires)


def _class_focal(examples: Examples, logits: bool, smoothing: float, gamma: float, alpha: tuple[float, ...]) -> Array:
    logs = _log_probabilities(examples, logits, examples.scores)
    labels = _smoothed(examples, smoothing, examples.width)
    losses: Array = -(np.array(alpha) * (1 - np.exp(logs)) ** gamma * labels * logs).sum(axis=1)
    return losses


@metric("CategoricalFocalCrossentropy", reads="classes")
def categorical_focal_crossentropy(
    target: Target,
    *,
    gamma: float = 2.0,
    alpha: float | tuple[float, ...] = 0.25,
    from_logits: bool = False,
    label_smoothing: float = 0.0,
) -> Measure:
    """The same over classes."""
    if len(as_tuple(alpha)) not in (1, target.view.width):
        raise InputError(f'"alpha" must be one number, or one for each of the {target.view.width} classes')
    logits, requires = _takes_logits(target, from_logits)
    return mean_of(target.view, _class_focal, logits, label_smoothing, gamma, as_tuple(alpha), requires=requires)


def _divergence(examples: Examples) -> Array:
    labels, scores = examples.labels.clip(EPSILON, 1), examples.scores.clip(EPSILON, 1)
    divergences: Array = (labels * np.log(labels / scores)).sum(axis=1)
    return divergences


@metric("KLDivergence", reads="vectors")
def kl_divergence(target: Target) -> Measure:
    """How far the predicted distribution is from the label's."""
    return mean_of(target.view, _divergence, requires=binary_requirements(target, probabilities=True))


def _hinge(examples: Examples, power: int) -> Array:
    losses: Array = np.maximum(1 - np.where(examples.labels == 0, -1, examples.labels) * examples.scores, 0) ** power
    return losses


@metric("Hinge", reads="numbers")
def hinge(target: Target) -> Measure:
    """How far a score falls short of a margin of 1. A label of 0 counts as -1."""
    return mean_of(target.view, _hinge, 1, requires=(LabelsWithin(target.view.encoding, low=-1),))


@metric("SquaredHinge", reads="numbers")
def squared_hinge(target: Target) -> Measure:
    """Its square."""
    return mean_of(target.view, _hinge, 2, requires=(LabelsWithin(target.view.encoding, low=-1),))


def _class_hinge(examples: Examples) -> Array:
    right = (examples.labels * examples.scores).sum(axis=1)
    losses: Array = np.maximum(((1 - examples.labels) * examples.scores).max(axis=1) - right + 1, 0)
    return losses


@metric("CategoricalHinge", reads="vectors")
def categorical_hinge(target: Target) -> Measure:
    """How far the true class's score falls short of leading all others by 1."""
    return mean_of(target.view, _class_hinge, requires=(LabelsWithin(target.view.encoding),))
