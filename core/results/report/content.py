"""Everything that a report says of one evaluation, as plain JSON from which the page and the summary are made."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ...gate.checks import OUTCOMES
from ...gate.comparisons import Comparisons
from ...gate.verdict import Verdict
from ...metrics.keys import MetricKey
from ...metrics.slice_table import SliceTable
from ...slicing.keys import OVERALL, slice_text
from ..facts import RunFacts
from .curves import SliceCurves
from .encoding import Json, decimals_for, number, shown
from .slices import metric_label, metric_of, rank_metrics, slice_data

FORMAT = 1
MOST_LISTED = 100  # in each of the page's fixed lists
_HEADLINE_METRICS = 6
_SENTENCE = 600  # characters


def evaluation_content(
    table: SliceTable,
    curves: Sequence[SliceCurves],
    verdict: Verdict,
    comparisons: Comparisons,
    facts: RunFacts,
    discovered: Sequence[Json] | None,
    class_names: Sequence[str],
) -> Json:
    metrics = rank_metrics(table, verdict)
    baseline = next((name for name, model in facts.models.items() if model.is_baseline), None)
    models = dict.fromkeys([*facts.models, *(key.model_name for key in table.scalars)])
    with_values = {key.model_name for key in table.scalars}
    candidates = sorted((name for name in models if name != baseline), key=lambda name: name not in with_values) or [""]
    slices = slice_data(table, curves, verdict, metrics)
    drawn = {id_ for views in slices["curves"].values() for view in views for id_ in view.get("classes", ())}
    return {
        "format": FORMAT,
        "verdict": _verdict(verdict),
        "headline": _headline(table, metrics, candidates[0], baseline),
        "discovered": None if discovered is None else [_discovery(found) for found in discovered[:MOST_LISTED]],
        "comparisons": _comparisons(comparisons, baseline, metrics),
        "facts": _facts(facts),
        "slices": {
            **slices,
            "candidates": candidates,
            "baseline": baseline,
            "classNames": {str(i): shown(name, 40) for i, name in enumerate(class_names) if i in drawn},
        },
    }


def _verdict(verdict: Verdict) -> Json:
    checks = verdict.checks
    listed = {
        outcome: [
            {"slice": shown(check.slice), "sentence": shown(check.sentence, _SENTENCE)}
            for check in checks.listed(MOST_LISTED, outcome)
        ]
        for outcome in OUTCOMES
    }
    # The reason quotes the worst failure, which the report lists just below it.
    reason = verdict.reason.removesuffix("".join(verdict.failures(1))).strip() or verdict.reason
    if not verdict.has_thresholds:
        reason = "The config sets no thresholds, so the model was measured but not judged."
    rules = sorted(checks.by_rule, key=lambda group: not len(group.having("failed")))
    quantities = {"value": "", "absolute_change": "change ", "relative_change": "relative change "}
    return {
        "status": "blessed" if verdict.blessed else "refused" if verdict.has_thresholds else "ungated",
        "reason": shown(reason, 2000),
        "counts": {outcome: checks.count(outcome) for outcome in OUTCOMES},
        "listed": listed,
        "totalRules": len(rules),
        "rules": [
            {
                "metric": shown(group.rule.metric),
                "bound": quantities[group.rule.quantity] + group.rule.bound,
                "confidence": group.rule.confidence,
                "needsProof": group.rule.require_proof,
                "scope": shown(group.scope),
                "counts": {outcome: len(group.having(outcome)) for outcome in OUTCOMES},
            }
            for group in rules[:MOST_LISTED]
        ],
    }


def _headline(table: SliceTable, metrics: Mapping[MetricKey, int], candidate: str, baseline: str | None) -> list[Json]:
    """The first few metrics on all the data."""
    if OVERALL not in table.keys or table.hidden[overall := table.keys.index(OVERALL)]:
        return []

    def cell(metric: MetricKey, model: str | None, is_diff: bool = False) -> Json | None:
        if model is None:
            return None
        return _cell(table, replace(metric, model_name=model, is_diff=is_diff), overall, metrics[metric])

    return [
        {"name": metric_label(key), **own, "baseline": cell(key, baseline), "change": cell(key, candidate, True)}
        for key in metrics
        if (own := cell(key, candidate))
    ][:_HEADLINE_METRICS]


def _cell(table: SliceTable, key: MetricKey, position: int, decimals: int | None, signed: bool = False) -> Json | None:
    scalar = table.scalars.get(key)
    if scalar is None:
        return None
    signed, interval = signed or key.is_diff, ""
    if scalar.interval is not None and not math.isnan(lower := float(scalar.interval.lower[position])):
        interval = " to ".join(number(end, decimals, signed) for end in (lower, float(scalar.interval.upper[position])))
    return {"value": number(float(scalar.value[position]), decimals, signed), "interval": interval}


def _discovery(found: Json) -> Json:
    p_value, decimals = found["adjusted_p_value"], decimals_for(np.array([found["loss"]]))
    return {
        "slice": shown(", ".join(f"{feature}={value}" for feature, value in found["slice"].items())),
        "kind": found["kind"],
        "size": f"{'' if found.get('size_is_exact', True) else 'at least '}{found['size']:,}",
        "loss": number(found["loss"], decimals),
        "reference": number(found["loss"] - found["effect"], decimals),
        "effect": number(found["effect"], decimals, signed=True),
        "sureEffect": number(found["effect_lower_bound"], decimals, signed=True),
        "p": "< 0.0001" if p_value < 1e-4 else f"{p_value:.4f}",
        "config": found["config"] if len(found["config"]) < 2000 else "# Too long to show; see discovered_slices.json.",
    }


def _comparisons(comparisons: Comparisons, baseline: str | None, decimals: Mapping[MetricKey, int]) -> Json:
    pairs = comparisons.pairs
    keys = [key for key in pairs.scalars if not key.is_diff and key.model_name != baseline]
    keys = [key for key in keys if key.name != "example_count"][:_HEADLINE_METRICS]
    visible = np.flatnonzero(~pairs.hidden)
    several_models = len({key.model_name for key in keys}) > 1
    return {
        "totalDisparities": len(comparisons.disparities),
        "disparities": [
            {
                "metric": shown(f"{each.key} of {each.key.model_name}" if each.key.model_name else str(each.key)),
                "measure": each.measure,
                "spec": shown(each.spec),
                "value": number(each.value),
                "ends": [
                    {"value": number(value), "slice": "" if key is None else shown(slice_text(key))}
                    for value, key in ((each.lowest, each.lowest_slice), (each.highest, each.highest_slice))
                ],
            }
            for each in comparisons.disparities[:MOST_LISTED]
        ],
        "totalPairs": len(visible),
        "metrics": [shown(str(metric_of(key)) + f" of {key.model_name}" * several_models) for key in keys],
        "pairs": [
            {
                "baseline": shown(slice_text(comparisons.baseline_keys[position])),
                "slice": shown(slice_text(pairs.keys[position])),
                "cells": [_cell(pairs, key, position, decimals.get(metric_of(key)), signed=True) for key in keys],
            }
            for position in visible[:MOST_LISTED].tolist()
        ],
    }


def _facts(facts: RunFacts) -> Json:
    return {
        "data": shown(facts.data, 1000),
        "rows": facts.rows,
        "rowsSetAside": facts.rows_set_aside,
        "rowsWithoutFeature": [[shown(name), int(rows)] for name, rows in facts.rows_without_feature.items() if rows],
        "models": [
            {
                "name": shown(name),
                "location": shown(model.location, 1000),
                "hash": model.hash,
                "isBaseline": model.is_baseline,
                "repairs": [shown(repair, _SENTENCE) for repair in model.repairs],
            }
            for name, model in facts.models.items()
        ],
        "notes": [shown(note, 2000) for note in facts.notes],
    }
