"""Which slices a report keeps when it cannot keep them all."""

from collections.abc import Sequence

import numpy as np

from ...arrays import Array
from ...metrics.slice_table import SliceTable
from ...slicing.keys import OVERALL

_ENOUGH_ROWS = 30  # below it, an extreme value is usually noise


def rank_slices(table: SliceTable, failing: Sequence[Array] = ()) -> Array:
    """Positions in the table, most worth showing first.

    The overall slice; then those that failed, the rules taking turns (`failing` has each rule's positions, worst
    first); then in turns the largest slices and those at either extreme of each metric; hidden ones last.
    """
    count = len(table)
    failed_turn, turn = np.full(count, count), np.full(count, count)
    for positions in failing:
        np.minimum.at(failed_turn, positions, np.arange(len(positions)))

    turn[np.argsort(-table.rows, kind="stable")] = np.arange(count)
    telling = ~table.hidden & (table.rows >= min(_ENOUGH_ROWS, np.median(table.rows) if count else 0))
    for scalar in table.scalars.values():
        known = np.flatnonzero(telling & ~np.isnan(scalar.value))
        rising, steps = known[np.argsort(scalar.value[known])], np.arange(len(known))
        turn[rising] = np.minimum(turn[rising], np.minimum(steps, steps[::-1]))

    is_part = np.array([key != OVERALL for key in table.keys], bool)
    return np.lexsort((-table.rows, turn, table.hidden, failed_turn, is_part))
