"""The array type of every signature, and index arithmetic on runs of rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def splits_of(lengths: Array) -> Array:
    """Where each run starts, and then where the last one ends."""
    splits = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=splits[1:])
    return splits


def expand_runs(starts: Array, lengths: Array) -> Array:
    """The ranges `start ... start + length - 1`, one after another."""
    splits = splits_of(lengths)
    positions: Array = np.repeat(starts - splits[:-1], lengths) + np.arange(splits[-1])
    return positions
