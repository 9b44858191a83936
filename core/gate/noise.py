"""What sampling noise can do to a value, beyond what its standard error says."""

import numpy as np

from ..arrays import Array
from ..metrics.series import MIN_ROWS
from ..metrics.values import Scalar


def skew(replicates: Array) -> Array:
    """The skewness of the estimate itself; 0 where the replicates do not vary."""
    deviations = replicates.mean(axis=1, keepdims=True) - replicates  # leaving out a high fold lowers the value
    squares = deviations * deviations
    spread = squares.sum(axis=1) ** 1.5
    ratio: Array = np.divide((squares * deviations).sum(axis=1), spread, out=np.zeros(len(spread)), where=spread > 0)
    return ratio


def too_thin(scalars: list[Scalar], rows: Array) -> Array:
    """The slices where a NaN may be chance, such as a precision where none of a few rows was predicted positive.

    How many rows a metric needs shows in the other slices: some as large as this one have a value but no interval.
    The scalars are one metric's, of each model that is compared. A slice where one of them can tell is not thin.
    """
    largest, thin = MIN_ROWS - 1, np.ones(len(rows), bool)
    for scalar in scalars:
        if scalar.interval and scalar.interval.replicates is not None:
            untold = np.isnan(scalar.interval.replicates).any(axis=1)
            largest = rows[untold & ~np.isnan(scalar.value)].max(initial=largest)
            thin &= untold
    return thin & (rows <= largest)
