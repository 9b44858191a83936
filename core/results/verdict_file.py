"""verdict.json. It lists every check, one a line, so it is streamed rather than built as a document."""

import json
import math
from collections.abc import Iterator
from dataclasses import asdict
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from ..arrays import Array
from ..arrow_buffers import coded, content_of, joined, patched, take, text_column
from ..gate.checks import OUTCOMES, Cause, RuleChecks, outcome_of
from ..gate.comparisons import Comparisons
from ..gate.rules import Rule
from ..gate.verdict import Verdict
from ..slicing.keys import slice_text
from .facts import RunFacts
from .json_text import json_numbers, json_strings
from .metric_table import key_columns
from .slice_names import name_columns

_LINES_AT_ONCE = 20_000
_WORST_SLICES = 5
_START_OF_CHECKS = b',\n  "checks": ['  # no JSON string can hold a line break


def verdict_json(verdict: Verdict, comparisons: Comparisons, facts: RunFacts) -> Iterator[bytes]:
    summary = {
        "blessed": verdict.blessed,
        "reason": verdict.reason,
        "has_thresholds": verdict.has_thresholds,
        "outcomes": {outcome: verdict.checks.count(outcome) for outcome in OUTCOMES},
        **asdict(facts),
        "thresholds": list(map(_threshold, verdict.checks.by_rule)),
        "disparities": _disparities(comparisons),
    }
    yield json.dumps(summary, indent=2, allow_nan=False).removesuffix("\n}").encode() + _START_OF_CHECKS

    groups = verdict.checks.by_rule
    key_lists = [keys or [] for group in groups for keys in (group.slice_keys, group.baseline_slice_keys)]
    codes, keys = coded(text_column(list(chain.from_iterable(key_lists))))
    ids = np.split(codes, np.cumsum([len(each) for each in key_lists], dtype=int))
    texts, objects = name_columns(keys.to_pylist())
    names = json_strings(texts), objects
    is_first = True
    for index, group in enumerate(groups):
        for lines in _lines(group, names, *ids[2 * index : 2 * index + 2]):
            yield content_of(lines)[0][int(is_first) :].tobytes()
            is_first = False
    yield b"\n  ]\n}\n"


def summary_of(content: bytes) -> dict[str, Any]:
    """All of a verdict.json but its `checks`, which may be millions."""
    summary: dict[str, Any] = json.loads(content[: content.index(_START_OF_CHECKS)] + b"}")
    return summary


def _threshold(group: RuleChecks) -> dict[str, Any]:
    outcomes = {}
    for outcome in OUTCOMES:
        if len(positions := group.worst_first(outcome)):
            values = group.values[positions]
            outcomes[outcome] = {
                "count": len(positions),
                "lowest": _finite(np.fmin.reduce(values)),
                "highest": _finite(np.fmax.reduce(values)),
                "worst": [
                    {"slice": check.slice, "value": _finite(check.value)}
                    for check in map(group.check, positions[:_WORST_SLICES].tolist())
                ],
            }
    return {**_rule_members(group.rule), "scope": group.scope, "outcomes": outcomes}


def _disparities(comparisons: Comparisons) -> list[dict[str, Any]]:
    return [
        {
            **key_columns(each.key),
            "measure": each.measure,
            "slicing_spec": each.spec,
            "value": _finite(each.value),
            "lowest": _finite(each.lowest),
            "lowest_slice": None if each.lowest_slice is None else slice_text(each.lowest_slice),
            "highest": _finite(each.highest),
            "highest_slice": None if each.highest_slice is None else slice_text(each.highest_slice),
            "slices": each.slices,
        }
        for each in comparisons.disparities
    ]


def _lines(group: RuleChecks, names: tuple[pa.Array, pa.Array], ids: Array, baseline_ids: Array) -> Iterator[pa.Array]:
    """Each check as a comma and a line. The ids are its slices' places among the names."""
    texts, objects = names
    if group.slice_keys is None:
        texts, objects, ids = text_column([json.dumps(group.scope).encode()]), text_column([b"null"]), np.zeros(1, int)
    starts = text_column(
        [f',\n    {{"outcome": "{outcome_of(cause)}", "cause": "{cause.name.lower()}"'.encode() for cause in Cause]
    )
    sentences = group.sentences()
    reasons = patched(
        text_column([b""] * len(ids)),
        np.fromiter(sentences, int),
        lambda position: f', "reason": {json.dumps(sentences[position])}'.encode(),
    )
    shared = b", " + json.dumps(_rule_members(group.rule))[1:-1].encode()
    for start in range(0, len(ids), _LINES_AT_ONCE):
        rows = slice(start, start + _LINES_AT_ONCE)
        members = {
            "slice": take(texts, ids[rows]),
            "slice_values": take(objects, ids[rows]),
            "value": json_numbers(group.values[rows]),
        }
        if group.baseline_slice_keys is not None:
            members["baseline_slice"] = take(texts, baseline_ids[rows])
            members["baseline_slice_values"] = take(objects, baseline_ids[rows])
        if group.rule.confidence:
            members["interval_lower"] = json_numbers(group.interval_lower[rows])
            members["interval_upper"] = json_numbers(group.interval_upper[rows])
        named = chain.from_iterable((f', "{name}": '.encode(), column) for name, column in members.items())
        yield joined(take(starts, group.causes[rows] - min(Cause)), *named, shared, reasons[rows], b"}")


def _rule_members(rule: Rule) -> dict[str, Any]:
    # Parts of the key that say nothing are left out, as there may be a million lines.
    fields: dict[str, Any] = {name: cell for name, cell in key_columns(rule.key).items() if cell not in (None, "")}
    fields |= {"quantity": rule.quantity, "lower_bound": _finite(rule.lower), "upper_bound": _finite(rule.upper)}
    if rule.measure:
        fields["measure"] = rule.measure
    if rule.confidence:
        fields |= {"confidence": rule.confidence, "require_proof": rule.require_proof}
    return {**fields, "place": rule.place}


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
