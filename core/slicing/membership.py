"""Which rows are in which slices."""

from dataclasses import dataclass

from ..arrays import Array


@dataclass(frozen=True)
class Membership:
    """Pairs of (row, slice). A row is in any number of slices, and in each at most once."""

    rows: Array
    slices: Array  # ids below `count`, parallel to `rows`
    count: int
