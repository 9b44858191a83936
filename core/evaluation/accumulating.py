"""One worker's share of the rows, from batches to partial results addressed to blocks."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from ..arrays import Array
from ..data.batch import Batch
from ..data.column import Column
from ..errors import InputError, ModelError
from ..metrics.planning import row_losses
from ..metrics.scored import Scored
from ..slicing.slicer import slice_rows
from .hashing import deal, identify_texts, identify_values
from .ledger import Ledger
from .partials import Merger, Partial, SliceStatistics
from .plan import Plan
from .scoring import ScoredBatch, Scorer

# Statistics have a cost per slice as well as per row, so they are taken over many batches at once.
CHUNK_ROWS = 1 << 18
CHUNK_BYTES = 32 << 20
FLUSH_BYTES = 192 << 20


@dataclass(frozen=True)
class QueryRows:
    """Scored rows on their way to the worker that will hold the whole of their queries."""

    query_key: str
    scored: Scored


class Accumulator:
    """Gives partials by block number and query rows by partition number. A fault comes out in the last ledger."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._ledger = Ledger()
        self._merger = Merger()
        self._chunk: list[ScoredBatch] = []
        self._chunk_rows = self._chunk_bytes = 0
        self._slices_seen = np.zeros(0, np.uint64)
        self._scorer: Scorer | None = None

    def add(self, batches: Iterable[Batch]) -> Iterator[tuple[int, Partial | QueryRows]]:
        try:
            for batch in () if self._ledger.fault else batches:
                self._score(batch)
                # A graph's own metrics need the tensors of the very run that scored the rows.
                if (
                    self._chunk_rows >= CHUNK_ROWS
                    or self._chunk_bytes >= CHUNK_BYTES
                    or self._plan.graph_metrics.sources
                ):
                    yield from self._summarize_chunk()
                if self._merger.merged_bytes >= FLUSH_BYTES:
                    yield from self._flush()
        except (InputError, ModelError) as fault:
            self._ledger.note(fault)

    def finish(self) -> Iterator[tuple[int, Partial | QueryRows]]:
        try:
            yield from self._summarize_chunk()
        except (InputError, ModelError) as fault:
            self._ledger.note(fault)
        self._merger.add(Partial(ledger=self._ledger))
        yield from self._flush()

    def _score(self, batch: Batch) -> None:
        plan, ledger = self._plan, self._ledger
        if self._scorer is None:  # here, so that a model that does not load is a fault like any other
            check = plan.metrics.check if plan.metrics else None
            self._scorer = Scorer(plan.wiring, plan.config.options.max_bad_rows, check)
        scored = self._scorer.score(batch, ledger)
        if scored is None or not len(scored.positions):
            return
        ledger.rows += len(scored.positions)
        ledger.non_finite.update({model: int(rows.sum()) for model, rows in scored.non_finite.items()})
        for name in plan.slice_features:
            if (column := scored.scored.features[name]).row_splits is not None:
                ledger.without_feature[name] += int(np.count_nonzero(column.lengths == 0))
        if not ledger.non_finite:  # else the model will be refused, and only the count matters
            self._chunk.append(scored if plan.graph_metrics.sources else replace(scored, outputs={}))
            self._chunk_rows += len(scored.positions)
            self._chunk_bytes += scored.scored.nbytes

    def _summarize_chunk(self) -> Iterator[tuple[int, QueryRows]]:
        batches, rows, plan = self._chunk, self._chunk_rows, self._plan
        self._chunk, self._chunk_rows, self._chunk_bytes = [], 0, 0
        if not batches or self._ledger.fault:
            return
        scored = Scored.concatenate([batch.scored for batch in batches])
        keys, membership = slice_rows(plan.slice_specs, scored.features, rows)
        self._count_slices(keys)
        metrics = None
        if plan.metrics:
            if plan.metrics.folds:
                scored = replace(
                    scored, folds=self._folds(batches, scored, plan.metrics.query_keys, plan.metrics.folds)
                )
            metrics = plan.metrics.summarize(scored, membership)
            for query_key in plan.metrics.query_keys:
                yield from _partition_queries(plan, scored, query_key)
        sizes = np.bincount(membership.slices, minlength=membership.count)
        statistics = SliceStatistics(keys, sizes, metrics, plan.graph_metrics.accumulate(batches[0], membership))
        search = None
        if plan.discovery and plan.metrics:
            losses = row_losses(plan.metrics, scored)
            weights = next(head.weights for (model, _), head in scored.heads.items() if model == plan.candidate)
            baseline_loss = None if plan.baseline is None else losses.get(plan.baseline)
            search = plan.discovery.summarize(scored.features, losses[plan.candidate], baseline_loss, weights)
        self._merger.add(Partial(statistics, discovery=search))

    def _folds(self, batches: list[ScoredBatch], scored: Scored, query_keys: tuple[str, ...], folds: int) -> Array:
        if query_keys:  # the rows of a query are not independent
            return _query_folds(self._plan, scored.features[query_keys[0]], folds)
        seed = self._plan.config.options.confidence_intervals.seed
        return np.concatenate([deal(batch.positions, folds, batch.stream, seed) for batch in batches])

    def _count_slices(self, keys: pa.Array) -> None:
        seen = np.sort(np.concatenate([self._slices_seen, identify_texts(keys.to_numpy(zero_copy_only=False))]))
        self._slices_seen = np.delete(seen, np.flatnonzero(seen[1:] == seen[:-1]))
        check_slice_count(self._plan, len(self._slices_seen))

    def _flush(self) -> Iterator[tuple[int, Partial]]:
        total, self._merger = self._merger.result(), Merger()
        yield 0, replace(total, slices=None)
        if total.slices is not None:
            yield from _by_block(self._plan, total.slices)


def summarize_queries(plan: Plan, parts: Iterable[QueryRows]) -> Iterator[tuple[int, Partial]]:
    """The ranking statistics of one partition, by block."""
    assert plan.metrics is not None
    by_key: dict[str, list[Scored]] = {}
    for part in parts:
        by_key.setdefault(part.query_key, []).append(part.scored)
    try:
        for query_key, pieces in by_key.items():
            scored = Scored.concatenate(pieces)
            if plan.metrics.folds:
                scored = replace(scored, folds=_query_folds(plan, scored.features[query_key], plan.metrics.folds))
            keys, membership = slice_rows(plan.slice_specs, scored.features, len(scored))
            metrics = plan.metrics.summarize(scored, membership, query_key)
            # The rows were counted where they were scored.
            yield from _by_block(plan, SliceStatistics(keys, np.zeros(len(keys), np.int64), metrics))
    except InputError as fault:
        ledger = Ledger()
        ledger.note(fault)
        yield 0, Partial(ledger=ledger)


def check_slice_count(plan: Plan, count: int) -> None:
    if count > plan.max_slices:
        specs = "; ".join(str(spec) for spec in plan.slice_specs if not spec.names_values)
        raise InputError(
            f"slicing by {specs} gives more than {plan.max_slices:,} slices, which is the limit. If a feature is an "
            "id, leave it out; if a number, bucket it with feature_ranges; or raise options.max_slices"
        )


def _query_folds(plan: Plan, queries: Column, folds: int) -> Array:
    return deal(identify_values(queries), folds, plan.config.options.confidence_intervals.seed, 1)


def _partition_queries(plan: Plan, scored: Scored, query_key: str) -> Iterator[tuple[int, QueryRows]]:
    scored = replace(scored, folds=None)
    for partition, rows in _groups(deal(identify_values(scored.features[query_key]), plan.shuffle.query_partitions, 0)):
        part = scored.take(rows)
        features = {name: _without_unused_words(column) for name, column in part.features.items()}
        yield partition, QueryRows(query_key, replace(part, features=features))


def _without_unused_words(column: Column) -> Column:
    if column.vocabulary is None:
        return column
    codes, used = Column(column.values).coded()
    return Column(codes, column.row_splits, column.vocabulary[used])


def _by_block(plan: Plan, slices: SliceStatistics) -> Iterator[tuple[int, Partial]]:
    blocks = deal(identify_texts(slices.keys.to_numpy(zero_copy_only=False)), plan.shuffle.blocks, 0)
    for block, ids in _groups(blocks):
        yield block, Partial(slices if len(ids) == len(slices) else slices.take(ids))


def _groups(numbers: Array) -> Iterator[tuple[int, Array]]:
    """Each number that occurs, with its positions."""
    order = np.argsort(numbers.astype(np.uint16), kind="stable")
    for number, positions in enumerate(np.split(order, np.cumsum(np.bincount(numbers))[:-1])):
        if len(positions):
            yield number, positions
