"""The door to this package: checks a config's metrics, and plans them against the first scored rows."""

from dataclasses import replace

import numpy as np

from ..arrays import Array
from ..config.config_pb2 import EvalConfig, ModelSpec
from ..errors import BadRowsError, InputError
from ..slicing.membership import Membership
from .defaults import row_loss
from .encoding import Encoding
from .expansion import models_of, outputs_of
from .plan import MetricPlan
from .profile import Profile
from .reading import Reading
from .requests import Request, requests_of
from .scored import HeadName, Scored
from .selections import check_spec, selections
from .statistics.base import FOLDS, Statistics


def check_metric_configs(config: EvalConfig) -> None:
    """Finds the mistakes that show without any data."""
    for index, spec in enumerate(config.metrics_specs):
        check_spec(spec, f"metrics_specs[{index}]")
    for _, spec, request in requests_of(config):
        if request.definition.reads == "queries" and not spec.query_key:
            raise InputError(f"{request.label} ranks the rows of each query; name the feature in the spec's query_key")
        list(selections(spec, request))


def features_needed(config: EvalConfig) -> dict[str, str]:
    """The features that metrics read, each with the first place that names it."""
    needed: dict[str, str] = {}
    for (index, position), spec, request in requests_of(config):
        if spec.query_key:
            needed.setdefault(spec.query_key, f"metrics_specs[{index}].query_key")
        for name in request.features:
            needed.setdefault(name, f"metrics_specs[{index}].metrics[{position}].config")
    return needed


def plan_metrics(config: EvalConfig, sample: Scored, *, choose_defaults: bool, report_plots: bool) -> MetricPlan:
    check_metric_configs(config)
    readers: dict[HeadName, list[Request]] = {head: [] for head in sample.heads}
    for _, spec, request in requests_of(config):
        for (model, output), requests in readers.items():
            if output in outputs_of(spec) and (model in models_of(spec, config) or request.definition.compares_models):
                requests.append(request)
    reads_all = choose_defaults or config.HasField("discovery")
    profiles = {head: _profile(config, sample, head, requests, reads_all) for head, requests in readers.items()}
    folds = FOLDS if config.options.compute_confidence_intervals.value else 0
    plan = MetricPlan(config.SerializeToString(), profiles, choose_defaults, report_plots, folds)
    try:
        plan.check(sample)
    except BadRowsError as fault:
        if len(fault.rows) == len(sample):  # else the job reports them with their place, or sets them aside
            raise
    else:
        if any(request.definition.family == "custom" for requests in readers.values() for request in requests):
            _rehearse(replace(plan, folds=0), sample)
    return plan


def _rehearse(plan: MetricPlan, sample: Scored) -> None:
    """Takes users' code through every step once, so that its faults show before the job starts."""
    rows, slices = np.arange(len(sample)), np.zeros(1, np.int64)
    statistics = plan.summarize(sample, Membership(rows, 0 * rows, 1))
    plan.compute(Statistics.merge([(statistics, slices)] * 2, 1))


def row_losses(plan: MetricPlan, scored: Scored) -> dict[str, Array]:
    """Each model's loss on each row, for the first of its outputs that has labels."""
    rows, losses = Reading(scored), {}
    for (model, _), profile in plan.profiles.items():
        if model not in losses and profile.encoding.labels != "none":
            losses[model] = row_loss(profile, rows)
    if not losses:
        raise InputError("slice discovery needs labels; name them with --label (model_specs.label_key)")
    return losses


def _profile(config: EvalConfig, sample: Scored, name: HeadName, requests: list[Request], reads_all: bool) -> Profile:
    head = sample.heads[name]
    index, spec = next((each for each in enumerate(config.model_specs) if each[1].name == name[0]), (0, ModelSpec()))
    if not reads_all and all(request.definition.reads == "rows" for request in requests):
        return Profile(Encoding(name, labels="none"), weighted=head.weights is not None)
    with_labels = reads_all or any(request.definition.labelled for request in requests)
    encoding = Encoding.of(name, head, spec, f"model_specs[{index}]", with_labels=with_labels)
    return Profile.of(encoding, head, activated=spec.from_logits)
