"""Reads the verdict of a folder that TFMA wrote. It records only the checks that failed."""

import math
from collections.abc import Iterator
from dataclasses import replace

from ..config.config_pb2 import HIGHER_IS_BETTER
from ..gate.cross_slices import CrossSpec
from ..gate.verdict import NO_THRESHOLDS
from ..slicing.specs import SliceSpec
from . import layout
from .metric_table import key_columns
from .tfma_keys import key_of
from .tfma_reading import Row, read_messages, with_slice_columns
from .validation_result_pb2 import ValidationFailure, ValidationResult


def read_tfma_verdict(folder: str) -> Row:
    """Has the `blessed`, `reason` and `checks` of a verdict.json."""
    result = next(read_messages(folder, layout.VALIDATIONS, ValidationResult), None)
    if result is None:
        return {"blessed": False, "reason": "the folder holds no validation result", "checks": []}
    checks = [
        {**where, **_failure(failure)}
        for entry, where in with_slice_columns(result.metric_validations_per_slice)
        for failure in entry.failures
    ]
    checks += ({"slice": spec, "outcome": "failed", "cause": "missing_slice"} for spec in _missing(result))
    if result.validation_ok:
        reason = "TFMA found no failed check."
    else:
        reason = (
            NO_THRESHOLDS if result.missing_thresholds else f"TFMA refused the model; failed checks: {len(checks)}."
        )
    return {"blessed": result.validation_ok, "reason": reason, "checks": checks}


def _missing(result: ValidationResult) -> Iterator[str]:
    yield from (spec.slice_keys_sql or str(SliceSpec.of(spec)) for spec in result.missing_slices)
    yield from (str(CrossSpec.of(spec)) for spec in result.missing_cross_slices)


def _failure(failure: ValidationFailure) -> Row:
    key, threshold = key_of(failure.metric_key), failure.metric_threshold
    value = failure.metric_value.double_value.value if failure.HasField("metric_value") else math.nan
    row: Row = {"outcome": "failed", "cause": "undefined" if math.isnan(value) else "broken", "value": value}
    if failure.message:
        row["reason"] = failure.message
    if not threshold.HasField("change_threshold"):
        bounds = {
            field.name: bound.value for field, bound in threshold.value_threshold.ListFields() if field.message_type
        }
        return {**row, **key_columns(key), "quantity": "value", **bounds}
    # TFMA records the absolute change, and not which bound it broke. A relative bound is not in that unit.
    change = threshold.change_threshold
    side = "lower_bound" if change.direction == HIGHER_IS_BETTER else "upper_bound"
    row |= {**key_columns(replace(key, is_diff=False)), "quantity": "absolute_change"}
    if change.HasField("absolute"):
        row[side] = change.absolute.value
    if change.HasField("relative"):
        row.setdefault("reason", f"The relative change has the {side.replace('_', ' ')} {change.relative.value:g}.")
    return row
