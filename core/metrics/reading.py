"""Scored rows as metrics read them. Whatever several metrics need is worked out once."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, TypeVar, cast

import numpy as np

from ..arrays import Array, splits_of
from ..data.column import Column
from .encoding import Encoding
from .examples import Examples
from .scored import HeadName, Scored
from .view import View

T = TypeVar("T")


class Reading:
    def __init__(self, scored: Scored) -> None:
        self.scored = scored
        self._shared: dict[Hashable, Any] = {}

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._shared:
            self._shared[key] = make()
        return cast(T, self._shared[key])

    def read(self, encoding: Encoding) -> Examples:
        return self.once(encoding, lambda: encoding.read(self.scored.heads[encoding.head]))

    def examples(self, view: View) -> Examples:
        select = self._top_of_queries if view.query_key else View.select
        return self.once(view.selection, lambda: select(view, self.read(view.encoding)))

    def column(self, path: tuple[str, ...], head: HeadName | None) -> Column:
        """The column at one of TFMA's key paths."""
        if head is None or len(path) > 1:
            return self.scored.features[path[1]]
        own, rows = self.scored.heads[head], len(self.scored)
        if path[0] == "example_weights":
            return Column(np.ones(rows) if own.weights is None else own.weights)
        missing = Column(np.zeros(0), np.zeros(rows + 1, np.int64))
        return own.predictions if path[0] == "predictions" else own.labels or missing

    def query_ids(self, key: str) -> tuple[Array, int]:
        """Each row's query, and how many there are."""

        def make() -> tuple[Array, int]:
            codes, _ = self.scored.features[key].coded()
            used = np.bincount(codes) > 0  # a vocabulary may list values that no row has
            return (np.cumsum(used) - 1)[codes], int(used.sum())

        return self.once(("query ids", key), make)

    def _top_of_queries(self, view: View, examples: Examples) -> Examples:
        """Ties go to the lower label, since the rows of a query have no order."""
        assert view.query_key is not None
        queries, scores = examples.per_example(self.query_ids(view.query_key)[0]), examples.raw_scores[:, 0]
        labels = () if examples.raw_labels is None else (examples.labels[:, 0],)
        order = np.lexsort((*labels, -scores, queries))
        ranks = np.empty(len(order), np.int64)
        ranks[order] = np.arange(len(order)) - splits_of(np.bincount(queries))[queries[order]]
        return replace(examples, raw_scores=np.where(ranks < (view.top_k or 0), scores, -np.inf)[:, None])
