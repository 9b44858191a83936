"""Makes the plan from the task, the models and the first rows, which is where nearly every mistake is caught."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..artifacts.hashing import hash_json
from ..config.config_pb2 import EvalConfig, MetricsSpec
from ..data.column import Column
from ..data.dataset import Dataset, open_dataset
from ..errors import InputError, suggest
from ..gate.planning import plan_gate
from ..metrics.planning import MetricPlan, features_needed, plan_metrics
from ..metrics.scored import Scored
from ..models.locating import model_hash
from ..models.model import Model
from ..results.facts import ModelFacts, RunFacts
from ..slicing.slicer import slice_rows
from .graph_metrics import GraphMetricPlan
from .ledger import Ledger
from .plan import Plan, Shuffle
from .scoring import ScoredBatch, Scorer
from .task import Task
from .wiring import Wirer, Wiring

if TYPE_CHECKING:
    from ..discovery.planning import DiscoveryPlan

MAX_SLICES = 1_000_000
MAX_SLICES_WITH_PLOTS = 200_000  # in TFMA's format, plots take up to 160 KB a slice

_SAMPLE_ROWS = 1000
_DISCOVERY_SAMPLE_ROWS = 8000
_SLICES_PER_BLOCK = 16_384
_DATA_BYTES_PER_BLOCK = 2 << 30
_DATA_BYTES_PER_QUERY_PARTITION = 32 << 20


def open_examples(task: Task, examples: object) -> Dataset:
    """Opens the data, with the types settled of those columns whose values are names."""
    query_keys = [spec.query_key for spec in task.config.metrics_specs if spec.query_key]
    dataset = open_dataset(examples, task.config.input)
    if dataset.format in ("csv", "tsv") and any(model.needs.lines for model in Wirer(task, dataset).models.values()):
        task.config.input.format = "text"  # the model parses each line itself
        dataset = open_dataset(examples, task.config.input)
    searched = task.config.discovery.features or dataset.feature_types if task.config.HasField("discovery") else ()
    return dataset.settle([*task.slice_features, *query_keys, *searched])


def make_plan(task: Task, dataset: Dataset, workers: int) -> Plan:
    config = EvalConfig()
    config.CopyFrom(task.config)
    wirer = Wirer(task, dataset)
    slice_features = task.slice_features
    wiring = wirer.wire(features_needed(config), slice_features)
    discovery = _plan_discovery(config, wirer, wiring, dataset) if config.HasField("discovery") else None
    if discovery:
        wiring = wirer.widen(wiring, list(discovery.features), "discovery.features")
    sample = _score_sample(config, wiring, dataset, _SAMPLE_ROWS)

    notes: list[str] = []
    metrics = _plan_metrics(task, config, wirer.models, _finite(sample), notes) if wiring.heads else None
    graph_metrics = GraphMetricPlan(
        {model: wiring.sources[model] for model in wiring.graph_metric_models},
        tuple(model for model, weight in wiring.graph_metric_models.items() if weight),
        task.baseline,
    )
    notes += _review_graph_metrics(config, graph_metrics, wirer.models, sample)
    planned = [*(metrics.metrics if metrics else ()), *graph_metrics.planned()]
    has_plots = any(metric.kind == "plot" for metric in planned)
    max_slices = config.options.max_slices or (MAX_SLICES_WITH_PLOTS if has_plots else MAX_SLICES)
    facts = RunFacts(dataset.description, 0, models=_model_facts(task, wirer.models), notes=tuple(notes))
    return Plan(
        config=config,
        decoder=dataset.decoder(wiring.read_request()),
        wiring=wiring,
        slice_specs=task.slice_specs,
        max_slices=max_slices,
        metrics=metrics,
        graph_metrics=graph_metrics,
        gate=plan_gate(config, planned, task.baseline),
        discovery=discovery,
        shuffle=_size_shuffle(min(_estimate_slices(task, sample), max_slices), dataset.size_bytes, workers),
        facts=facts,
        inputs=_input_hashes(task, dataset, facts),
        unseen_features={
            name: f'slice feature "{name}" is in no row of {dataset.description}; '
            f"{suggest(name, wirer.feature_names)} (slicing_specs)"
            for name in slice_features
            if wirer.find(name) is None
        },
    )


def _score_sample(config: EvalConfig, wiring: Wiring, dataset: Dataset, rows: int) -> ScoredBatch:
    """The first usable rows. The job reads them again, so what is set aside here is not recorded."""
    allowance = config.options.max_bad_rows
    scorer, request = Scorer(wiring, allowance), wiring.read_request()
    sample = scorer.score(dataset.sample(request, rows), Ledger())
    ledger = Ledger()
    rest = (scorer.score(batch, ledger) for split in dataset.splits(1) for batch in split.read(request))
    while sample is None or not len(sample.positions):
        try:
            sample = next(rest)
        except StopIteration:
            raise InputError(f"{dataset.description} has no row that can be evaluated") from None
    return sample


def _finite(sample: ScoredBatch) -> Scored:
    """The sample as planning can use it. A model with NaN predictions is refused by the job, which counts them all."""
    if not sample.non_finite:
        return sample.scored
    heads = {}
    for name, head in sample.scored.heads.items():
        if name[0] in sample.non_finite:
            even = np.full(len(head.predictions.values), 1 / max(2, head.predictions.lengths.max()))
            head = replace(head, predictions=Column(even, head.predictions.row_splits))
        heads[name] = head
    return replace(sample.scored, heads=heads)


def _plan_metrics(
    task: Task, config: EvalConfig, models: Mapping[str, Model], sample: Scored, notes: list[str]
) -> MetricPlan:
    """Plans the config's metrics, and adds to the config those that a Keras model was compiled with."""
    choose_defaults = not task.lists_metrics
    plan = plan_metrics(config, sample, choose_defaults=choose_defaults, report_plots=True)
    for model, compiled in _compiled_metrics(models, sample) if task.includes_default_metrics else ():
        config.metrics_specs.append(compiled)
        try:
            plan = plan_metrics(config, sample, choose_defaults=choose_defaults, report_plots=True)
        except InputError as error:  # the user did not ask for it, so it must not stop the run
            del config.metrics_specs[-1]
            notes.append(f"{model or 'The model'} was compiled with a metric that is left out: {error}")
    return plan


def _compiled_metrics(models: Mapping[str, Model], sample: Scored) -> Iterator[tuple[str, MetricsSpec]]:
    for name, model in models.items():
        for metric in model.compiled_metrics if (name, "") in sample.heads else ():
            yield name, MetricsSpec(metrics=[metric], model_names=[name] if name else [])


def _review_graph_metrics(
    config: EvalConfig, plan: GraphMetricPlan, models: Mapping[str, Model], sample: ScoredBatch
) -> list[str]:
    """Notes on the graph's metrics that are left out or depend on batching. A threshold on the former is an error."""
    gated = {
        name
        for spec in config.metrics_specs
        for name in (*spec.thresholds, *spec.per_slice_thresholds, *spec.cross_slice_thresholds)
    }
    notes = []
    for name, reason in plan.refused().items():
        if name in gated:
            raise InputError(f'the graph\'s metric "{name}" cannot have a threshold: {reason}')
        notes.append(f'The graph\'s metric "{name}" is refused and left out: {reason}')
    for model in plan.sources:
        own = models[model].graph_metrics
        for name in own.batch_dependent(sample.outputs[model]) if own else ():
            notes.append(f'The graph\'s metric "{name}" averages one value per batch, so it changes with the batching.')
    return list(dict.fromkeys(notes))


def _plan_discovery(config: EvalConfig, wirer: Wirer, wiring: Wiring, dataset: Dataset) -> "DiscoveryPlan":
    from ..discovery.planning import plan_discovery

    if not wiring.heads:
        raise InputError("slice discovery needs a loss of ours to compare; list a metric in metrics_specs")
    taps = [tap for head in wiring.heads.values() for tap in (head.prediction, head.label, head.weight) if tap]
    used = {tap.name for tap in taps if tap.origin != "outputs"}
    names = list(config.discovery.features) or [name for name in wirer.feature_names if name not in used]
    sample = _score_sample(config, wirer.widen(wiring, names, "discovery.features"), dataset, _DISCOVERY_SAMPLE_ROWS)
    # An eval graph lists its label among the features too, under the name that the data gives it.
    labels = [head.labels for head in sample.scored.heads.values() if head.labels is not None]
    features = {name: sample.scored.features[name] for name in names}
    used |= {name for name in names if any(np.array_equal(features[name].decoded(), y.decoded()) for y in labels)}
    return plan_discovery(config.discovery, features, used, config.options.min_slice_size.value)


def _estimate_slices(task: Task, sample: ScoredBatch) -> int:
    """Chao's estimate: slices seen once, against those seen twice, tell how many were not seen."""
    _, membership = slice_rows(task.slice_specs, sample.scored.features, len(sample.positions))
    sizes = np.bincount(membership.slices)
    once, twice = int((sizes == 1).sum()), int((sizes == 2).sum())
    return membership.count + once * (once - 1) // (2 * twice + 2)


def _size_shuffle(slices: int, data_bytes: int, workers: int) -> Shuffle:
    wanted = max(math.ceil(slices / _SLICES_PER_BLOCK), math.ceil(data_bytes / _DATA_BYTES_PER_BLOCK), workers)
    return Shuffle(
        # A floor, as the first rows of sorted data show few of its slices. Empty blocks cost nothing.
        blocks=min(wanted, max(slices, 64), 1024),
        salts=math.isqrt(workers),
        query_partitions=min(max(math.ceil(data_bytes / _DATA_BYTES_PER_QUERY_PARTITION), workers), 4096),
    )


def _model_facts(task: Task, models: Mapping[str, Model]) -> dict[str, ModelFacts]:
    return {
        spec.name: ModelFacts(location, model_hash(location), spec.is_baseline, models[spec.name].repairs)
        if (location := task.locations.get(spec.name))
        else ModelFacts(is_baseline=spec.is_baseline)
        for spec in task.config.model_specs
    }


def _input_hashes(task: Task, dataset: Dataset, facts: RunFacts) -> dict[str, str]:
    hashes = {
        "examples": dataset.fingerprint(),
        "config": hash_json(task.config.SerializeToString(deterministic=True).hex()),
    }
    for name, model in facts.models.items():
        role = "baseline" if model.is_baseline else "model"
        if model.hash:
            hashes[role if role not in hashes else f"model {name}"] = model.hash
    return hashes
