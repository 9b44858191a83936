"""Runs a batch through a model in pieces that it accepts, and finds the rows on which it fails."""

from collections.abc import Callable
from typing import Generic, TypeVar

import numpy as np

from ..arrays import Array
from ..errors import BadRowsError, ModelError
from ..graph.failure import RunError

Result = TypeVar("Result")

_PROBES = 16


class Splitter:
    """A graph need not declare that it takes only small batches, so this learns the limit from its failures."""

    def __init__(self, limit: int | None = None) -> None:
        self.limit = limit
        self.has_worked = False

    def run(self, rows: Array, call: Callable[[Array], Result], limit: int | None = None) -> list[Result]:
        """The results of `call` on consecutive pieces of `rows`.

        A row on which it raises RunError even alone is a bad row, unless the model has never worked on any.
        """
        search = _Search(self, rows, call, limit)
        search.attempt(rows)
        if not search.failures:
            return search.results
        bad_rows = np.array(sorted(search.failures))
        first = search.failures[bad_rows[0]]
        if first.in_parser:
            raise BadRowsError(bad_rows, f"the model cannot parse this row: {first}")
        if self.has_worked:
            raise BadRowsError(bad_rows, f"the model fails on this row, and not on others: {first}")
        raise ModelError(f"the model fails on every row: {first}") from first


class _Search(Generic[Result]):
    def __init__(self, splitter: Splitter, rows: Array, call: Callable[[Array], Result], limit: int | None) -> None:
        self.results: list[Result] = []
        self.failures: dict[int, RunError] = {}
        self._splitter = splitter
        self._rows = rows
        self._call = call
        self._limit = limit
        self._hopeless = False

    def attempt(self, rows: Array) -> None:
        start = 0
        while start < len(rows) and not self._hopeless:
            size = min(filter(None, (len(rows), self._limit, self._splitter.limit)))
            piece = rows[start : start + size]
            start += size
            if not self._try(piece) and len(piece) > 1:
                self._bisect(piece)
            if len(self.failures) >= _PROBES and not (self._splitter.has_worked or self._hopeless):
                self._probe(self._rows)

    def _try(self, rows: Array) -> bool:
        try:
            self.results.append(self._call(rows))
        except RunError as error:
            if len(rows) == 1:
                self.failures[rows[0]] = error
            return False
        self._splitter.has_worked = True
        return True

    def _bisect(self, rows: Array) -> None:
        known_failures, half = len(self.failures), (len(rows) + 1) // 2
        self.attempt(rows[:half])
        self.attempt(rows[half:])
        if len(self.failures) == known_failures and not self._hopeless:  # no row is at fault, so their number was
            self._splitter.limit = min(half, self._splitter.limit or half)

    def _probe(self, rows: Array) -> None:
        """Where nothing has worked yet, a few rows from all over say whether anything will."""
        self._hopeless = not any(self._try(rows[[index]]) for index in range(0, len(rows), len(rows) // _PROBES + 1))
