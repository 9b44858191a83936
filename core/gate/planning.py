"""Resolves a config's thresholds against the metrics that will be computed."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Protocol

from ..config.config_pb2 import (
    HIGHER_IS_BETTER,
    CrossSlicingSpec,
    EvalConfig,
    MetricThreshold,
    SlicingSpec,
)
from ..errors import InputError
from ..metrics.keys import MetricKey
from ..metrics.requests import requests_of
from ..slicing.specs import SliceSpec
from .checking import check_thresholds, compared_specs
from .cross_slices import CrossSpec
from .declared import Declared, declared_thresholds
from .disparities import disparity_keys, measure_of, rate_metrics
from .gate import Gate, ScopedRule
from .naming import keys_named, without_derived_diffs
from .rules import Quantity, Rule


class Planned(Protocol):
    """A metric that will be computed. A graph's own has no place in the config."""

    @property
    def key(self) -> MetricKey: ...
    @property
    def kind(self) -> str: ...
    @property
    def spec_index(self) -> int | None: ...
    @property
    def metric_index(self) -> int | None: ...


def complete_config(config: EvalConfig) -> None:
    """Adds what the gate needs computed: intervals, the slices that are compared, and the rates behind disparities."""
    if any(_has_confidence(declared.threshold) for declared in declared_thresholds(config)):
        config.options.compute_confidence_intervals.value = True
    for needed in list(compared_specs(config)):
        if not config.slicing_specs:
            config.slicing_specs.add()  # the overall slice, which having no specs stood for
        if SliceSpec.of(needed) not in map(SliceSpec.of, config.slicing_specs):
            config.slicing_specs.append(needed)
    for spec in config.metrics_specs:
        for disparity in spec.disparities:
            spec.metrics.extend([metric for metric in rate_metrics(disparity) if metric not in spec.metrics])


def plan_gate(config: EvalConfig, metrics: Sequence[Planned], baseline: str | None) -> Gate:
    """`baseline` is the name of the baseline model, if there is one."""
    check_thresholds(config)
    scalars = {metric.key for metric in metrics if metric.kind == "scalar"}
    disparities = {
        (index, position): _disparity_keys(config, index, position, metrics)
        for index, spec in enumerate(config.metrics_specs)
        for position in range(len(spec.disparities))
    }
    has_rivals = len({metric.key.model_name for metric in metrics} - {baseline, ""}) > 1
    rules: dict[ScopedRule, ScopedRule] = {}
    for declared in declared_thresholds(config):
        spec = config.metrics_specs[declared.spec_index]
        if declared.disparity_index is None:
            source, measure = None, ""
            keys = _candidates(
                _scalars(_targets(declared, config, metrics, baseline), metrics, declared.place), baseline, declared
            )
            comparable = {key for key in keys if replace(key, is_diff=True) in scalars}
        else:
            source, measure = (
                (declared.spec_index, declared.disparity_index),
                measure_of(spec.disparities[declared.disparity_index]),
            )
            keys = _candidates(disparities[source], baseline, declared)
            comparable = {key for key in keys if replace(key, model_name=baseline or "") in disparities[source]}
        for key in keys:
            for rule in _rules(declared, key, measure, has_rivals):
                _check_rule(rule, baseline is None or key in comparable)
                lacks_baseline = baseline is None and (rule.quantity != "value" or key.is_diff)
                scoped = ScopedRule(rule, *_scope(declared), source, lacks_baseline)
                # The same bound stated twice is one check.
                rules.setdefault(replace(scoped, rule=replace(rule, place="", threshold=b"")), scoped)
    has_confidence = any(scoped.rule.confidence for scoped in rules)
    has_cross_intervals = bool(config.cross_slicing_specs) and config.options.compute_confidence_intervals.value
    return Gate(tuple(rules.values()), baseline, has_confidence or has_cross_intervals)


def _has_confidence(threshold: MetricThreshold) -> bool:
    return bool(threshold.value_threshold.confidence or threshold.change_threshold.confidence)


def _disparity_keys(config: EvalConfig, index: int, position: int, metrics: Sequence[Planned]) -> list[MetricKey]:
    spec, place = config.metrics_specs[index], f"metrics_specs[{index}].disparities[{position}]"
    found = disparity_keys(spec.disparities[position], spec, (metric.key for metric in metrics), place)
    _scalars([part for parts in found.values() for part in parts], metrics, place)
    return list(found)


def _targets(
    declared: Declared, config: EvalConfig, metrics: Sequence[Planned], baseline: str | None
) -> list[MetricKey]:
    spec = config.metrics_specs[declared.spec_index]
    of_spec = [metric for metric in metrics if metric.spec_index == declared.spec_index]
    if declared.name is not None:
        own = [metric.key for metric in of_spec if metric.key.name == declared.name]
        if own:
            return without_derived_diffs(own)
        if baseline is None and declared.name in _comparison_names(config):
            return [MetricKey(declared.name, is_diff=True)]
        return keys_named(declared.name, spec, (metric.key for metric in metrics), declared.place)
    keys = without_derived_diffs(metric.key for metric in of_spec if metric.metric_index == declared.metric_index)
    if not keys and baseline is None and declared.metric_index is not None:
        # Only a metric that sets two models against each other, such as a flip rate, goes unplanned.
        return [MetricKey(spec.metrics[declared.metric_index].class_name, is_diff=True)]
    return keys


def _comparison_names(config: EvalConfig) -> Iterator[str]:
    """The names of the metrics that set two models against each other, which go unplanned on a first run."""
    for _, _, request in requests_of(config):
        if request.definition.compares_models:
            yield from [name for argument, name in request.arguments.items() if argument.endswith("_name")] or [
                request.name
            ]


def _scalars(keys: list[MetricKey], metrics: Sequence[Planned], place: str) -> list[MetricKey]:
    """Those of the keys that are single numbers, of which there must be some."""
    others = {metric.key for metric in metrics if metric.kind != "scalar"}
    scalars = [key for key in keys if key not in others]
    if keys and not scalars:
        raise InputError(
            f'"{keys[0].name}" is not a single number, so it cannot be bounded or compared; if it has several '
            f"thresholds, list it once for each, under names of their own ({place})"
        )
    return scalars


def _candidates(keys: list[MetricKey], baseline: str | None, declared: Declared) -> list[MetricKey]:
    if candidates := [key for key in keys if key.model_name != baseline]:
        return candidates
    raise InputError(
        f"this threshold's metric is computed for no candidate, and the baseline is never checked; add the candidate "
        f"to the spec's model_names ({declared.place})"
    )


def _rules(declared: Declared, key: MetricKey, measure: str, has_rivals: bool) -> Iterator[Rule]:
    value, change = declared.threshold.value_threshold, declared.threshold.change_threshold
    base = Rule(
        key, "value", place=declared.place, measure=measure, among_candidates=has_rivals and bool(key.model_name)
    )
    if declared.threshold.HasField("value_threshold"):
        yield replace(
            base,
            lower=value.lower_bound.value if value.HasField("lower_bound") else -math.inf,
            upper=value.upper_bound.value if value.HasField("upper_bound") else math.inf,
            confidence=value.confidence,
            require_proof=value.require_proof,
            threshold=MetricThreshold(value_threshold=value).SerializeToString(),
        )
    bounds: dict[Quantity, float | None] = {
        "absolute_change": change.absolute.value if change.HasField("absolute") else None,
        "relative_change": change.relative.value if change.HasField("relative") else None,
    }
    for quantity, bound in bounds.items():
        if bound is not None:
            yield replace(
                base,
                quantity=quantity,
                lower=bound if change.direction == HIGHER_IS_BETTER else -math.inf,
                upper=math.inf if change.direction == HIGHER_IS_BETTER else bound,
                confidence=change.confidence,
                require_proof=change.require_proof,
                threshold=MetricThreshold(change_threshold=change).SerializeToString(),
            )


def _check_rule(rule: Rule, is_comparable: bool) -> None:
    name = rule.key.name
    if rule.key.is_diff and rule.quantity == "relative_change":
        raise InputError(f'"{name}" compares the two models, so it has no relative change; use absolute ({rule.place})')
    if rule.quantity != "value" and not rule.key.is_diff and not is_comparable:
        raise InputError(
            f'"{name}" has a change threshold but is not computed alike for the baseline; add the baseline to the '
            f"spec's model_names, and give both models the same weights and outputs ({rule.place})"
        )
    if rule.confidence and rule.key.example_weighted is None:
        raise InputError(
            f'"{name}" is computed inside the graph and has no interval; remove confidence, or list the metric under '
            f"metrics ({rule.place})"
        )


def _scope(declared: Declared) -> tuple[SliceSpec | CrossSpec | None, bytes]:
    if isinstance(declared.scope, SlicingSpec):
        return SliceSpec.of(declared.scope), declared.scope.SerializeToString(deterministic=True)
    if isinstance(declared.scope, CrossSlicingSpec):
        return CrossSpec.of(declared.scope), declared.scope.SerializeToString(deterministic=True)
    return None, b""
