"""Finds the metrics that a name in a metrics spec stands for."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from ..config.config_pb2 import MetricsSpec
from ..errors import InputError, suggest
from ..metrics.keys import MetricKey


def keys_named(
    name: str, spec: MetricsSpec, keys: Iterable[MetricKey], place: str, also_known: Iterable[str] = ()
) -> list[MetricKey]:
    """The keys of this name, for the spec's models, outputs, classes and weighting."""
    known = without_derived_diffs(keys)
    named = [key for key in known if key.name == name]
    if not named:
        nearest = suggest(name, (*(key.name for key in known), *also_known))
        raise InputError(f'no metric is named "{name}"; {nearest} ({place})')
    fitting = [key for key in named if _fits(key, spec)]
    if not fitting:
        raise InputError(
            f'"{name}" is not computed for the models, outputs, classes or weighting that this spec names; '
            f"add the metric to the spec ({place})"
        )
    # A spec that names no outputs or classes means the metric of the whole, if there is one.
    if not spec.output_names:
        fitting = _preferring(fitting, lambda key: not key.output_name)
    means_whole = not spec.HasField("binarize") and not spec.HasField("aggregate")
    return _preferring(fitting, lambda key: (_is_of_all_classes(key) and not key.aggregation) == means_whole)


def without_derived_diffs(keys: Iterable[MetricKey]) -> list[MetricKey]:
    """Keeps a diff only where it is the metric itself, as a flip rate is."""
    distinct = dict.fromkeys(keys)
    return [key for key in distinct if not key.is_diff or replace(key, is_diff=False) not in distinct]


def _preferring(keys: list[MetricKey], test: Callable[[MetricKey], bool]) -> list[MetricKey]:
    return list(filter(test, keys)) or keys


def _is_of_all_classes(key: MetricKey) -> bool:
    return key.class_id is None and key.k is None and key.top_k is None


def _fits(key: MetricKey, spec: MetricsSpec) -> bool:
    if spec.model_names and key.model_name and key.model_name not in spec.model_names:
        return False
    outputs = {*spec.output_names, *([""] if spec.output_weights else [])}
    if spec.output_names and key.output_name not in outputs:
        return False
    weighted, unweighted = spec.example_weights.weighted, spec.example_weights.unweighted
    if weighted != unweighted and key.example_weighted not in (None, weighted):
        return False
    if not spec.HasField("binarize") and not spec.HasField("aggregate"):
        return True
    if key.aggregation:
        return key.aggregation == spec.aggregate.WhichOneof("type")
    binarize = spec.binarize
    return (
        _is_of_all_classes(key)  # a metric, such as a count, that classes do not apply to
        or key.class_id in binarize.class_ids.values
        or key.k in binarize.k_list.values
        or key.top_k in binarize.top_k_list.values
    )
