"""What a worker keeps of its rows for the search: a few sums for each level and each pair of levels."""

import functools
import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from ..arrays import Array
from .levels import Levels
from .moments import row_terms
from .spread import Spread
from .tables import Table, levels_to_keep


@dataclass(frozen=True)
class DiscoveryState:
    """Its size depends on the number of features, and not on the number of rows or of distinct values."""

    tables: Mapping[tuple[str, ...], Table] = field(default_factory=dict)  # the key () has the sums over all rows
    spreads: tuple[Spread, ...] = ()  # of the loss and, given a baseline, of the loss minus the baseline's
    weighted: bool = False

    @classmethod
    def of(cls, levels: Mapping[str, Levels], outcomes: list[Array], weights: Array | None) -> "DiscoveryState":
        terms = row_terms(outcomes, weights)
        tables: dict[tuple[str, ...], Table] = {(): Table((), terms.sum(axis=0))}
        tabulator = _Tabulator(terms)
        for names in itertools.chain(itertools.combinations(levels, 1), itertools.combinations(levels, 2)):
            tables[names] = tabulator.tabulate([levels[name] for name in names])
        return cls(tables, tuple(Spread.of(outcome, weights) for outcome in outcomes), weights is not None)

    @staticmethod
    def merge(states: Iterable["DiscoveryState"]) -> "DiscoveryState":
        return functools.reduce(DiscoveryState._add, states, DiscoveryState())

    def _add(self, other: "DiscoveryState") -> "DiscoveryState":
        if not self.tables or not other.tables:
            return self if self.tables else other
        tables = {names: table.merge(other.tables[names]) for names, table in self.tables.items()}
        return DiscoveryState(tables, tuple(map(Spread.merge, self.spreads, other.spreads)), self.weighted)

    @property
    def nbytes(self) -> int:
        tables = sum(table.sums.nbytes for table in self.tables.values())
        return tables + sum(spread.sums.nbytes for spread in self.spreads)


class _Tabulator:
    """Sums rows into cells as a sparse matrix product, which adds all the terms in one pass, unlike `np.bincount`."""

    def __init__(self, terms: Array) -> None:
        self._terms = terms
        self._one_each = np.arange(len(terms) + 1, dtype=np.int32)
        self._ones = np.ones(len(terms))

    def tabulate(self, features: list[Levels]) -> Table:
        limits = levels_to_keep([len(levels.labels) for levels in features], [levels.bucketed for levels in features])
        axes, codes = zip(*map(Levels.keep, features, limits), strict=True)
        splits = [levels.row_splits for levels in features]
        shape = [limit + 1 for limit in limits]  # one more, for rows with no kept level

        if len(features) == 1:
            sums = self._indicator(codes[0], splits[0], shape[0]) @ self._terms
        elif splits[0] is None or splits[1] is None:
            lists = splits[1] if splits[0] is None else splits[0]
            first, second = (
                own if lists is None or own_splits is lists else np.repeat(own, np.diff(lists))
                for own, own_splits in zip(codes, splits, strict=True)
            )
            sums = self._indicator(first * np.int32(shape[1]) + second, lists, shape[0] * shape[1]) @ self._terms
        else:
            # Two lists: a product for each term, which never spells out every combination in a row.
            first, second = map(self._indicator, codes, splits, shape)
            sums = np.stack([(first.multiply(term) @ second.T).toarray() for term in self._terms.T], axis=-1)
        return Table(axes, sums.reshape(*shape, -1)[tuple(map(slice, limits))].copy())

    def _indicator(self, cells: Array, row_splits: Array | None, count: int) -> sparse.csc_array:
        """[cells, rows]: 1 where the row is in the cell."""
        if row_splits is None:
            return sparse.csc_array((self._ones, cells, self._one_each), shape=(count, len(self._terms)))
        return sparse.csc_array((np.ones(len(cells)), cells, row_splits), shape=(count, len(self._terms)))
