"""The array type of every signature, and index arithmetic on runs of rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def splits_of(lengths: Array) -> Array:
    """Where each run starts, and then where the last one ends."""
    splits = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=splits[1:])
    return splits


def groups_of(numbers: Array) -> Iterator[tuple[int, Array]]:
    """Each number that occurs, with its positions in rising order. None is negative."""
    sizes = np.bincount(numbers)
    order = np.argsort(numbers.astype(np.min_scalar_type(len(sizes))), kind="stable")  # a radix sort, up to 16 bits
    present = np.flatnonzero(sizes)
    return zip(present.tolist(), np.split(order, np.cumsum(sizes[present]))[:-1], strict=True)


def distinct_pairs(first: Array, second: Array, bound: int) -> tuple[Array, Array]:
    """Each pair once, sorted. `second` is below `bound`."""
    pairs = np.sort(first * bound + second)
    return np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], max(bound, 1))


def expand_runs(starts: Array, lengths: Array) -> Array:
    """The ranges `start ... start + length - 1`, one after another."""
    splits = splits_of(lengths)
    positions: Array = np.repeat(starts - splits[:-1], lengths) + np.arange(splits[-1])
    return positions
