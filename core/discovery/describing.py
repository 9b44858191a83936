"""A finding as users see it, with the slicing spec that reproduces it."""

import math
from collections.abc import Mapping
from typing import Any

from google.protobuf import text_format

from ..config.config_pb2 import EvalConfig
from ..slicing.keys import SliceValue, value_text
from ..slicing.specs import Facet
from .conditions import Condition
from .levels import Feature
from .pruning import Finding


def describe(finding: Finding, features: Mapping[str, Feature]) -> dict[str, Any]:
    config = EvalConfig()
    spec = config.slicing_specs.add()
    values: dict[str, str | int | float] = {}
    for condition in finding.conditions:
        name, boundaries = condition.feature, features[condition.feature].boundaries
        if boundaries is None and condition.first == condition.last:
            values[name] = _plain(condition.first)
            spec.feature_values[name] = str(values[name])
        else:
            low, high = _ends(condition, boundaries)
            edges = tuple(filter(math.isfinite, (low, high)))
            spec.feature_ranges[name].boundaries.extend(edges)
            values[name] = Facet(name, boundaries=edges).bucket_names[math.isfinite(low)].decode()
    return {
        "slice": values,
        "kind": finding.kind,
        "size": round(float(finding.moments.rows)),
        "size_is_exact": finding.exact,
        "loss": finding.loss,
        "effect": finding.effect,
        "effect_lower_bound": finding.sure_effect,
        "adjusted_p_value": finding.adjusted_p_value,
        "config": text_format.MessageToString(config, as_utf8=True, use_short_repeated_primitives=True),
    }


def _ends(condition: Condition, boundaries: tuple[float, ...] | None) -> tuple[float, float]:
    """The range that a condition stands for, left open on a side where the data has nothing more."""
    if boundaries is None:
        low, high = (float(_plain(end)) for end in (condition.first, condition.above or 0))
    else:
        edges = (-math.inf, *boundaries, math.inf)
        low, high = edges[int(condition.first)], edges[int(condition.last) + 1]
    if condition.below is None and condition.above is None:
        return low, high  # the only bucket with any rows; a spec needs a boundary
    return -math.inf if condition.below is None else low, math.inf if condition.above is None else high


def _plain(value: SliceValue) -> str | int | float:
    """A value as JSON can hold it."""
    if isinstance(value, int):
        return int(value)  # slices spell booleans as 0 and 1
    text = value_text(value)
    return float(text) if isinstance(value, float) and math.isfinite(value) else text
