"""95% intervals from the values that a metric takes when each fold of the rows is left out in turn."""

import numpy as np

from ..arrays import Array
from .statistics.base import FOLDS
from .values import Interval

_T_QUANTILE = 2.093024054408263  # Student's t at 0.975, with FOLDS - 1 degrees of freedom


def standard_error(replicates: Array) -> Array:
    error: Array = np.sqrt((replicates.shape[1] - 1) * replicates.var(axis=1))
    return error


def interval_of(value: Array, replicates: Array, support: Array | None = None) -> Interval:
    """A value that is the same in every fold gets none: a recall of 1 on a dozen positives is not certain."""
    error = standard_error(replicates)
    error = np.where(error > 1e-12 * np.abs(replicates).max(axis=1), error, np.nan)
    return Interval(value - _T_QUANTILE * error, value + _T_QUANTILE * error, error, FOLDS - 1, replicates, support)
