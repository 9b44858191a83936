"""The mistakes in thresholds that show in the config alone."""

import math
from collections.abc import Iterator
from contextlib import suppress

from ..config.config_pb2 import (
    CrossSlicingSpec,
    EvalConfig,
    GenericChangeThreshold,
    GenericValueThreshold,
    MetricThreshold,
    SlicingSpec,
)
from ..errors import InputError
from ..slicing.specs import Facet, SliceSpec
from .cross_slices import CrossSpec
from .declared import declared_thresholds
from .disparities import check_disparity


def check_thresholds(config: EvalConfig) -> None:
    """Call it once the config holds all its slicing specs."""
    for index, spec in enumerate(config.metrics_specs):
        for position, disparity in enumerate(spec.disparities):
            check_disparity(disparity, f"metrics_specs[{index}].disparities[{position}]")
    computed = [SliceSpec.of(spec) for spec in (*(config.slicing_specs or [SlicingSpec()]), *compared_specs(config))]
    for declared in declared_thresholds(config):
        _check_threshold(declared.threshold, declared.place)
        if isinstance(declared.scope, SlicingSpec):
            _check_is_computed(SliceSpec.of(declared.scope, declared.place), computed, declared.place)
        elif isinstance(declared.scope, CrossSlicingSpec):
            _check_is_compared(CrossSpec.of(declared.scope, declared.place), config, computed, declared.place)


def compared_specs(config: EvalConfig) -> Iterator[SlicingSpec]:
    """The specs that cross slices and disparities need computed."""
    for cross in config.cross_slicing_specs:
        yield cross.baseline_spec
        yield from cross.slicing_specs
    for spec in config.metrics_specs:
        yield from (disparity.slicing_spec for disparity in spec.disparities)


def _check_threshold(threshold: MetricThreshold, place: str) -> None:
    if not threshold.ListFields():
        raise InputError(f"this threshold has no bound; give it a value_threshold or a change_threshold ({place})")
    if threshold.HasField("value_threshold"):
        value, at = threshold.value_threshold, f"{place}.value_threshold"
        lower = value.lower_bound.value if value.HasField("lower_bound") else -math.inf
        upper = value.upper_bound.value if value.HasField("upper_bound") else math.inf
        if lower == -math.inf and upper == math.inf:
            raise InputError(f"this threshold has no bound; set lower_bound, upper_bound or both ({at})")
        if not lower <= upper:
            raise InputError(f"no value is at least lower_bound {lower} and at most upper_bound {upper} ({at})")
        _check_confidence(value, at)
    if threshold.HasField("change_threshold"):
        change, at = threshold.change_threshold, f"{place}.change_threshold"
        if not change.HasField("absolute") and not change.HasField("relative"):
            raise InputError(f"this threshold has no bound; set absolute, relative or both ({at})")
        if not math.isfinite(change.absolute.value) or not math.isfinite(change.relative.value):
            raise InputError(f"absolute and relative must be finite numbers ({at})")
        if not change.direction:
            raise InputError(f"this threshold has no direction; set HIGHER_IS_BETTER or LOWER_IS_BETTER ({at})")
        _check_confidence(change, at)


def _check_confidence(threshold: GenericValueThreshold | GenericChangeThreshold, place: str) -> None:
    if threshold.confidence and not 0.5 < threshold.confidence < 1:
        raise InputError(
            f"confidence must be above 0.5 and below 1, such as 0.95, not {threshold.confidence} ({place})"
        )
    if threshold.require_proof and not threshold.confidence:
        raise InputError(f"require_proof needs a confidence, such as 0.95 ({place})")


def _check_is_computed(spec: SliceSpec, computed: list[SliceSpec], place: str) -> None:
    if not any(_may_overlap(spec, other) for other in computed):
        listed = "; ".join(dict.fromkeys(map(str, computed)))
        raise InputError(
            f'this threshold is on the slices "{spec}", which are never computed; add its spec to the config\'s '
            f"slicing_specs, which now give: {listed} ({place})"
        )


def _check_is_compared(spec: CrossSpec, config: EvalConfig, computed: list[SliceSpec], place: str) -> None:
    alike = [
        each for each in map(CrossSpec.of, config.cross_slicing_specs) if _may_overlap(each.baseline, spec.baseline)
    ]
    compared = [other for each in alike for other in each.others or computed]
    if not alike or not all(any(_may_overlap(other, each) for each in compared) for other in spec.others):
        raise InputError(
            f"this threshold is on {spec}, which is never computed; add its spec to the config's cross_slicing_specs "
            f"({place})"
        )


def _may_overlap(first: SliceSpec, second: SliceSpec) -> bool:
    """Whether some data could give the two specs a slice in common."""
    return first.features == second.features and all(map(_facets_may_overlap, first.facets, second.facets))


def _facets_may_overlap(first: Facet, second: Facet) -> bool:
    if first.boundaries:
        return first.boundaries == second.boundaries
    if first.value is None:
        return True
    readings: list[bytes | float] = [first.value.encode()]
    with suppress(ValueError):
        readings.append(float(first.value))
    return first.value == second.value or any(map(second.admits, readings))
