"""One measure of one output, and the keys under which its values are reported."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from ..arrays import Array
from .families.calibration import label
from .keys import MetricKey
from .measure import Measure, Target, ratio
from .selections import Selection
from .statistics.base import Statistic
from .statistics.queries import QueryTotal
from .statistics.totals import ColumnProduct, RowWeight, Total
from .values import Structured, Vector

Finished = Callable[[Statistic], Any]

MIN_ROWS = 100  # effective rows, or queries, below which the jackknife misleads
MIN_OF_EACH_OUTCOME = 10


@dataclass(frozen=True)
class Series:
    measure: Measure
    target: Target
    selection: Selection
    keys: tuple[MetricKey, ...]  # one for each group of the view, or else they all share one value
    labelled: bool

    @property
    def has_interval(self) -> bool:
        return self.measure.kind == "scalar" and self.measure.sampling != "exact"

    @property
    def inputs(self) -> tuple[Statistic, ...]:
        """What its values are computed from."""
        return (*self.measure.inputs, *([self._positives] if self._weighs_by_labels else []))

    @property
    def size_inputs(self) -> tuple[Statistic, ...]:
        """What tells whether a slice is large enough for an interval."""
        return (*self._weights, *([Total(self.target.view), self._positives] if self._counts_outcomes else []))

    def values(self, finished: Finished) -> Array:
        """[keys, slices]."""
        table = self._table(self.measure.formula, finished)
        if self._averages:
            weights = self._class_weights(table, finished)
            table = ratio(np.where(weights > 0, table * weights, 0).sum(axis=0), weights.sum(axis=0))[None]
        return np.broadcast_to(table, (len(self.keys), table.shape[1]))

    def undefined(self, values: Array, finished: Finished) -> Array:
        if self.measure.undefined is None:
            return np.zeros(values.shape, bool)
        table = self._table(self.measure.undefined, finished)
        if self._averages:
            counted = self._class_weights(self._table(self.measure.formula, finished), finished) > 0
            table = np.atleast_2d((table & counted).any(axis=0) | (table | ~counted).all(axis=0))
        undefined: Array = table & np.isnan(values)
        return undefined

    def support(self, finished: Finished) -> Array:
        """[keys, slices]: the effective rows that decide the value; 0 for a slice too small to have an interval."""
        weight, squares = map(finished, self._weights)
        rows = np.nan_to_num(ratio(weight**2, squares))[None] * (1 + 1e-9)
        least, scores = rows, rows * self.target.view.width / self.target.view.groups
        if self._counts_outcomes:
            shares = self._by_group(ratio(finished(self._positives), finished(Total(self.target.view))))
            least = np.minimum(least, np.minimum(shares, 1 - shares) * scores)
        if self.measure.rests_on and not self._averages:
            least = np.minimum(least, self._table(self.measure.rests_on, finished) * scores)
        least = np.where((rows >= MIN_ROWS) & (least >= MIN_OF_EACH_OUTCOME), least, 0)
        return np.broadcast_to(least, (len(self.keys), least.shape[1]))

    def structured(self, finished: Finished) -> Iterator[tuple[MetricKey, Structured]]:
        result = self.measure.formula(*map(finished, self.measure.inputs))
        result = Vector(result) if isinstance(result, np.ndarray) else result
        groups = self.target.view.groups
        tables = {f.name: table for f in fields(result) if np.ndim(table := getattr(result, f.name)) > 1}
        for index, key in enumerate(self.keys):
            yield key, replace(result, **{name: table[index % groups :: groups] for name, table in tables.items()})

    def _table(self, function: Callable[..., Array], finished: Finished) -> Array:
        return self._by_group(function(*map(finished, self.measure.inputs)))

    def _by_group(self, flat: Array) -> Array:
        return flat.reshape(-1, self.target.view.groups).T

    @property
    def _averages(self) -> bool:
        return self.target.view.averaged

    @property
    def _positives(self) -> Total:
        return Total(self.target.view, label)

    @property
    def _weighs_by_labels(self) -> bool:
        selection = self.selection
        if not self._averages or selection.of_ranks or self.target.view.encoding.labels == "none":
            return False
        return selection.aggregation == "weighted_macro_average" or not selection.classes

    def _class_weights(self, table: Array, finished: Finished) -> Array:
        weights = np.broadcast_to(np.array(self.selection.class_weights or [1.0])[:, None], table.shape)
        if not self._weighs_by_labels:
            return weights
        positives = self._by_group(finished(self._positives))
        # With no list of classes, one that a slice lacks is left out, unless it has a value all the same.
        by_labels = self.selection.aggregation == "weighted_macro_average"
        scaled: Array = weights * (positives if by_labels else (positives > 0) | ~np.isnan(table))
        return scaled

    @property
    def _weights(self) -> tuple[Statistic, Statistic]:
        """The sum of the units' weights, and of their squares."""
        whole, last = self.target.view.whole, self.measure.inputs[-1]
        if isinstance(last, QueryTotal | ColumnProduct):  # the denominator says which units count
            return last, replace(last, power=2)
        unit = QueryTotal(whole, last.query_key) if last.query_key else RowWeight(whole)
        return unit, replace(unit, power=2) if whole.weighted else unit

    @property
    def _counts_outcomes(self) -> bool:
        view = self.target.view
        is_binary = self.target.profile.binary_labels and view.width == view.groups and not self._averages
        return self.labelled and is_binary and not self.measure.rests_on and not self.measure.inputs[-1].query_key
