"""The verdict and the config, as TFMA's validations.tfrecord and eval_config.json hold them."""

from dataclasses import replace
from importlib.metadata import version
from typing import TypeVar

import numpy as np
import pyarrow as pa
from google.protobuf import json_format
from google.protobuf.message import Message

from ..arrays import distinct_pairs
from ..arrow_buffers import coded, content_of, joined, joined_runs, patched, take, text_column
from ..config.config_pb2 import CrossSlicingSpec, EvalConfig, EvalRun, MetricThreshold, SlicingSpec
from ..gate.checks import MAX_SENTENCES, Cause, RuleChecks
from ..gate.verdict import Verdict
from ..slicing.keys import OVERALL
from .facts import RunFacts
from .tfma_keys import key_fields, metric_key_message
from .validation_result_pb2 import ValidationFailure, ValidationResult
from .wire import doubles, nested, nested_each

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


def validation_result(verdict: Verdict) -> bytes:
    """A serialized ValidationResult. Bare numbers in this module are validation_result.proto's fields."""
    result = ValidationResult(
        validation_ok=verdict.blessed,
        missing_thresholds=not verdict.has_thresholds,
        rubber_stamp=verdict.checks.count_cause(Cause.NO_BASELINE) > 0,
    )
    failures = []
    matched: dict[tuple[bool, bytes], int] = {}
    missing: dict[tuple[bool, bytes], None] = {}
    for group in verdict.checks.by_rule:
        scope = group.is_cross_slice, group.spec
        if group.causes[0] == Cause.MISSING_SLICE:
            missing[scope] = None
        elif group.causes[0] != Cause.NO_BASELINE:
            matched[scope] = max(matched.get(scope, 0), len(group.causes))
            failures.append(_failures(group))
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
        result.metric_validations_per_slice.add(slice_key={}, failures=[{"message": _valid_text(verdict.reason)}])
    return result.SerializeToString() + (_by_slice(failures) if failures else b"")


def _failures(group: RuleChecks) -> tuple[pa.Array, pa.Array]:
    """For each failed check, two fields of a MetricsValidationForSlice: the slice's key and the failure."""
    rule, failed = group.rule, group.having("failed")
    key = metric_key_message(replace(rule.key, is_diff=rule.key.is_diff or rule.quantity != "value"))
    shared = ValidationFailure(metric_key=key, metric_threshold=_for_tfma(MetricThreshold, rule.threshold))
    causes = group.causes[failed]
    values = doubles(1, (group.values if group.changes is None else group.changes)[failed]).inside(3, 1)
    shown = patched(values.to_column(len(failed)), np.flatnonzero(causes == Cause.NAMED_BUT_HIDDEN), lambda _: b"")

    # A broken bound on a slice speaks for itself. TFMA has no other way than a message to tell of the rest.
    messages = take(
        text_column([b"" if cause == Cause.BROKEN else nested(4, cause.name.lower().encode()) for cause in Cause]),
        causes - min(Cause),
    )
    if len(wordy := np.flatnonzero((causes != Cause.BROKEN) | (group.slice_keys is None))[:MAX_SENTENCES]):
        messages = patched(messages, wordy, lambda i: nested(4, _valid_text(group.check(failed[i]).sentence).encode()))
    slices = key_fields(group.slice_keys or [OVERALL], group.baseline_slice_keys, 2, 4)
    return take(slices, failed), nested_each(3, joined(shared.SerializeToString(), shown, messages))


def _by_slice(groups: list[tuple[pa.Array, pa.Array]]) -> bytes:
    keys, failures = (pa.concat_arrays(columns) for columns in zip(*groups, strict=True))
    (key_ids, keys), (failure_ids, failures) = coded(keys), coded(failures)
    # Distinct pairs, as a threshold's absolute and relative parts are one failure.
    key_ids, failure_ids = distinct_pairs(key_ids, failure_ids, len(failures))
    listed = joined_runs(take(failures, failure_ids), np.searchsorted(key_ids, np.arange(len(keys) + 1)))
    return content_of(nested_each(2, joined(keys, listed)))[0].tobytes()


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
