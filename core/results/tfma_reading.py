"""Reads the records of an output folder in TFMA's format, whoever wrote it, as plain rows."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq
from google.protobuf.message import DecodeError, Message

from .. import storage
from ..errors import InputError
from ..metrics.keys import MetricKey
from ..slicing.slice_key_pb2 import SliceKey
from . import layout
from .metric_table import key_columns
from .records import read_records
from .results_pb2 import ConfidenceInterval, MetricsForSlice, MetricValue, PlotData, PlotsForSlice
from .slice_names import slice_names
from .tfma_keys import CALIBRATION_PLOT, CONFUSION_MATRIX_PLOT, ERROR_ENTRY, key_of
from .validation_result_pb2 import MetricsValidationForSlice

Row = dict[str, Any]
_M = TypeVar("_M", bound=Message)
_R = TypeVar("_R", MetricsForSlice, PlotsForSlice, MetricsValidationForSlice)

_COUNTS = {"tp": "true_positives", "fp": "false_positives", "tn": "true_negatives", "fn": "false_negatives"}
_DEFAULT_NAMES = {
    "calibration_histogram_buckets": CALIBRATION_PLOT,
    "confusion_matrix_at_thresholds": CONFUSION_MATRIX_PLOT,
}


def shard_names(folder: str, stem: str) -> list[str]:
    pattern = re.compile(rf"{stem}(-[\w-]+)?(\.tfrecord|\.parquet)?")
    return sorted(filter(pattern.fullmatch, storage.list_names(folder)))


def read_messages(folder: str, stem: str, kind: type[_M]) -> Iterator[_M]:
    for name in shard_names(folder, stem):
        path = storage.join(folder, name)
        try:
            yield from map(kind.FromString, _parquet_records(path) if name.endswith(".parquet") else read_records(path))
        except (DecodeError, pa.ArrowInvalid):
            raise InputError(f"{path} does not hold TFMA's {kind.__name__} records") from None


def _parquet_records(path: str) -> list[bytes]:
    with storage.open_read(path) as file:
        return list(pq.ParquetFile(file).read(["serialized_value"]).column(0).to_pylist())


def with_slice_columns(records: Iterable[_R]) -> Iterator[tuple[_R, Row]]:
    """Each record, and the columns that name its slice."""
    remaining = iter(records)
    while batch := list(islice(remaining, 256)):
        keys = list(map(_slice_keys, batch))
        names = zip(*slice_names(key.SerializeToString() for each in keys for key in each.values()), strict=True)
        for record, each in zip(batch, keys, strict=True):
            row = {}
            for column in each:
                row[column], row[f"{column}_values"] = next(names)
            yield record, row


def _slice_keys(record: _R) -> dict[str, SliceKey]:
    if record.HasField("cross_slice_key"):
        cross = record.cross_slice_key
        return {"slice": cross.comparison_slice_key, "baseline_slice": cross.baseline_slice_key}
    return {"slice": record.slice_key}


def metric_rows(folder: str) -> Iterator[Row]:
    """The rows that results.parquet would hold, but for the row counts, which TFMA does not record."""
    for record, where in with_slice_columns(read_messages(folder, layout.METRICS, MetricsForSlice)):
        if ERROR_ENTRY in record.metrics and not record.metric_keys_and_values:
            yield {**where, "hidden": True}
        for key, value, interval in _metric_entries(record):
            ends = {"lower": interval.lower_bound, "upper": interval.upper_bound}
            others = {
                name: _numbers(each) for name, each in {**ends, "standard_error": interval.standard_error}.items()
            }
            if (bounded := value.bounded_value).HasField("lower_bound"):
                others |= {"lower": {None: bounded.lower_bound.value}, "upper": {None: bounded.upper_bound.value}}
            for element, number in _numbers(value).items():
                cells = {name: numbers.get(element) for name, numbers in others.items()}
                yield {**where, **key_columns(key), "element": element, "value": number, **cells, "hidden": False}


def _metric_entries(record: MetricsForSlice) -> Iterator[tuple[MetricKey, MetricValue, ConfidenceInterval]]:
    for entry in record.metric_keys_and_values:
        yield key_of(entry.key), entry.value, entry.confidence_interval
    for name, value in sorted(record.metrics.items()):
        yield MetricKey(name, example_weighted=None), value, ConfidenceInterval()


def _numbers(value: MetricValue) -> dict[int | None, float]:
    """A scalar under None, or a vector's numbers by element. Nothing for a matrix or a message."""
    array = value.array_value
    match value.WhichOneof("type"):
        case "double_value":
            return {None: value.double_value.value}
        case "bounded_value":
            return {None: value.bounded_value.value.value}
        case "t_distribution_value":
            return {None: value.t_distribution_value.unsampled_value.value}
        case "value_at_cutoffs":
            return {pair.cutoff: pair.value for pair in value.value_at_cutoffs.values}
        case "array_value":
            numbers = (*array.int32_values, *array.int64_values, *array.float32_values, *array.float64_values)
            return dict(enumerate(map(float, numbers)))
    return {}


def plot_points(folder: str) -> Iterator[tuple[Row, list[Row]]]:
    """For each slice and each plot or matrix-valued metric, the columns that name it, and its points."""
    for plots, where in with_slice_columns(read_messages(folder, layout.PLOTS, PlotsForSlice)):
        entries = [(key_of(entry.key), entry.value) for entry in plots.plot_keys_and_values]
        entries += [(MetricKey(name, example_weighted=None), data) for name, data in plots.plots.items()]
        for key, data in (*entries, (MetricKey("", example_weighted=None), plots.plot_data)):
            yield from _named_points(where, key, data)
    for metrics, where in with_slice_columns(read_messages(folder, layout.METRICS, MetricsForSlice)):
        for key, value, _ in _metric_entries(metrics):
            yield from _named_points(where, key, value)


def _named_points(where: Row, key: MetricKey, data: PlotData | MetricValue) -> Iterator[tuple[Row, list[Row]]]:
    for field, content in data.ListFields():
        if points := list(_points(field.name, content)):
            named = replace(key, name=key.name or _DEFAULT_NAMES.get(field.name, field.name))
            yield {**where, **key_columns(named)}, points


def _points(kind: str, content: Any) -> Iterator[Row]:
    if kind == "calibration_histogram_buckets":
        for bucket in content.buckets:
            yield {
                "bucket_lower": bucket.lower_threshold_inclusive,
                "bucket_upper": bucket.upper_threshold_exclusive,
                "weight": bucket.num_weighted_examples.value,
                "label_sum": bucket.total_weighted_label.value,
                "prediction_sum": bucket.total_weighted_refined_prediction.value,
            }
    elif kind == "confusion_matrix_at_thresholds":
        yield from ({"threshold": matrix.threshold, **_counts(matrix)} for matrix in content.matrices)
    elif kind.startswith(("multi_class", "multi_label")):
        for matrix in content.matrices:
            for cell in matrix.entries:
                place = {
                    "threshold": matrix.threshold,
                    "actual": cell.actual_class_id,
                    "predicted": cell.predicted_class_id,
                }
                yield place | (
                    {"weight": cell.num_weighted_examples} if kind.startswith("multi_class") else _counts(cell)
                )


def _counts(matrix: Any) -> Row:
    return {column: getattr(matrix, field) for column, field in _COUNTS.items()}
