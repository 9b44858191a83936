"""Changes of type that lose nothing but a float's last digits."""

from typing import Any

import numpy as np

from ..arrays import Array


def cast_numbers(values: Array, dtype: Any) -> tuple[Array, Array]:
    """The values as `dtype`, and the flat positions of those that it cannot hold: a fraction, or one out of range."""
    if values.dtype == dtype:
        return values, np.empty(0, np.int64)
    with np.errstate(invalid="ignore", over="ignore"):
        cast = values.astype(dtype)
        lost = cast != values if np.dtype(dtype).kind in "iub" else np.isinf(cast) & ~np.isinf(values)
    return cast, np.flatnonzero(lost)
