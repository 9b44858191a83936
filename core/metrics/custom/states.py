"""A metric whose state is an object that merges. It costs a call for each slice of each chunk of rows."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from ...arrays import Array, groups_of
from ...errors import InputError
from ..measure import Measure, Target
from ..statistics.base import Statistic
from ..statistics.cells import Cells, Grouping
from ..statistics.chunk import Chunk
from ..statistics.totals import Total
from ..view import View
from .calling import Code, plain_arrays

Start = Callable[[Code, Array, Array, Array], Any]  # a state from labels, predictions and weights


@dataclass(frozen=True)
class _Held:
    code: Code
    state: Any

    @property
    def nbytes(self) -> int:
        return sum(getattr(value, "nbytes", 8) for value in getattr(self.state, "__dict__", {}).values())


def _members(grouping: Grouping) -> list[Array]:
    """The positions of each cell's entries."""
    return [members for _, members in groups_of(grouping.slots)]


def _merge_states(grouping: Grouping, values: Array) -> Array:
    merged = np.empty((1, len(grouping.ids)), object)
    for cell, members in enumerate(_members(grouping)):
        code = values[0, members[0]].code
        with code.running():
            # The jackknife merges each state many times, and a `merge` may work in place.
            states = (deepcopy(held.state) for held in values[0, members])
            merged[0, cell] = _Held(code, reduce(lambda first, second: first.merge(second), states))
    return merged


@dataclass(frozen=True)
class CustomStates(Statistic):
    view: View
    code: Code
    start: Start

    def summarize(self, chunk: Chunk, folds: int) -> Cells:
        view, groups = self.view, self.view.groups
        examples, weights = chunk.examples(view), chunk.example_weights(view)
        weights = np.ones(len(examples)) if weights is None else weights
        columns = [plain_arrays(examples, column if view.apart else None) for column in range(groups)]
        entries = chunk.entries(view, groups, apart=True)
        grouping = entries.grouping(folds)
        states = np.empty((1, len(grouping.ids)), object)
        with self.code.running():
            for cell, members in enumerate(_members(grouping)):
                rows, column = np.divmod(entries.index[members], groups)
                labels, predictions = columns[column[0]]
                states[0, cell] = _Held(
                    self.code, self.start(self.code, labels[rows], predictions[rows], weights[rows])
                )
        return Cells(grouping.ids, states, groups, folds, _merge_states)

    def empty(self, folds: int) -> Cells:
        return Cells(np.zeros(0, np.int64), np.empty((1, 0), object), self.view.groups, folds, _merge_states)

    def finish(self, state: Cells, count: int, without_fold: int | None) -> list[Any]:
        """What `compute` gives for each group; None for one with no rows."""
        cells = state.unfolded(count, without_fold)
        results: list[Any] = [None] * (count * self.view.groups)
        with self.code.running():
            for position, held in zip(cells.ids, cells.values[0], strict=True):
                results[position] = held.state.compute()
        return results


def start_from_batch(code: Code, labels: Array, predictions: Array, weights: Array) -> Any:
    return code.load().from_batch(labels, predictions, weights, **code.arguments)


def state_measure(
    target: Target, code: Code, start: Start, entry: str | None = None, shape: tuple[int, ...] = ()
) -> Measure:
    """`entry` picks one value from a result that is a dict."""

    def formula(results: list[Any], weight: Array) -> Array:
        values = np.full((len(results), *shape), np.nan)
        with code.running():
            for position, result in enumerate(results):
                if result is not None:
                    value = np.asarray(result if entry is None else result[entry], np.float64)
                    if value.size != values[position].size:
                        raise InputError(
                            f"the metric {code} computed {value.size} numbers, not {values[position].size}"
                        )
                    values[position] = value.reshape(shape)
        return values

    inputs = (CustomStates(target.view, code, start), Total(target.view))
    return Measure(formula, inputs, lambda _, weight: weight == 0, kind="structured" if shape else "scalar")
