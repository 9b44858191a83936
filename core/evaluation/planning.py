"""Makes the plan from the task, the models and the first rows, which is where nearly every mistake is caught."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..config.config_pb2 import EvalConfig, MetricsSpec
from ..data.column import Column
from ..data.dataset import Dataset, open_dataset
from ..data.options import CSV_FORMATS
from ..errors import InputError, suggest
from ..gate.planning import plan_gate
from ..metrics.plan import MetricPlan
from ..metrics.planning import features_needed, plan_metrics
from ..metrics.scored import Scored
from ..models.model import Model
from ..results.facts import RunFacts
from ..slicing.slicer import slice_rows
from .graph_metrics import GraphMetricPlan
from .ledger import Ledger
from .plan import Plan
from .provenance import input_hashes, model_facts
from .scoring import ScoredBatch, Scorer
from .shuffle import Shuffle, estimate_slices
from .task import Task
from .wiring import Wirer, Wiring

if TYPE_CHECKING:
    from ..discovery.planning import DiscoveryPlan

MAX_SLICES = 1_000_000
MAX_SLICES_WITH_PLOTS = 200_000  # in TFMA's format, plots take up to 160 KB a slice

_SAMPLE_ROWS = 1000
_DISCOVERY_SAMPLE_ROWS = 8000


def open_examples(task: Task, examples: object) -> Dataset:
    """Opens the data, with the types settled of those columns whose values are names."""
    query_keys = [spec.query_key for spec in task.config.metrics_specs if spec.query_key]
    dataset = open_dataset(examples, task.config.input)
    searched = task.config.discovery.features or dataset.feature_types if task.config.HasField("discovery") else ()
    names = [*task.slice_features, *query_keys, *searched]
    if not dataset.is_table:
        return dataset.settle(names)
    # Reading ahead takes seconds, and so does importing TensorFlow for a model.
    with ThreadPoolExecutor(1, "graphgate-settle") as thread:
        settled = thread.submit(dataset.settle, names)
        models = Wirer(task, dataset).models.values()
        if dataset.format not in CSV_FORMATS or not any(model.needs.lines for model in models):
            return settled.result()
    task.config.input.format = "text"  # the model parses each line itself
    return open_examples(task, examples)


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
    notes += graph_metrics.review(config, sample)
    planned = [*(metrics.metrics if metrics else ()), *graph_metrics.planned()]
    has_plots = any(metric.kind == "plot" for metric in planned)
    max_slices = config.options.max_slices or (MAX_SLICES_WITH_PLOTS if has_plots else MAX_SLICES)
    _, membership = slice_rows(task.slice_specs, sample.scored.features, len(sample.positions))
    facts = RunFacts(dataset.description, 0, models=model_facts(task, wirer.models), notes=tuple(notes))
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
        shuffle=Shuffle.sized(min(estimate_slices(membership), max_slices), dataset.size_bytes, workers),
        facts=facts,
        inputs=input_hashes(task, dataset, facts),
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
