"""Ranking metrics need whole queries, so scored rows travel to a partition chosen by their query."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Array, groups_of
from ..data.column import Column
from ..errors import InputError
from ..metrics.scored import Scored
from ..slicing.slicer import slice_rows
from .hashing import deal, identify_values
from .ledger import Ledger
from .partials import Partial, SliceStatistics
from .plan import Plan


@dataclass(frozen=True)
class QueryRows:
    """Scored rows on their way to the worker that will hold the whole of their queries."""

    query_key: str
    scored: Scored


def partition_queries(plan: Plan, scored: Scored, query_key: str) -> Iterator[tuple[int, QueryRows]]:
    for partition, rows in groups_of(
        deal(identify_values(scored.features[query_key]), plan.shuffle.query_partitions, 0)
    ):
        part = scored.take(rows)
        features = {name: _without_unused_words(column) for name, column in part.features.items()}
        yield partition, QueryRows(query_key, replace(part, features=features))


def _without_unused_words(column: Column) -> Column:
    if column.vocabulary is None:
        return column
    codes, used = Column(column.values).coded()
    return Column(codes, column.row_splits, column.vocabulary[used])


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
                scored = replace(scored, folds=query_folds(plan, scored.features[query_key], plan.metrics.folds))
            keys, membership = slice_rows(plan.slice_specs, scored.features, len(scored))
            metrics = plan.metrics.summarize(scored, membership, query_key)
            # The rows were counted where they were scored.
            yield from SliceStatistics(keys, np.zeros(len(keys), np.int64), metrics).by_block(plan.shuffle.blocks)
    except InputError as fault:
        ledger = Ledger()
        ledger.note(fault)
        yield 0, Partial(ledger=ledger)


def query_folds(plan: Plan, queries: Column, folds: int) -> Array:
    return deal(identify_values(queries), folds, plan.config.options.confidence_intervals.seed, 1)
