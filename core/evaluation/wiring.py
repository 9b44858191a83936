"""Where each model's labels, predictions and weights come from, and the features that slices and metrics use."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from ..config.config_pb2 import EvalConfig, MetricsSpec, ModelSpec
from ..data.cells import mostly_words
from ..data.dataset import Dataset
from ..data.request import ReadRequest
from ..errors import InputError, ModelError, suggest
from ..metrics.requests import Request
from ..models.model import Model, Needs
from ..models.opening import open_model
from ..models.source import ModelSource
from .task import Task


@dataclass(frozen=True)
class Tap:
    """Where one column comes from: the data, or one of the three things that a model's run gives."""

    origin: Literal["data", "features", "labels", "outputs"]
    name: str
    model: str = ""


@dataclass(frozen=True)
class HeadWiring:
    prediction: Tap | None  # None where the metrics only count rows
    label: Tap | None
    weight: Tap | None
    from_logits: bool
    stores_text: bool = False  # the stored predictions are words, which a table must not take for faulty numbers


@dataclass(frozen=True)
class Wiring:
    sources: Mapping[str, ModelSource]  # by model name
    heads: Mapping[tuple[str, str], HeadWiring]  # by model and output name
    features: Mapping[str, Tap]  # by the name that the config uses
    graph_metric_models: Mapping[str, Tap | None]  # those whose own metrics are computed, each with its weight

    def taps(self) -> Iterator[Tap]:
        for head in self.heads.values():
            yield from filter(None, (head.prediction, head.label, head.weight))
        yield from self.features.values()
        yield from filter(None, self.graph_metric_models.values())

    def read_request(self) -> ReadRequest:
        needs = Needs()
        for source in self.sources.values():
            needs |= open_model(source).needs
        needs |= Needs(columns=_in_data(self.taps()))
        scores = [head.prediction for head in self.heads.values() if not head.stores_text]
        numbers = _in_data([*scores, *(head.weight for head in self.heads.values())])
        return replace(needs.read_request(), number_columns=numbers)


def _in_data(taps: Iterable[Tap | None]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(tap.name for tap in taps if tap and tap.origin == "data"))


class Wirer:
    """Resolves the config's names against the models and the data."""

    def __init__(self, task: Task, dataset: Dataset) -> None:
        self._config, self._dataset = task.config, dataset
        self._with_own_metrics = task.includes_default_metrics
        self._stored = {spec.name for spec in task.config.model_specs} - set(task.locations)
        self._sources: dict[str, ModelSource] = {}
        self.models: dict[str, Model] = {}
        for spec in sorted(task.config.model_specs, key=lambda spec: spec.is_baseline):
            if spec.name in task.locations or spec.computations:
                self._open(spec, task.locations.get(spec.name, ""))

    def _open(self, spec: ModelSpec, location: str) -> None:
        try:
            source = self._sources[spec.name] = ModelSource.of(location, spec, features=self._dataset.feature_types)
            self.models[spec.name] = open_model(source)
        except ModelError as error:
            if spec.is_baseline:  # no reason to refuse the candidate
                raise InputError(f"the baseline cannot be used: {error}") from error
            raise

    def wire(self, required_features: Mapping[str, str], slice_features: Iterable[str]) -> Wiring:
        """Required features come with their places in the config. A slice feature may be too rare for the sample."""
        own_metrics = {}
        heads = {}
        for index, spec in enumerate(self._config.model_specs):
            if self._with_own_metrics and spec.name in self.models and self.models[spec.name].graph_metrics:
                own_metrics[spec.name] = self._weight(spec, "", f"model_specs[{index}]")
            for output, counts_only in _outputs_used(self._config, spec, spec.name in own_metrics).items():
                heads[spec.name, output] = self._head(spec, output, counts_only, f"model_specs[{index}]")
        features = {name: self.find(name) or Tap("data", name) for name in slice_features}
        features |= {name: self._require("feature", name, place) for name, place in required_features.items()}
        return Wiring(self._sources, heads, features, own_metrics)

    def widen(self, wiring: Wiring, names: list[str], place: str) -> Wiring:
        added = {name: self._require("feature", name, place) for name in names}
        return replace(wiring, features={**added, **wiring.features})

    @property
    def feature_names(self) -> list[str]:
        derived = (name for model in self.models.values() for name in model.feature_names)
        return list(dict.fromkeys([*self._dataset.feature_types, *derived]))

    def find(self, name: str, model_name: str | None = None) -> Tap | None:
        """A model's own features come before the data's, as in TFMA, and another model's after."""
        providers = [owner for owner, model in self.models.items() if name in model.feature_names]
        if providers and (model_name is None or model_name in providers):
            return Tap("features", name, providers[0] if model_name is None else model_name)
        if (column := self._dataset.resolve(name)) is not None:
            return Tap("data", column)
        return Tap("features", name, providers[0]) if providers else None

    def _require(self, role: str, name: str, place: str, model_name: str | None = None) -> Tap:
        if tap := self.find(name, model_name):
            return tap
        raise InputError(
            f'{role} "{name}" is not in {self._dataset.description}; {suggest(name, self.feature_names)} ({place})'
        )

    def _head(self, spec: ModelSpec, output: str, counts_only: bool, place: str) -> HeadWiring:
        prediction, label = self._prediction(spec, output, counts_only, place), self._label(spec, output, place)
        weight = self._weight(spec, output, place)
        return HeadWiring(prediction, label, weight, spec.from_logits, self._stores_text(prediction, label))

    def _stores_text(self, prediction: Tap | None, label: Tap | None) -> bool:
        """Words may be answers, or scores spelt as `12%`. They are answers if some are labels, or are to be matched."""
        names, types = _in_data([prediction, label]), self._dataset.feature_types
        if not self._dataset.is_table or len(names) < 2 or any(types[name].kind != "bytes" for name in names):
            return False
        predicted, labels = (column.decoded() for column in self._dataset.sample(ReadRequest(names)).columns.values())
        listed = {metric.class_name for spec in self._config.metrics_specs for metric in spec.metrics}
        return mostly_words(predicted) and bool(listed & {"Accuracy", "ExactMatch"} or set(predicted) & set(labels))

    def _weight(self, spec: ModelSpec, output: str, place: str) -> Tap | None:
        key, key_place = _key(spec, "example_weight_key", output, place)
        return self._require("weight", key, key_place, spec.name) if key else None

    def _prediction(self, spec: ModelSpec, output: str, counts_only: bool, place: str) -> Tap | None:
        key, key_place = _key(spec, "prediction_key", output, place)
        if spec.name in self._stored:
            if not key:
                nearest = suggest(output, spec.prediction_keys)
                raise InputError(f'no stored prediction is named for the output "{output}"; {nearest} ({key_place})')
            return self._require("prediction", key, key_place, spec.name)
        model = self.models[spec.name]
        # An eval graph spells a head's entries `buy/logistic`.
        spellings = [f"{output}/{key}", key] if key else [model.head_output(output)]
        if found := next((name for name in spellings if name in model.output_names), None):
            return Tap("outputs", found, spec.name)
        if counts_only and not key and any(name.startswith(output) for name in model.output_names):
            return None
        who = "the baseline" if spec.is_baseline else f'the model "{spec.name}"' if spec.name else "the model"
        listed = ", ".join(f'"{name}"' for name in model.output_names)
        if not key and not output:
            raise InputError(f"{who} has the outputs {listed}; choose one with --prediction ({key_place})")
        hint = suggest(key or output, model.output_names)
        hint = f"; {hint}" if hint.endswith("?") else ""
        raise InputError(f'{who} has no output "{key or output}", only {listed}{hint} ({key_place})')

    def _label(self, spec: ModelSpec, output: str, place: str) -> Tap | None:
        key, key_place = _key(spec, "label_key", output, place)
        own = self.models[spec.name].label_names if spec.name in self.models else ()
        if key:
            return Tap("labels", key, spec.name) if key in own else self._require("label", key, key_place, spec.name)
        name = output if output in own else own[0] if len(own) == 1 else None
        return None if name is None else Tap("labels", name, spec.name)


def _key(spec: ModelSpec, field: str, output: str, place: str) -> tuple[str, str]:
    """The key that a spec gives for one output, and its place in the config."""
    if by_output := getattr(spec, f"{field}s"):
        return by_output.get(output, ""), f'{place}.{field}s["{output}"]'
    return getattr(spec, field), f"{place}.{field}"


def _reads(metrics_spec: MetricsSpec, spec: ModelSpec) -> bool:
    if not metrics_spec.model_names or spec.name in metrics_spec.model_names:
        return True
    return spec.is_baseline and any(
        Request.of(metric, "").definition.compares_models for metric in metrics_spec.metrics
    )


def _outputs_used(config: EvalConfig, spec: ModelSpec, has_own_metrics: bool) -> dict[str, bool]:
    """The outputs of one model that metrics are computed for, each with whether these only count rows."""
    listed = [
        metrics_spec for metrics_spec in config.metrics_specs if metrics_spec.metrics and _reads(metrics_spec, spec)
    ]
    keyed = sorted({*spec.label_keys, *spec.prediction_keys, *spec.example_weight_keys})
    if not listed:
        lists_any = any(metrics_spec.metrics for metrics_spec in config.metrics_specs)
        needs_head = not has_own_metrics or config.HasField("discovery")
        return dict.fromkeys(keyed or [""], lists_any) if needs_head else {}
    used: dict[str, bool] = {}
    for metrics_spec in listed:
        counts_only = all(metric.class_name.endswith("ExampleCount") for metric in metrics_spec.metrics)
        for output in [*metrics_spec.output_names, *metrics_spec.output_weights] or [""]:
            used[output] = used.get(output, True) and counts_only
    if keyed and "" not in keyed and not used.get("", True):
        raise InputError(f"the model's keys are given for the outputs {keyed}, so list these in output_names")
    for output in keyed:
        # Most likely misspelt, and then the output that was meant would go without its weights.
        if output not in used and any(name and name not in keyed for name in used):
            raise InputError(f'no metric uses the output "{output}"; {suggest(output, used)} (model_specs)')
    return used
