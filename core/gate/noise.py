"""Jackknife errors of quantities that are derived from metrics' replicates."""

import numpy as np

from ..arrays import Array
from ..metrics.values import Interval

MIN_ROWS = 100


def standard_error(replicates: Array) -> Array:
    error: Array = np.sqrt((replicates.shape[1] - 1) * replicates.var(axis=1))
    return error


def skew(replicates: Array) -> Array:
    """The skewness of the estimate itself; 0 where the replicates do not vary."""
    deviations = replicates.mean(axis=1, keepdims=True) - replicates  # leaving out a high fold lowers the value
    squares = deviations * deviations
    spread = squares.sum(axis=1) ** 1.5
    ratio: Array = np.divide((squares * deviations).sum(axis=1), spread, out=np.zeros(len(spread)), where=spread > 0)
    return ratio


def interval_of(value: Array, replicates: Array) -> Interval:
    from scipy.special import stdtrit

    freedom, error = replicates.shape[1] - 1, standard_error(replicates)
    error = np.where(error > 1e-12 * np.abs(value), error, np.nan)
    margin = stdtrit(freedom, 0.975) * error
    return Interval(value - margin, value + margin, error, freedom, replicates)
