"""Finished metrics and plots, for many slices at once. The first axis of every array is the slice."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ..arrays import Array
from .keys import MetricKey


@dataclass(frozen=True)
class Interval:
    """A 95% jackknife interval. NaN where a slice is too small to tell."""

    lower: Array
    upper: Array
    standard_error: Array
    degrees_of_freedom: int
    replicates: Array | None = None  # [slices, folds]: the value without each fold, for paired comparisons
    support: Array | None = None  # the effective rows that decide the value, such as a rate's denominator


@dataclass(frozen=True)
class Scalar:
    value: Array  # float64; NaN where undefined
    undefined_by_labels: Array  # bool: the slice's labels alone make the value NaN, whatever the model predicts
    interval: Interval | None = None


@dataclass(frozen=True)
class Vector:
    """A metric with several numbers a slice, such as precision at three thresholds."""

    values: Array  # [slices, ...]


@dataclass(frozen=True)
class ConfusionMatrices:
    thresholds: Array  # [thresholds], shared by all slices
    tp: Array  # [slices, thresholds]
    fp: Array
    tn: Array
    fn: Array
    scores_only: bool = False  # a score distribution: tp is the weight above a threshold, and tn the rest


@dataclass(frozen=True)
class CalibrationHistogram:
    edges: Array  # [buckets + 1], from -inf to inf, shared by all slices
    weights: Array  # [slices, buckets]
    label_sums: Array  # weighted
    prediction_sums: Array
    of_regression: bool = False  # said only of the report's own histograms


@dataclass(frozen=True)
class ClassConfusion:
    """The non-empty cells of multi-class confusion matrices, sorted by slice and then by threshold."""

    thresholds: Array
    slices: Array  # [cells], as are the rest
    threshold_indices: Array
    actual: Array
    predicted: Array  # -1 where no score is above the threshold
    weights: Array


@dataclass(frozen=True)
class LabelConfusion:
    """The non-empty cells of multi-label confusion matrices, sorted by slice and then by threshold."""

    thresholds: Array
    slices: Array  # [cells], as are the rest
    threshold_indices: Array
    actual: Array
    predicted: Array
    tp: Array
    fp: Array
    tn: Array
    fn: Array


Structured = Vector | ConfusionMatrices | CalibrationHistogram | ClassConfusion | LabelConfusion


@dataclass(frozen=True)
class MetricValues:
    scalars: Mapping[MetricKey, Scalar] = field(default_factory=dict)
    structured: Mapping[MetricKey, Structured] = field(default_factory=dict)
    plots: Mapping[MetricKey, Structured] = field(default_factory=dict)  # each under its own name
