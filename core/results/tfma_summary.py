"""The verdict and the config, as TFMA's validations.tfrecord and eval_config.json hold them."""

import math
from dataclasses import replace
from importlib.metadata import version
from typing import TypeVar

from google.protobuf import json_format
from google.protobuf.message import Message

from ..config.config_pb2 import CrossSlicingSpec, EvalConfig, EvalRun, MetricThreshold, SlicingSpec
from ..gate.checks import Cause, RuleChecks
from ..gate.verdict import Verdict
from ..slicing.keys import OVERALL
from .facts import RunFacts
from .tfma_keys import cross_slice_key, metric_key_message
from .validation_result_pb2 import MetricsValidationForSlice, ValidationFailure, ValidationResult

_FIRST_OWN_FIELD = 100
_M = TypeVar("_M", bound=Message)


def eval_run_json(config: EvalConfig, facts: RunFacts) -> str:
    run = EvalRun(
        eval_config=_for_tfma(EvalConfig, config.SerializeToString()),
        version=f"graphgate {version('graphgate')}",
        data_location=_valid_text(facts.data),
        file_format="tfrecords",
        model_locations={name: _valid_text(model.location) or "<unknown>" for name, model in facts.models.items()},
    )
    return json_format.MessageToJson(run) + "\n"


def validation_result(verdict: Verdict) -> ValidationResult:
    result = ValidationResult(
        validation_ok=verdict.blessed,
        missing_thresholds=not verdict.has_thresholds,
        rubber_stamp=verdict.checks.count_cause(Cause.NO_BASELINE) > 0,
    )
    failures = _Failures(result)
    matched: dict[tuple[bool, bytes], int] = {}
    missing: dict[tuple[bool, bytes], None] = {}
    for group in verdict.checks.by_rule:
        scope = group.is_cross_slice, group.spec
        if group.causes[0] == Cause.MISSING_SLICE:
            missing[scope] = None
        elif group.causes[0] != Cause.NO_BASELINE:
            matched[scope] = max(matched.get(scope, 0), len(group.causes))
            failures.add(group)
    for is_cross_slice, spec in missing:
        if is_cross_slice:
            result.missing_cross_slices.append(_for_tfma(CrossSlicingSpec, spec))
        else:
            result.missing_slices.append(_for_tfma(SlicingSpec, spec))
    for (is_cross_slice, spec), count in matched.items():
        details = result.validation_details.slicing_details.add(num_matching_slices=count)
        if is_cross_slice:
            details.cross_slicing_spec.CopyFrom(_for_tfma(CrossSlicingSpec, spec))
        else:
            details.slicing_spec.CopyFrom(_for_tfma(SlicingSpec, spec))
    if verdict.has_thresholds and not verdict.blessed and not verdict.checks.count("failed"):
        failures.of_slice(OVERALL, None).failures.add(message=_valid_text(verdict.reason))
    return result


class _Failures:
    """Groups failed checks by slice, as the message wants them."""

    def __init__(self, result: ValidationResult) -> None:
        self._result = result
        self._slices: dict[tuple[bytes, bytes | None], MetricsValidationForSlice] = {}

    def of_slice(self, key: bytes, baseline_key: bytes | None) -> MetricsValidationForSlice:
        if (entry := self._slices.get((key, baseline_key))) is None:
            entry = self._slices[key, baseline_key] = self._result.metric_validations_per_slice.add()
            if baseline_key is None:
                entry.slice_key.SetInParent()
                entry.slice_key.MergeFromString(key)
            else:
                entry.cross_slice_key.MergeFromString(cross_slice_key(baseline_key, key))
        return entry

    def add(self, group: RuleChecks) -> None:
        rule = group.rule
        key = metric_key_message(replace(rule.key, is_diff=rule.key.is_diff or rule.quantity != "value"))
        threshold = _for_tfma(MetricThreshold, rule.threshold)
        values = group.values if group.changes is None else group.changes
        for position in group.having("failed").tolist():
            failure = ValidationFailure(metric_key=key, metric_threshold=threshold)
            if group.causes[position] != Cause.NAMED_BUT_HIDDEN:
                failure.metric_value.double_value.value = values[position]
            # A broken bound on a slice speaks for itself. TFMA has no other way to tell of the rest.
            if group.slice_keys is None or group.causes[position] != Cause.BROKEN or math.isnan(values[position]):
                failure.message = group.check(position).sentence
            listed = self.of_slice(
                OVERALL if group.slice_keys is None else group.slice_keys[position],
                None if group.baseline_slice_keys is None else group.baseline_slice_keys[position],
            ).failures
            if failure not in listed:  # a threshold's absolute and relative parts are one failure
                listed.append(failure)


def _for_tfma(kind: type[_M], serialized: bytes) -> _M:
    message = kind.FromString(serialized)
    _clear_own_fields(message)
    return message


def _clear_own_fields(message: Message) -> None:
    if isinstance(message, SlicingSpec):  # without its ranges, a spec would read as a different one
        message.feature_keys.extend(sorted(message.feature_ranges))
    for field, value in message.ListFields():
        if field.number >= _FIRST_OWN_FIELD:
            message.ClearField(field.name)
        elif field.message_type is not None:
            is_map = field.message_type.GetOptions().map_entry
            for child in value.values() if is_map else [value] if isinstance(value, Message) else value:
                if isinstance(child, Message):
                    _clear_own_fields(child)


def _valid_text(text: str) -> str:
    """A file's name need not be UTF-8, but a protobuf string must."""
    return text.encode(errors="backslashreplace").decode()
