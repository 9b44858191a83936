"""The thresholds of a config, in all their forms, as one list."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from ..config.config_pb2 import (
    CrossSliceMetricThreshold,
    CrossSlicingSpec,
    EvalConfig,
    MetricThreshold,
    PerSliceMetricThreshold,
    SlicingSpec,
)
from ..errors import InputError


@dataclass(frozen=True)
class Declared:
    """A threshold on one scope. Its metric is given by one of metric_index, name and disparity_index."""

    place: str
    spec_index: int
    threshold: MetricThreshold
    scope: SlicingSpec | CrossSlicingSpec | None = None  # None: every slice
    metric_index: int | None = None
    name: str | None = None
    disparity_index: int | None = None


def declared_thresholds(config: EvalConfig) -> Iterator[Declared]:
    for index, spec in enumerate(config.metrics_specs):
        place = f"metrics_specs[{index}]"
        for position, metric in enumerate(spec.metrics):
            inline = Declared(f"{place}.metrics[{position}]", index, metric.threshold, metric_index=position)
            if metric.HasField("threshold"):
                yield replace(inline, place=f"{inline.place}.threshold")
            yield from _scoped(inline, f"{inline.place}.per_slice_thresholds", metric.per_slice_thresholds)
            yield from _scoped(inline, f"{inline.place}.cross_slice_thresholds", metric.cross_slice_thresholds)
        for name in sorted(spec.thresholds):
            yield Declared(f'{place}.thresholds["{name}"]', index, spec.thresholds[name], name=name)
        for field in ("per_slice_thresholds", "cross_slice_thresholds"):
            for name, listed in sorted(getattr(spec, field).items()):
                named = Declared(f'{place}.{field}["{name}"]', index, MetricThreshold(), name=name)
                if not listed.thresholds:
                    raise InputError(f"no threshold is listed; add one, or remove the entry ({named.place})")
                yield from _scoped(named, f"{named.place}.thresholds", listed.thresholds)
        for position, disparity in enumerate(spec.disparities):
            if disparity.HasField("threshold"):
                at = f"{place}.disparities[{position}].threshold"
                yield Declared(at, index, disparity.threshold, disparity.slicing_spec, disparity_index=position)


def _scoped(
    target: Declared, place: str, entries: Iterable[PerSliceMetricThreshold | CrossSliceMetricThreshold]
) -> Iterator[Declared]:
    for index, entry in enumerate(entries):
        field = "slicing_specs" if isinstance(entry, PerSliceMetricThreshold) else "cross_slicing_specs"
        if not getattr(entry, field):
            raise InputError(f"this threshold applies to no slice; list some in its {field} ({place}[{index}])")
        for scope in getattr(entry, field):
            yield replace(target, place=f"{place}[{index}]", threshold=entry.threshold, scope=scope)
