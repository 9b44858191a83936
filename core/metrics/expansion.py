"""From a config's metrics specs to every series of values that they ask for, each under keys of its own."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product

from ..config.binding import baseline_name
from ..config.config_pb2 import EvalConfig, MetricsSpec
from ..errors import InputError
from .keys import MetricKey
from .measure import Kind, Measure, Target
from .profile import Profile
from .requests import Request
from .requirements import FeatureValues, Readable, Requirement
from .scored import HeadName
from .selections import Selection, selections
from .series import Series

Place = tuple[int | None, int | None]  # of the spec, and of the metric in it


@dataclass(frozen=True)
class PlannedMetric:
    key: MetricKey
    kind: Kind
    spec_index: int | None  # None for a metric that the config does not list
    metric_index: int | None


def outputs_of(spec: MetricsSpec) -> list[str]:
    return list(dict.fromkeys([*spec.output_names, *sorted(spec.output_weights)])) or [""]


def models_of(spec: MetricsSpec, config: EvalConfig) -> list[str]:
    return list(dict.fromkeys(spec.model_names)) or [model.name for model in config.model_specs] or [""]


class Expansion:
    def __init__(self, config: EvalConfig, profiles: Mapping[HeadName, Profile]) -> None:
        self._config, self._profiles = config, profiles
        self._baseline = baseline_name(config)
        self._meanings: dict[MetricKey, tuple[object, str]] = {}
        self._layouts: dict[MetricKey, object] = {}  # what two structured values must share to be subtracted
        self.planned: dict[PlannedMetric, None] = {}
        self.series: list[Series] = []
        self.sums: dict[MetricKey, dict[MetricKey, float]] = {}  # keys that are weighted sums of earlier ones
        self.requirements: dict[Requirement, str] = {}  # each with the first metric that has it

    def add(self, spec: MetricsSpec, request: Request, place: Place) -> None:
        chosen = list(selections(spec, request))
        for model in models_of(spec, self._config):
            if request.definition.compares_models and self._baseline in (None, model):
                continue
            heads = [(model, output) for output in outputs_of(spec)]
            for weighted, selection in product(self._weightings(spec, heads), chosen):
                try:
                    found = {head[1]: list(self._series(spec, request, head, weighted, selection)) for head in heads}
                except InputError as error:
                    raise InputError(f"{request.label} cannot be computed: {error}") from None
                for series in (each for listed in found.values() for each in listed):
                    self._add_series(series, request, place)
                if spec.output_weights:
                    self._add_output_average(found, spec.output_weights, request, place)

    def add_differences(self) -> None:
        for planned in list(self.planned) if self._baseline is not None else ():
            key, other = planned.key, replace(planned.key, model_name=self._baseline or "")
            if (
                planned.kind == "plot"
                or key.is_diff
                or key == other
                or not key.model_name
                or other not in self._meanings
            ):
                continue
            if self._layouts.get(key) == self._layouts.get(other):
                self.sums[replace(key, is_diff=True)] = {key: 1.0, other: -1.0}
                self.planned[replace(planned, key=replace(key, is_diff=True))] = None

    def _weightings(self, spec: MetricsSpec, heads: list[HeadName]) -> list[bool]:
        options = spec.example_weights
        listed = [weighted for weighted, wanted in ((True, options.weighted), (False, options.unweighted)) if wanted]
        return listed or [any(self._profiles[head].weighted for head in heads)]

    def _series(
        self, spec: MetricsSpec, request: Request, head: HeadName, weighted: bool, selection: Selection
    ) -> Iterator[Series]:
        definition, profile = request.definition, self._profiles[head]
        view = selection.view(request, profile, weighted, spec.query_key)
        baseline = None
        if definition.compares_models:
            other = self._profiles.get((self._baseline or "", head[1]))
            if other is None:
                raise InputError("it needs the baseline's predictions; add the baseline to the spec's model_names")
            baseline = selection.view(request, other, weighted, spec.query_key)
        if definition.labelled and view.encoding.labels == "none" and not request.arguments.get("label_key"):
            raise InputError(f"it needs labels; name them with --label ({view.encoding.place}.label_key)")
        top_k = None if selection.is_macro and selection.of_ranks else selection.top_k
        target = Target(view, profile, top_k, spec.query_key, baseline)
        built = definition.build(target, **request.arguments)
        for measure in [built] if isinstance(built, Measure) else built:
            if selection.is_macro and measure.kind != "scalar":
                raise InputError("it is not one number, so it has no macro average; move it to another spec")
            keys = _keys(request, measure, head, weighted, selection)
            yield Series(measure, target, selection, keys, definition.labelled)

    def _add_series(self, series: Series, request: Request, place: Place) -> None:
        measure, view = series.measure, series.target.view
        is_new = False
        for index, key in enumerate(series.keys):
            meaning = _meaning(series, index, request)
            is_new |= self._claim(key, meaning, request, measure.kind, place)
            if measure.kind == "structured":
                self._layouts[key] = (request.definition, request.arguments, view.width)
        if is_new:
            self.series.append(series)
        reading: list[Requirement] = [
            Readable(encoding) for statistic in measure.inputs for encoding in statistic.encodings
        ]
        reading += [FeatureValues(("features", s.query_key), numeric=False) for s in measure.inputs if s.query_key]
        for requirement in (*reading, *measure.requires):
            self.requirements.setdefault(requirement, request.label)

    def _add_output_average(
        self, found: Mapping[str, list[Series]], weights: Mapping[str, float], request: Request, place: Place
    ) -> None:
        outputs = [output for output in sorted(weights) if weights[output]]
        shares = [weights[output] / sum(weights.values()) for output in outputs]
        for alike in zip(*(found[output] for output in outputs), strict=True):
            if all(series.measure.kind == "scalar" and not series.measure.of_data for series in alike):
                for keys in zip(*(series.keys for series in alike), strict=True):
                    key, terms = replace(keys[0], output_name=""), dict(zip(keys, shares, strict=True))
                    if self._claim(key, terms, request, "scalar", place):
                        self.sums[key] = terms

    def _claim(self, key: MetricKey, meaning: object, request: Request, kind: Kind, place: Place) -> bool:
        """Whether the key is new. The same metric may be listed twice, but two that differ may not share a key."""
        is_new = key not in self._meanings
        known, label = self._meanings.setdefault(key, (meaning, request.label))
        if known != meaning and place[0] is not None:
            raise InputError(
                f'{label} and {request.label} differ, but both would be reported as "{key}"; give one of them another '
                '"name" in its config'
            )
        if known == meaning:  # else a default, which gives way to what the config lists
            self.planned[PlannedMetric(key, kind, *place)] = None
        return is_new


def _meaning(series: Series, index: int, request: Request) -> object:
    """Equal for two entries of a config that give the same numbers."""
    arguments = {name: value for name, value in request.arguments.items() if name not in ("name", "top_k_list")}
    view = series.target.view
    if request.definition.reads in ("rows", "queries"):
        return request.definition.build, arguments, series.measure.inputs
    if series.selection.is_macro:
        return request.definition.build, arguments, view, series.selection
    if view.apart:
        classes = () if view.ranks else (view.classes[index] if view.classes else index,)
        view = replace(view, apart=False, classes=classes, ranks=view.ranks[index : index + 1])
    return request.definition.build, arguments, view


def _keys(
    request: Request, measure: Measure, head: HeadName, weighted: bool, selection: Selection
) -> tuple[MetricKey, ...]:
    definition = request.definition
    name, weighted = measure.name or request.name, weighted if measure.weighted is None else measure.weighted
    if measure.of_data:
        return (MetricKey(name, example_weighted=weighted),)
    marks_micro = definition.reads == "decisions" and measure.kind != "plot"  # TFMA leaves all other keys unmarked
    key = MetricKey(
        name,
        *head,
        top_k=measure.top_k or selection.top_k,
        aggregation=selection.aggregation if selection.is_macro or marks_micro else "",
        example_weighted=weighted,
        is_diff=definition.compares_models,
    )
    if selection.aggregation:
        return (key,)
    by_class = [replace(key, class_id=index) for index in selection.classes]
    return (*by_class, *(replace(key, k=rank) for rank in selection.ranks)) or (key,)
