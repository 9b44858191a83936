"""Metric and slice keys, to and from TFMA's messages."""

from typing import cast

import pyarrow as pa

from ..arrow_buffers import joined, text_column
from ..metrics.keys import Aggregation, MetricKey
from . import results_pb2
from .wire import nested_each

_SUB_KEYS = ("class_id", "k", "top_k")

# Under these default names, the two plots share one entry that has no name.
CALIBRATION_PLOT = "calibration_plot"
CONFUSION_MATRIX_PLOT = "confusion_matrix_plot"

# Where a hidden slice's record says so.
ERROR_ENTRY = "__ERROR__"


def metric_key_message(key: MetricKey) -> results_pb2.MetricKey:
    message = results_pb2.MetricKey(is_diff=key.is_diff)
    _fill(message, key)
    if key.aggregation:
        setattr(message.aggregation_type, key.aggregation, True)
    return message


def plot_key_message(key: MetricKey) -> results_pb2.PlotKey:
    message = results_pb2.PlotKey()
    _fill(message, key)
    return message


def _fill(message: results_pb2.MetricKey | results_pb2.PlotKey, key: MetricKey) -> None:
    message.name, message.model_name, message.output_name = key.name, key.model_name, key.output_name
    for name in _SUB_KEYS:
        if (value := getattr(key, name)) is not None:
            getattr(message.sub_key, name).value = value
    if key.example_weighted is not None:
        message.example_weighted.value = key.example_weighted


def key_of(message: results_pb2.MetricKey | results_pb2.PlotKey) -> MetricKey:
    sub_keys = {field.name: wrapper.value for field, wrapper in message.sub_key.ListFields()}
    aggregation, is_diff = "", False
    if isinstance(message, results_pb2.MetricKey):
        aggregation, is_diff = message.aggregation_type.WhichOneof("type") or "", message.is_diff
    return MetricKey(
        message.name,
        message.model_name,
        message.output_name,
        aggregation=cast(Aggregation, aggregation),
        example_weighted=message.example_weighted.value if message.HasField("example_weighted") else None,
        is_diff=is_diff,
        **sub_keys,
    )


def key_fields(keys: list[bytes], baseline_keys: list[bytes] | None, field: int, cross_field: int) -> pa.Array:
    """Each SliceKey as a message's field or, with `baseline_keys`, each CrossSliceKey as its other field."""
    if baseline_keys is None:
        return nested_each(field, text_column(keys))
    pairs = joined(nested_each(1, text_column(baseline_keys)), nested_each(2, text_column(keys)))
    return nested_each(cross_field, pairs)
