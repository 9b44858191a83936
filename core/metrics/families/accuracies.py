"""Accuracies over classes, and exact matches."""

import json
from dataclasses import replace

import numpy as np

from ...arrays import Array
from ...errors import InputError
from ..examples import Examples
from ..measure import Measure, Target, mean_of, ratio
from ..registry import metric
from ..requirements import LabelsWithin
from ..statistics.totals import Total
from .calibration import label
from .thresholds import binary_requirements


def is_top_class(examples: Examples) -> Array:
    right: Array = examples.raw_scores.argmax(axis=1) == examples.classes
    return right


@metric("CategoricalAccuracy", "SparseCategoricalAccuracy", reads="classes")
def categorical_accuracy(target: Target) -> Measure:
    """How often the true class scores highest. Labels may be one-hot, class ids or class names."""
    return mean_of(target.view, is_top_class, requires=(LabelsWithin(target.view.encoding),))


def _is_in_top(examples: Examples, k: int) -> Array:
    right: Array = np.count_nonzero(examples.raw_scores > examples.true_class_scores[:, None], axis=1) < k
    return right


@metric("TopKCategoricalAccuracy", "SparseTopKCategoricalAccuracy", reads="classes")
def top_k_categorical_accuracy(target: Target, *, k: int = 5) -> Measure:
    """How often fewer than `k` classes score higher than the true one."""
    return mean_of(target.view, _is_in_top, k, requires=(LabelsWithin(target.view.encoding),))


def is_equal(examples: Examples) -> Array:
    equal: Array = examples.scores == examples.labels
    return equal


def _is_equal_json(examples: Examples) -> Array:
    assert examples.vocabulary is not None
    meanings = np.unique([_canonical_json(text) for text in examples.vocabulary], return_inverse=True)[1]
    equal: Array = meanings[examples.scores.astype(np.int64)] == meanings[examples.labels.astype(np.int64)]
    return equal


def _canonical_json(text: bytes) -> str:
    try:
        parsed = json.loads(text, parse_float=lambda digits: int(n) if (n := float(digits)).is_integer() else n)
    except (ValueError, RecursionError):  # equal to nothing but the same text
        return repr(text)
    return json.dumps(parsed, sort_keys=True)


@metric("Accuracy", reads="anything")
def accuracy(target: Target) -> Measure:
    """How often the prediction, which is a class or some text, equals the label."""
    profile = target.profile
    ranks_classes = profile.encoding.labels == "class" and not profile.probabilities
    if ranks_classes or (profile.whole_labels and not profile.whole_scores):
        instead = "BinaryAccuracy" if profile.encoding.width == 1 else "SparseCategoricalAccuracy"
        raise InputError(f"it tests for equality, but {profile.encoding.prediction_name} holds scores; use {instead}")
    return mean_of(target.view, is_equal)


@metric("ExactMatch", reads="anything")
def exact_match(target: Target, *, convert_to: str | None = None) -> Measure:
    """The same; with `convert_to`, texts are equal if they are the same JSON value."""
    return mean_of(target.view, _is_equal_json if convert_to and target.view.encoding.text else is_equal)


def _is_flagged(examples: Examples, threshold: float | None) -> Array:
    scores = examples.scores
    flagged: Array = scores == scores.max(axis=1, keepdims=True) if threshold is None else scores > threshold
    return flagged


def _is_found(examples: Examples, threshold: float | None) -> Array:
    found: Array = _is_flagged(examples, threshold) * examples.labels
    return found


@metric("FBetaScore", reads="vectors")
def f_beta_score(
    target: Target, *, average: str | None = None, beta: float = 1.0, threshold: float | None = None
) -> Measure:
    """Keras's F score of each class, or their average. With no threshold the top class is predicted."""
    width, how = target.view.width, (average or "").lower()
    if width == 1 and threshold is None:
        raise InputError('a prediction of one column needs a "threshold"')
    view = replace(target.view, apart=width > 1)

    def formula(*totals: Array) -> Array:
        tables = np.array(totals).reshape(3, -1, width)
        found, flagged, positives = tables.sum(axis=2, keepdims=True) if how == "micro" else tables
        scores = np.nan_to_num(ratio((1 + beta**2) * found, beta**2 * positives + flagged))
        if how == "weighted":
            return ratio((scores * positives).sum(axis=1), positives.sum(axis=1))
        return scores.mean(axis=1) if how or width == 1 else scores

    return Measure(
        formula,
        (Total(view, _is_found, (threshold,)), Total(view, _is_flagged, (threshold,)), Total(view, label)),
        lambda found, flagged, positives: ~positives.reshape(-1, width).any(axis=1),
        binary_requirements(target, probabilities=False),
        "scalar" if how or width == 1 else "structured",
    )
