"""Scored rows and their slices, with the work that statistics have in common done once."""

from dataclasses import dataclass, field

import numpy as np

from ...arrays import Array, expand_runs
from ...slicing.membership import Membership
from ..examples import Examples
from ..reading import Reading
from ..scored import Scored
from ..view import View
from .cells import Grouping


@dataclass(frozen=True)
class Entries:
    """Each number of a [units, columns] table, once for every slice that its unit is in."""

    index: Array  # into the flattened table
    groups: Array  # slice * groups a slice + group
    folds: Array | None
    group_count: int
    _groupings: dict[int, Grouping] = field(default_factory=dict)

    def pick(self, table: Array) -> Array:
        return table.reshape(-1).take(self.index)

    def widened(self, columns: int, *, apart: bool) -> "Entries":
        if columns == 1:
            return self
        across = np.arange(columns)
        return Entries(
            (self.index[:, None] * columns + across).ravel(),
            (self.groups[:, None] * columns + across).ravel() if apart else np.repeat(self.groups, columns),
            None if self.folds is None else np.repeat(self.folds, columns),
            self.group_count * (columns if apart else 1),
        )

    def grouping(self, folds: int) -> Grouping:
        """By group and fold."""
        if folds not in self._groupings:
            self._groupings[folds] = self._by(self.groups, self.group_count, folds)
        return self._groupings[folds]

    def binned(self, table: Array, bins: int, folds: int) -> Grouping:
        """By group, the bin that the table gives, and fold."""
        ids = self.groups * bins
        ids += self.pick(table)
        return self._by(ids, self.group_count * bins, folds)

    def _by(self, ids: Array, space: int, folds: int) -> Grouping:
        if folds > 1:
            assert self.folds is not None, "intervals need the rows' folds"
            ids = ids * folds + self.folds
        return Grouping(ids, space * folds)


class Chunk(Reading):
    def __init__(self, scored: Scored, membership: Membership) -> None:
        super().__init__(scored)
        self.count = membership.count
        rows = membership.rows.astype(np.int64, copy=False)
        folds = None if scored.folds is None else scored.folds.astype(np.uint8)[rows]
        self.rows = Entries(rows, membership.slices.astype(np.int64, copy=False), folds, membership.count)

    def row_weights(self, view: View) -> Array | None:
        weights = self.scored.heads[view.encoding.head].weights
        return weights.astype(np.float64, copy=False) if view.weighted and weights is not None else None

    def example_weights(self, view: View) -> Array | None:
        weights = self.row_weights(view)
        return None if weights is None else self.examples(view.whole).per_example(weights)

    def score_weights(self, view: View) -> Array | None:
        """[examples, columns]; None for ones."""
        weights = self.example_weights(view)
        if weights is None and not view.column_weights:
            return None
        table = (1.0 if weights is None else weights[:, None]) * np.array(view.column_weights or [1.0])
        return np.broadcast_to(table, self.examples(view).raw_scores.shape)

    def outcomes(self, view: View) -> tuple[Array, Array]:
        """The weight of each score as a positive and as a negative. A label between 0 and 1 is some of each."""

        def make() -> tuple[Array, Array]:
            labels, weights = self.examples(view).labels, self.score_weights(view)
            return (labels, 1 - labels) if weights is None else (labels * weights, (1 - labels) * weights)

        return self.once(("outcomes", view), make)

    def entries(self, view: View, columns: int, *, apart: bool) -> Entries:
        """For a table of [examples, columns]."""
        units, source = self.rows, None
        if view.encoding.sequence:
            source = view.encoding
            units = self.once(("steps", source), lambda: self._steps(self.examples(view.whole)))
        return self.once(("entries", source, columns, apart), lambda: units.widened(columns, apart=apart))

    def score_entries(self, view: View) -> Entries:
        return self.entries(view, view.width, apart=view.apart)

    def _steps(self, examples: Examples) -> Entries:
        assert examples.row_splits is not None
        rows = self.rows
        lengths = np.diff(examples.row_splits)[rows.index]
        return Entries(
            expand_runs(examples.row_splits[rows.index], lengths),
            np.repeat(rows.groups, lengths),
            None if rows.folds is None else np.repeat(rows.folds, lengths),
            self.count,
        )
