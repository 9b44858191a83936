"""Values made from other values: averages over outputs, and differences between models."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .jackknife import interval_of
from .statistics.class_pairs import class_confusion_difference
from .values import ClassConfusion, ConfusionMatrices, Scalar, Structured, Vector


def scalar_sum(terms: Sequence[tuple[Scalar, float]]) -> Scalar:
    """Models and outputs share their folds, so the replicates add up in pairs."""
    value = np.sum([scalar.value * share for scalar, share in terms], axis=0)
    undefined = np.any([scalar.undefined_by_labels for scalar, _ in terms], axis=0)
    replicates, supports = [], []
    for scalar, share in terms:
        if (interval := scalar.interval) is None or interval.replicates is None or interval.support is None:
            return Scalar(value, undefined)
        replicates.append(interval.replicates * share)
        supports.append(interval.support)
    return Scalar(value, undefined, interval_of(value, np.sum(replicates, axis=0), np.min(supports, axis=0)))


def structured_difference(first: Structured, second: Structured) -> Structured:
    if isinstance(first, Vector) and isinstance(second, Vector):
        return Vector(first.values - second.values)
    if isinstance(first, ConfusionMatrices) and isinstance(second, ConfusionMatrices):
        return replace(first, **{n: getattr(first, n) - getattr(second, n) for n in ("tp", "fp", "tn", "fn")})
    assert isinstance(first, ClassConfusion) and isinstance(second, ClassConfusion)
    return class_confusion_difference(first, second)
