"""The data behind the page's table and charts, within a budget of bytes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ...arrays import Array
from ...gate.checks import RuleChecks
from ...gate.verdict import Verdict
from ...metrics.keys import MetricKey
from ...metrics.slice_table import SliceTable
from ...slicing.keys import Slice, SliceValue, decode_key
from ..slice_names import slice_names
from .curves import CURVE_BYTES, SliceCurves
from .encoding import BYTES_PER_NUMBER, Json, decimals_for, pack, shown, to_json
from .selection import rank_slices

TABLE_BYTES = 3_500_000
MOST_METRICS = 200
_BYTES_PER_SLICE = 16  # its row count, its group and the commas
_OF_THE_DATA = "example_count", "mean_label", "mean_prediction"  # these say little of how good a model is
_BUCKET_NAME = re.compile(rb"\[(-inf|-?\d+(\.\d+)?(e[+-]\d+)?), \S+\)")


def metric_of(key: MetricKey) -> MetricKey:
    """What a metric of every model, and each one's difference from the baseline, have in common."""
    return replace(key, model_name="", is_diff=False)


def metric_label(key: MetricKey) -> str:
    """Without the prefix of the fairness indicators, which would be most of their names."""
    return shown(str(key).removeprefix("fairness_indicators_metrics/"))


def _decimals(table: SliceTable) -> dict[MetricKey, int]:
    """The decimal places of each metric, judging by the values of all the models."""
    values: dict[MetricKey, list[Array]] = {}
    for key, scalar in table.scalars.items():
        values.setdefault(metric_of(key), [np.zeros(0)]).extend([] if key.is_diff else [scalar.value[~table.hidden]])
    return {key: decimals_for(np.concatenate(own)) for key, own in values.items()}


def rank_metrics(table: SliceTable, verdict: Verdict) -> dict[MetricKey, int]:
    """Each with its decimal places: those that failed, those with a threshold, then the others, with totals last."""
    gated = {metric_of(group.rule.key) for group in verdict.checks.by_rule}
    failed = {metric_of(group.rule.key) for group in verdict.checks.by_rule if len(group.having("failed"))}
    metrics = _decimals(table)
    if len(metrics) > 1 and MetricKey("example_count") not in gated:
        metrics.pop(MetricKey("example_count"), None)  # the table has a column of row counts anyway
    ranked = sorted(metrics, key=lambda key: (key not in failed, key not in gated, key.name.endswith(_OF_THE_DATA)))
    return {key: metrics[key] for key in ranked}


def slice_data(
    table: SliceTable, curves: Sequence[SliceCurves], verdict: Verdict, metrics: Mapping[MetricKey, int]
) -> Json:
    """Slices are listed most notable first, so that any user of the data can keep a prefix."""
    position_of = {key: position for position, key in enumerate(table.keys)}
    rules = [(group, _positions(group, position_of)) for group in verdict.checks.by_rule if group.slice_keys]
    failing = [positions[group.worst_first("failed")] for group, positions in rules]
    failing = [positions[positions >= 0] for positions in failing]
    failed = np.zeros(len(table), bool)
    for positions in failing:
        failed[positions] = True

    columns: dict[MetricKey, Json] = {
        key: {"name": metric_label(key), "decimals": metrics[key], "series": []} for key in list(metrics)[:MOST_METRICS]
    }
    series = _series(table, set(columns), rules)
    kept, names = _fit(table, rank_slices(table, failing), sum(map(len, series.values())))
    keys = [table.keys[position] for position in kept.tolist()]
    parts = [decode_key(key) for key in keys]
    features = [tuple(feature for feature, _ in own) for own in parts]
    groups = {own: index for index, own in enumerate(sorted(set(features), key=lambda own: (len(own), own)))}
    natural = sorted(range(len(keys)), key=lambda i: (groups[features[i]], _natural_order(parts[i])))

    for key, arrays in series.items():
        packed = {name: pack(array[kept]) for name, array in arrays.items()}
        columns[metric_of(key)]["series"].append({"model": key.model_name, "isDiff": key.is_diff, **packed})
    return {
        "total": len(table),
        "totalFailed": int(failed.sum()),
        "totalMetrics": len(metrics),
        "names": names,
        "rows": np.where(table.hidden, -1, table.rows)[kept].tolist(),  # -1: under min_slice_size
        "failed": np.flatnonzero(failed[kept]).tolist(),
        "groups": [shown(" \N{MULTIPLICATION SIGN} ".join(own)) or "Overall" for own in groups],
        "group": [groups[own] for own in features],
        "natural": natural,
        "metrics": list(columns.values()),
        "curves": _curves(keys, curves),
    }


def _positions(group: RuleChecks, position_of: dict[bytes, int]) -> Array:
    """Where each check's slice is in the table; -1 for a slice that the data lacks."""
    return np.array([position_of.get(key, -1) for key in group.slice_keys or ()], np.intp)


def _series(
    table: SliceTable, metrics: set[MetricKey], rules: list[tuple[RuleChecks, Array]]
) -> dict[MetricKey, dict[str, Array]]:
    """For each key, its value on every slice and, where it has them, its interval, bounds and failures."""
    series: dict[MetricKey, dict[str, Array]] = {}
    for key, scalar in table.scalars.items():
        if metric_of(key) in metrics:
            arrays = {"value": scalar.value}
            if scalar.interval is not None:
                arrays |= {"lower": scalar.interval.lower, "upper": scalar.interval.upper}
            series[key] = {name: np.where(table.hidden, np.nan, array) for name, array in arrays.items()}

    for group, positions in rules:
        rule = group.rule
        arrays = series.get(replace(rule.key, is_diff=rule.quantity != "value"), {})
        if not arrays or group.is_cross_slice:
            continue
        if len(failures := positions[group.having("failed")]):
            arrays.setdefault("failed", np.zeros(len(table)))[failures[failures >= 0]] = 1
        for name, bound, tighter in ("floor", rule.lower, np.fmax), ("ceiling", rule.upper, np.fmin):
            if np.isfinite(bound) and rule.quantity != "relative_change":
                tighter.at(arrays.setdefault(name, np.full(len(table), np.nan)), positions[positions >= 0], bound)
    return series


def _fit(table: SliceTable, ranked: Array, numbers_per_slice: int) -> tuple[Array, list[str]]:
    """As many of the ranked slices as the budget holds, and their names."""
    fixed = _BYTES_PER_SLICE + numbers_per_slice * BYTES_PER_NUMBER
    names: list[str] = []
    size = 0.0
    for start in range(0, len(ranked), 1000):
        for name in map(shown, slice_names(table.keys[i] for i in ranked[start : start + 1000].tolist())[0]):
            size += fixed + len(to_json(name))
            if size > TABLE_BYTES:
                return ranked[: len(names)], names
            names.append(name)
    return ranked, names


def _natural_order(parts: Slice) -> list[tuple[bool, SliceValue]]:
    """Numbers by size, then text. A bucket counts as its lower end."""
    values = (
        float(bucket[1]) if isinstance(value, bytes) and (bucket := _BUCKET_NAME.fullmatch(value)) else value
        for _, value in parts
    )
    return [(isinstance(value, bytes), value) for value in values]


def _curves(keys: list[bytes], blocks: Sequence[SliceCurves]) -> dict[str, list[Json]]:
    available = {key: views for block in blocks for key, views in block.views.items()}
    kept, size = {}, 0
    for index, key in enumerate(keys):
        if key in available:
            size += len(to_json(available[key]))
            if size > CURVE_BYTES:
                break
            kept[str(index)] = available[key]
    return kept
