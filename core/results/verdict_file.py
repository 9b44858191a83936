"""verdict.json. It lists every check, one a line, so it is streamed rather than built as a document."""

import json
import math
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from ..gate.checks import OUTCOMES, Cause, RuleChecks, outcome_of
from ..gate.comparisons import Comparisons
from ..gate.verdict import Verdict
from ..slicing.keys import slice_text
from .facts import RunFacts
from .metric_table import key_columns
from .slice_names import json_number, slice_names

_Names = dict[bytes, tuple[str, str]]  # a slice's text and its values, both as JSON


def verdict_json(verdict: Verdict, comparisons: Comparisons, facts: RunFacts) -> Iterator[str]:
    summary = {
        "blessed": verdict.blessed,
        "reason": verdict.reason,
        "has_thresholds": verdict.has_thresholds,
        "outcomes": {outcome: verdict.checks.count(outcome) for outcome in OUTCOMES},
        **asdict(facts),
        "disparities": _disparities(comparisons),
    }
    yield json.dumps(summary, indent=2, allow_nan=False).removesuffix("\n}") + ',\n  "checks": ['

    groups = verdict.checks.by_rule
    keys = list({key for group in groups for key in (*(group.slice_keys or ()), *(group.baseline_slice_keys or ()))})
    names = {key: (json.dumps(text), values) for key, text, values in zip(keys, *slice_names(keys), strict=True)}
    separator = "\n    "
    for group in groups:
        yield separator + ",\n    ".join(_checks(group, names))
        separator = ",\n    "
    yield "\n  ]\n}\n"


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


def _checks(group: RuleChecks, names: _Names) -> Iterator[str]:
    rule = group.rule
    # Parts of the key that say nothing are left out, as there may be a million lines.
    fields: dict[str, Any] = {name: cell for name, cell in key_columns(rule.key).items() if cell not in (None, "")}
    fields |= {"quantity": rule.quantity, "lower_bound": _finite(rule.lower), "upper_bound": _finite(rule.upper)}
    if rule.measure:
        fields["measure"] = rule.measure
    if rule.confidence:
        fields |= {"confidence": rule.confidence, "require_proof": rule.require_proof}
    shared = json.dumps({**fields, "place": rule.place})[1:-1]
    outcomes = {cause: f'"outcome": "{outcome_of(cause)}", "cause": "{cause.name.lower()}"' for cause in Cause}

    for position, (value, cause) in enumerate(zip(group.values.tolist(), group.causes.tolist(), strict=True)):
        text, values = (
            (json.dumps(group.scope), "null") if group.slice_keys is None else names[group.slice_keys[position]]
        )
        line = (
            f'{{{outcomes[cause]}, "slice": {text}, "slice_values": {values}, "value": {json_number(value)}, {shared}'
        )
        if group.baseline_slice_keys is not None:
            text, values = names[group.baseline_slice_keys[position]]
            line += f', "baseline_slice": {text}, "baseline_slice_values": {values}'
        if rule.confidence:
            lower, upper = (json_number(float(ends[position])) for ends in (group.interval_lower, group.interval_upper))
            line += f', "interval_lower": {lower}, "interval_upper": {upper}'
        if cause != Cause.HOLDS:
            line += f', "reason": {json.dumps(group.check(position).sentence)}'
        yield line + "}"


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
