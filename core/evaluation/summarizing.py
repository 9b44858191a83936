"""From a chunk of scored batches to the statistics of its slices."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Array
from ..config.binding import baseline_name, first_candidate
from ..metrics.planning import row_losses
from ..metrics.scored import Scored
from ..slicing.slicer import slice_rows
from .hashing import deal
from .partials import Partial, SliceStatistics
from .plan import Plan
from .queries import QueryRows, partition_queries, query_folds
from .scoring import ScoredBatch

Summary = tuple[Partial, list[tuple[int, QueryRows]]]  # the query rows come with their partitions


def summarize(plan: Plan, batches: Sequence[ScoredBatch]) -> Summary:
    scored = Scored.concatenate([batch.scored for batch in batches])
    keys, membership = slice_rows(plan.slice_specs, scored.features, sum(len(batch.positions) for batch in batches))
    plan.check_slice_count(len(keys))
    metrics = search = None
    queries = []
    if plan.metrics:
        queries = [part for key in plan.metrics.query_keys for part in partition_queries(plan, scored, key)]
        if plan.metrics.folds:
            scored = replace(scored, folds=_folds(plan, batches, scored, plan.metrics.query_keys, plan.metrics.folds))
        metrics = plan.metrics.summarize(scored, membership)
        if plan.discovery:
            losses, candidate = row_losses(plan.metrics, scored), first_candidate(plan.config).name
            weights = next(head.weights for (model, _), head in scored.heads.items() if model == candidate)
            baseline_loss = None if (baseline := baseline_name(plan.config)) is None else losses.get(baseline)
            search = plan.discovery.summarize(scored.features, losses[candidate], baseline_loss, weights)
    sizes = np.bincount(membership.slices, minlength=membership.count)
    graph_states = plan.graph_metrics.accumulate(batches, membership)
    return Partial(SliceStatistics(keys, sizes, metrics, graph_states), discovery=search), queries


def _folds(plan: Plan, batches: Sequence[ScoredBatch], scored: Scored, query_keys: Sequence[str], folds: int) -> Array:
    if query_keys:  # the rows of a query are not independent
        return query_folds(plan, scored.features[query_keys[0]], folds)
    seed = plan.config.options.confidence_intervals.seed
    return np.concatenate([deal(batch.positions, folds, batch.stream, seed) for batch in batches])
