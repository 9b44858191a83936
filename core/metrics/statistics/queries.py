"""Statistics whose unit is the query: all the rows that share a value of one feature."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np

from ...arrays import Array, splits_of
from ...errors import InputError
from ..view import View
from .cells import Cells, Grouping, largest
from .chunk import Chunk, Entries
from .tally import sort_entries
from .totals import Sum, weighted_sum


class Queries:
    """One output's documents, by query and then by falling score. A row holds one document for each of its scores."""

    def __init__(self, chunk: Chunk, view: View, key: str) -> None:
        self._chunk, self._examples = chunk, chunk.examples(view)
        self._of_row, self.count = chunk.query_ids(key)
        scores = self._examples.raw_scores.ravel()
        of_document = np.repeat(self._examples.per_example(self._of_row), self._examples.width)
        self._order, self.owners = sort_entries(scores, None, of_document)
        self.sizes = np.bincount(self.owners, minlength=self.count)
        self.ranks = np.arange(len(scores)) - splits_of(self.sizes)[self.owners]  # from 0
        ordered = scores[self._order]
        self.tie_starts = np.flatnonzero((self.ranks == 0) | (ordered != np.roll(ordered, 1)))
        self.tie_sizes = np.diff(self.tie_starts, append=len(scores))
        self._key = key
        self._ideal: dict[str | None, Array] = {}

    def values(self, feature: str | None) -> Array:
        """Each document's value of a feature, or its label."""
        flat = self._examples.labels if feature is None else self._chunk.scored.features[feature].values
        return flat.ravel()[self._order].astype(np.float64)

    def best_first(self, feature: str | None) -> Array:
        """Those values, in the order that a perfect model would give."""
        if feature not in self._ideal:
            values = self.values(feature)
            self._ideal[feature] = values[sort_entries(values, None, self.owners)[0]]
        return self._ideal[feature]

    def sum(self, by_document: Array) -> Array:
        return np.bincount(self.owners, by_document, self.count)

    def by_tie(self, by_document: Array) -> Array:
        """The sum over each run of equal scores."""
        return np.bincount(np.repeat(np.arange(len(self.tie_sizes)), self.tie_sizes), by_document)

    def weights(self, by_row: Array) -> Array:
        weights = np.zeros(self.count)
        weights[self._of_row] = by_row
        differing = np.flatnonzero(~np.isclose(weights[self._of_row], by_row, atol=0))
        if len(differing):
            query = self._chunk.scored.features[self._key].take(differing[:1]).decoded()[0]
            shown = query.decode(errors="backslashreplace") if isinstance(query, bytes) else query
            raise InputError(
                f'the rows of the query {self._key}="{shown}" have different weights; give them one weight, or set '
                "example_weights { unweighted: true } in the metrics spec"
            )
        return weights


def query_entries(chunk: Chunk, key: str) -> Entries:
    """A whole query is in every slice that any of its rows is in."""

    def make() -> Entries:
        rows, (of_row, count) = chunk.rows, chunk.query_ids(key)
        pairs = Grouping(rows.groups * count + of_row[rows.index], rows.group_count * count)
        slices, queries = np.divmod(pairs.ids, max(count, 1))
        folds = None
        if chunk.scored.folds is not None:
            folds = np.zeros(count, np.uint8)
            folds[of_row] = chunk.scored.folds
        return Entries(queries, slices, None if folds is None else folds[queries], rows.group_count)

    return chunk.once(("query entries", key), make)


@dataclass(frozen=True)
class QueryCount(Sum):
    key: str

    @property
    def query_key(self) -> str:
        return self.key

    def summarize(self, chunk: Chunk, folds: int) -> Cells:
        return weighted_sum(query_entries(chunk, self.key), None, None, 1, folds)


@dataclass(frozen=True)
class QueryTotal(Sum):
    """The weighted sum over queries of `function(queries, *arguments)`, or of 1."""

    view: View
    key: str
    function: Callable[..., Array] | None = None
    arguments: tuple[Hashable, ...] = ()
    power: int = 1  # of the weights

    @property
    def query_key(self) -> str:
        return self.key

    def _per_query(self, chunk: Chunk) -> tuple[Array | None, Array | None]:
        queries = chunk.once(("queries", self.view.selection, self.key), lambda: Queries(chunk, self.view, self.key))
        by_row = chunk.row_weights(self.view)
        weights = None
        if by_row is not None:
            weights = chunk.once(("query weights", self.view, self.key), lambda: queries.weights(by_row)) ** self.power
        return None if self.function is None else self.function(queries, *self.arguments), weights

    def summarize(self, chunk: Chunk, folds: int) -> Cells:
        values, weights = self._per_query(chunk)
        return weighted_sum(query_entries(chunk, self.key), values, weights, 1, folds)


@dataclass(frozen=True)
class QueryMaximum(QueryTotal):
    """The largest weighted value instead; NaN for a slice with no query."""

    def summarize(self, chunk: Chunk, folds: int) -> Cells:
        values, weights = self._per_query(chunk)
        assert values is not None
        entries = query_entries(chunk, self.key)
        grouping, picked = entries.grouping(folds), entries.pick(values if weights is None else values * weights)
        return Cells(grouping.ids, largest(grouping, picked[None].astype(np.float64)), 1, folds, largest)

    def finish(self, state: Cells, count: int, without_fold: int | None) -> Array:
        maxima: Array = state.dense(count, without_fold, fill=np.nan)[0]
        return maxima
