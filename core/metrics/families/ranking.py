"""Ranking: the rows that share a `query_key` are one query's documents, ordered by falling score.

Tied documents count as the mean over all their orders, so no value depends on the order of the rows.
"""

from dataclasses import replace

import numpy as np

from ...arrays import Array
from ...errors import InputError
from ..measure import Measure, Target, quotient
from ..registry import metric
from ..requirements import FeatureValues
from ..statistics.queries import Queries, QueryMaximum, QueryTotal


def _has_relevant(queries: Queries, feature: str | None) -> Array:
    relevant: Array = queries.sum(queries.values(feature) > 0) > 0
    return relevant


def _ndcg(queries: Queries, feature: str, k: int) -> Array:
    discounts = np.where(queries.ranks < k, 1 / np.log2(queries.ranks + 2), 0)
    shared = np.repeat(queries.by_tie(queries.values(feature)) / queries.tie_sizes, queries.tie_sizes)
    ideal = queries.sum(queries.best_first(feature) * discounts)
    return np.where(ideal > 0, queries.sum(shared * discounts) / ideal, 0)


@metric("NDCG", reads="queries", labelled=False)
def ndcg(target: Target, *, gain_key: str, top_k_list: tuple[int, ...] | None = None) -> list[Measure]:
    """Normalised discounted gain of the top k, over the queries that have some gain."""
    depths = dict.fromkeys([*(top_k_list or ()), *([target.top_k] if target.top_k else [])])
    if not depths:
        raise InputError('it needs a depth; give it "top_k_list", or set binarize.top_k_list')
    view, key = target.view, target.query_key
    counted, gains = (
        QueryTotal(view, key, _has_relevant, (gain_key,)),
        FeatureValues(("features", gain_key), per=view.encoding),
    )
    return [replace(quotient(QueryTotal(view, key, _ndcg, (gain_key, k)), counted, gains), top_k=k) for k in depths]


def _first_relevant(queries: Queries, feature: str | None) -> Array:
    relevant = queries.by_tie(queries.values(feature) > 0)
    ties = np.flatnonzero(relevant)[::-1]  # so that each query's first is assigned last
    starts, positions = queries.tie_starts[ties], np.zeros(queries.count)
    positions[queries.owners[starts]] = queries.ranks[starts] + (queries.tie_sizes[ties] + 1) / (relevant[ties] + 1)
    return positions


@metric("MinLabelPosition", reads="queries")
def min_label_position(target: Target, *, label_key: str | None = None) -> Measure:
    """The mean rank, from 1, of the first positive label, over the queries that have one."""
    view, key = target.view, target.query_key
    requires = [FeatureValues(("features", label_key), per=view.encoding)] if label_key else []
    positions, counted = (QueryTotal(view, key, each, (label_key,)) for each in (_first_relevant, _has_relevant))
    return quotient(positions, counted, *requires)


def _size(queries: Queries, sign: int) -> Array:
    return sign * queries.sizes


@metric("QueryStatistics", reads="queries", labelled=False)
def query_statistics(
    target: Target,
    *,
    total_queries_name: str = "total_queries",
    total_documents_name: str = "total_documents",
    min_documents_name: str = "min_documents",
    max_documents_name: str = "max_documents",
) -> list[Measure]:
    """How many queries and documents there are, and the fewest and most documents of a query."""
    view, key = target.view, target.query_key
    totals = {
        total_queries_name: QueryTotal(view, key),
        total_documents_name: QueryTotal(view, key, _size, (1,)),
        min_documents_name: QueryMaximum(view, key, _size, (-1,)),
        max_documents_name: QueryMaximum(view, key, _size, (1,)),
    }
    return [Measure(np.abs, (total,), sampling="exact", name=name) for name, total in totals.items()]
