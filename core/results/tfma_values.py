"""Finished metrics as TFMA's MetricsForSlice and PlotsForSlice records. Bare numbers are results.proto's fields."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from ..arrays import Array, expand_runs
from ..arrow_buffers import joined, joined_runs, take
from ..metrics.keys import MetricKey
from ..metrics.slice_table import SliceTable
from ..metrics.values import (
    CalibrationHistogram,
    ClassConfusion,
    ConfusionMatrices,
    LabelConfusion,
    Scalar,
    Structured,
    Vector,
)
from .results_pb2 import ArrayValue, ConfidenceInterval, MetricsForSlice, PlotsForSlice
from .tfma_keys import (
    CALIBRATION_PLOT,
    CONFUSION_MATRIX_PLOT,
    ERROR_ENTRY,
    key_fields,
    metric_key_message,
    plot_key_message,
)
from .wire import Template, doubles, integers, nested, nested_each, packed_doubles

_METRIC_ENTRY, _PLOT_ENTRY = 51, 8
_METRIC_FIELDS = {Vector: 7, ConfusionMatrices: 5, ClassConfusion: 11}
_PLOT_FIELDS = {CalibrationHistogram: 1, ConfusionMatrices: 2, ClassConfusion: 4, LabelConfusion: 5}

_HIDDEN = "This slice has fewer rows than min_slice_size, so its values are not shown."
_HIDDEN_METRICS = MetricsForSlice(metrics={ERROR_ENTRY: {"debug_message": _HIDDEN}}).SerializeToString()  # type: ignore[dict-item]
_HIDDEN_PLOTS = PlotsForSlice(plots={ERROR_ENTRY: {"debug_message": _HIDDEN}}).SerializeToString()  # type: ignore[dict-item]

# Slices are encoded a few at a time, about this many matrices or scalars together, to stay in the processor's cache.
_CHUNK_CELLS = 30_000


def metric_records(
    table: SliceTable, structured: Mapping[MetricKey, Structured], baseline_keys: list[bytes] | None = None
) -> Iterator[list[bytes]]:
    """One record a slice, in batches. With `baseline_keys`, the table holds cross-slice differences."""
    heads = key_fields(table.keys, baseline_keys, 1, 3)
    yield joined(take(heads, np.flatnonzero(table.hidden)), _HIDDEN_METRICS).to_pylist()

    keys = {key: nested(1, metric_key_message(key).SerializeToString()) for key in (*table.scalars, *structured)}
    cells = sum(map(_cells, structured.values()))
    for alike in _by_intervals_present(table):
        for ids in _chunks(alike, cells + 1):
            scalars = (_scalar_entry(keys[key], scalar, ids) for key, scalar in table.scalars.items())
            columns = [take(heads, ids), sum(scalars, Template()).to_column(len(ids))]
            for key, value in structured.items():
                columns.append(_entry(_METRIC_ENTRY, keys[key], [_field(_METRIC_FIELDS[type(value)], value, ids)]))
            yield joined(*columns).to_pylist()


def plot_records(table: SliceTable, plots: Mapping[MetricKey, Structured]) -> Iterator[list[bytes]]:
    """One record a slice, even with no plots, in batches."""
    heads = key_fields(table.keys, None, 1, 4)
    yield joined(take(heads, np.flatnonzero(table.hidden)), _HIDDEN_PLOTS).to_pylist()

    entries: dict[MetricKey, list[Structured]] = {}
    for key, plot in plots.items():
        is_shared = key.name == {CalibrationHistogram: CALIBRATION_PLOT, ConfusionMatrices: CONFUSION_MATRIX_PLOT}.get(
            type(plot)
        )
        entries.setdefault(replace(key, name="") if is_shared else key, []).append(plot)
    for ids in _chunks(np.flatnonzero(~table.hidden), sum(map(_cells, plots.values())) + 1):
        columns = [take(heads, ids)]
        for key, members in entries.items():
            fields = [_field(_PLOT_FIELDS[type(plot)], plot, ids) for plot in members]
            columns.append(_entry(_PLOT_ENTRY, nested(1, plot_key_message(key).SerializeToString()), fields))
        yield joined(*columns).to_pylist()


def _by_intervals_present(table: SliceTable) -> list[Array]:
    """The shown slices, in groups that have intervals for the same metrics and so share a template."""
    shown = np.flatnonzero(~table.hidden)
    absent = [np.isnan(scalar.interval.lower[shown]) for scalar in table.scalars.values() if scalar.interval]
    if not absent:
        return [shown]
    patterns = np.packbits(absent, axis=0)
    order = np.lexsort(patterns)
    changes = np.flatnonzero(np.diff(patterns[:, order], axis=1).any(axis=0)) + 1
    return np.split(shown[order], changes)


def _chunks(ids: Array, cells_per_slice: int) -> Iterator[Array]:
    size = min(max(_CHUNK_CELLS // cells_per_slice, 1), 4096)
    return (ids[start : start + size] for start in range(0, len(ids), size))


def _cells(value: Structured) -> int:
    if isinstance(value, Vector):
        return int(np.prod(value.values.shape[1:]))
    return len(value.edges if isinstance(value, CalibrationHistogram) else value.thresholds)


def _scalar_entry(key: bytes, scalar: Scalar, ids: Array) -> Template:
    entry = Template.constant(key) + doubles(1, scalar.value[ids]).inside(2, 1)
    if (interval := scalar.interval) and not np.isnan(interval.lower[ids[0]]):
        freedom = ConfidenceInterval()
        freedom.degrees_of_freedom.value = interval.degrees_of_freedom
        entry += (
            doubles(1, interval.upper[ids]).inside(1, 1)
            + doubles(1, interval.lower[ids]).inside(2, 1)
            + doubles(1, interval.standard_error[ids]).inside(3, 1)
            + Template.constant(freedom.SerializeToString())
        ).inside(3)
    return entry.inside(_METRIC_ENTRY)


def _entry(field: int, key: bytes, value_fields: list[pa.Array]) -> pa.Array:
    return nested_each(field, joined(key, nested_each(2, joined(*value_fields))))


def _field(field: int, value: Structured, ids: Array) -> pa.Array:
    """For each slice, the value's message as this field of a MetricValue or a PlotData."""
    if isinstance(value, ClassConfusion | LabelConfusion):
        return nested_each(field, _sparse_matrices(value, ids))
    if isinstance(value, Vector):
        form = ArrayValue(data_type=ArrayValue.FLOAT64, shape=value.values.shape[1:]).SerializeToString()
        message = Template.constant(form) + packed_doubles(7, value.values[ids].reshape(len(ids), -1))
    elif isinstance(value, ConfusionMatrices):
        message = _matrices(value, ids).inside(1).repeated()
    else:
        message = _buckets(value, ids).inside(1).repeated()
    return message.inside(field).to_column(len(ids))


def _matrices(value: ConfusionMatrices, ids: Array) -> Template:
    tp, fp, tn, fn = (counts[ids] for counts in (value.tp, value.fp, value.tn, value.fn))
    thresholds = np.round(np.asarray(value.thresholds, np.float64), 6)
    if value.scores_only:  # with no labels there are no rates
        return doubles(1, thresholds) + doubles(3, tn) + doubles(5, tp)
    # Inside this message TFMA gives a fixed number for most undefined rates, and its viewers rely on that.
    precision, recall = _rate(tp, tp + fp, 1.0), _rate(tp, tp + fn, 0.0)
    fields = {
        1: thresholds,
        2: fn,
        3: tn,
        4: fp,
        5: tp,
        6: precision,
        7: recall,
        20: _rate(fp, fp + tn, 0.0),
        21: _rate(2 * precision * recall, precision + recall, 0.0),
        22: _rate(tp + tn, tp + tn + fp + fn, 0.0),
        23: _rate(fn, fn + tn, np.nan),
    }
    return sum((doubles(field, values) for field, values in fields.items()), Template())


def _rate(part: Array, whole: Array, undefined: float) -> Array:
    rate: Array = np.divide(part, whole, out=np.full(part.shape, undefined), where=whole > 0)
    return rate


def _buckets(value: CalibrationHistogram, ids: Array) -> Template:
    return (
        doubles(1, value.edges[:-1])
        + doubles(2, value.edges[1:])
        + doubles(1, value.weights[ids]).inside(3)
        + doubles(1, value.label_sums[ids]).inside(4)
        + doubles(1, value.prediction_sums[ids]).inside(5)
    )


def _sparse_matrices(value: ClassConfusion | LabelConfusion, ids: Array) -> pa.Array:
    starts = np.searchsorted(value.slices, ids)
    lengths = np.searchsorted(value.slices, ids, side="right") - starts
    cells = expand_runs(starts, lengths)
    entry = integers(1, value.actual[cells]) + integers(2, value.predicted[cells])
    counts = (value.weights,) if isinstance(value, ClassConfusion) else (value.fn, value.tn, value.fp, value.tp)
    for field, weights in enumerate(counts, start=3):
        entry += doubles(field, weights[cells])

    count = len(value.thresholds)
    matrix_of_cell = np.repeat(np.arange(len(ids)), lengths) * count + value.threshold_indices[cells]
    matrices, firsts = np.unique(matrix_of_cell, return_index=True)
    positions, thresholds = np.divmod(matrices, count)
    entries = joined_runs(entry.inside(2).to_column(len(cells)), np.append(firsts, len(cells)))
    messages = nested_each(1, joined(doubles(1, value.thresholds[thresholds]).to_column(len(matrices)), entries))
    return joined_runs(messages, np.searchsorted(positions, np.arange(len(ids) + 1)))
