"""Streaming metrics for an eval graph. All state is float64 sums, so states merge by adding."""

from typing import Literal

import numpy as np
import tensorflow as tf

from ..arrays import Array
from .parsing import checked

Task = Literal["binary", "classes", "one_hot", "regression"]
Metrics = dict[str, tuple[tf.Tensor, tf.Tensor]]  # name -> (value, update)

# Buckets of equal width in log-odds resolve scores that crowd near 0 or 1 as well as those in the middle.
_AUC_BUCKETS = 1024
_LARGEST_LOGIT = 16.0
_EPSILON = 1e-7  # keeps a logarithm finite

_Keys = tf.compat.v1.GraphKeys


def choose_task(width: int | None, labels: Array | None, predictions: Array | None) -> Task | None:
    """What the sample says of an output with `width` values a row. With no sample, only what cannot mislead."""
    if labels is None or predictions is None:
        return "regression" if width == 1 else None
    is_zero_or_one = bool(np.isin(labels, (0, 1)).all())
    if labels.shape[1] == 1 and width is not None and width > 1:
        return "classes" if np.isin(labels, np.arange(width)).all() else None
    if labels.shape[1] != width:
        return None
    if width == 1:
        return "binary" if is_zero_or_one and ((predictions >= 0) & (predictions <= 1)).all() else "regression"
    return "one_hot" if is_zero_or_one and (labels.sum(axis=1) == 1).all() else "regression"


def mean(values: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    values = tf.cast(values, tf.float64)
    return _ratio(values, tf.ones_like(values))


def task_metrics(task: Task, labels: tf.Tensor, predictions: tf.Tensor) -> Metrics:
    """Both tensors are float64 matrices. The task was chosen on a sample, so the graph checks that it still fits."""
    if task == "regression":
        errors = predictions - labels
        return {"mean_squared_error": mean(tf.square(errors)), "mean_absolute_error": mean(tf.abs(errors))}
    if task == "binary":
        return _binary_metrics(tf.reshape(labels, [-1]), tf.reshape(predictions, [-1]))
    if task == "classes":
        is_class = tf.equal(labels, tf.cast(tf.range(tf.shape(predictions)[1]), tf.float64))
        labels = tf.cast(is_class, tf.float64)
    is_one_class = tf.equal(tf.reduce_sum(labels, axis=1), 1) & tf.equal(tf.reduce_max(labels, axis=1), 1)
    labels = checked(labels, is_one_class, "a label is not one of the model's classes")
    return {"accuracy": mean(tf.equal(tf.argmax(labels, axis=1), tf.argmax(predictions, axis=1)))}


def _binary_metrics(labels: tf.Tensor, scores: tf.Tensor) -> Metrics:
    labels = checked(labels, tf.equal(labels, 0) | tf.equal(labels, 1), "a label of this binary model is not 0 or 1")
    scores = checked(scores, (scores >= 0) & (scores <= 1), "a prediction of this binary model is not a probability")
    positive = tf.cast(scores > 0.5, tf.float64)
    clipped = tf.clip_by_value(scores, _EPSILON, 1 - _EPSILON)
    log_yes, log_no = tf.math.log(clipped), tf.math.log1p(-clipped)
    return {
        "accuracy": mean(tf.equal(positive, labels)),
        "precision": _ratio(positive * labels, positive),
        "recall": _ratio(positive * labels, labels),
        "binary_crossentropy": mean(-(labels * log_yes + (1 - labels) * log_no)),
        "auc": _auc(labels, log_yes - log_no),
    }


def _auc(labels: tf.Tensor, logits: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The chance that a positive outscores a negative, where two scores in one bucket count as tied."""
    position = (logits + _LARGEST_LOGIT) * (_AUC_BUCKETS / (2 * _LARGEST_LOGIT))
    buckets = tf.clip_by_value(tf.cast(position, tf.int32), 0, _AUC_BUCKETS - 1)

    def area(counts: tf.Tensor) -> tf.Tensor:
        negatives, positives = counts[:, 0], counts[:, 1]
        below = tf.cumsum(negatives, exclusive=True) + negatives / 2
        return tf.reduce_sum(positives * below) / (tf.reduce_sum(positives) * tf.reduce_sum(negatives))

    counts = tf.math.unsorted_segment_sum(tf.stack([1 - labels, labels], axis=1), buckets, _AUC_BUCKETS)
    state, updated = _accumulate(counts)
    return area(state), area(updated)


def _ratio(numerators: tf.Tensor, denominators: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """NaN while the denominator is zero."""
    state, updated = _accumulate(tf.stack([tf.reduce_sum(numerators), tf.reduce_sum(denominators)]))
    return state[0] / state[1], updated[0] / updated[1]


def _accumulate(addend: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """A new running sum: its value, and its value once this batch is added."""
    state = tf.compat.v1.Variable(
        tf.zeros(addend.shape, tf.float64),
        trainable=False,
        collections=[_Keys.LOCAL_VARIABLES, _Keys.METRIC_VARIABLES],
        use_resource=True,
        name="sum",
    )
    return state.read_value(), tf.convert_to_tensor(state.assign_add(addend))
