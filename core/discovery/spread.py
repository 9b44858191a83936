"""How an outcome is distributed over all rows, and so how far chance alone can move a slice's mean."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..data.column import Column

_TILTS = 2.0 ** np.arange(-16, 10, 0.125)  # in units of one over the standard deviation


@dataclass(frozen=True)
class Spread:
    """A sparse histogram of (weight, outcome), in bins of equal relative width, which suit any scale."""

    bins: Array
    sums: Array  # [3, bins]: rows, weight, weight times outcome

    @classmethod
    def of(cls, outcome: Array, weights: Array | None) -> "Spread":
        bins = _leading_bits(outcome, mantissa_bits=4)
        if weights is None:
            weights = np.ones(len(outcome))
        else:
            bins = bins << 16 | _leading_bits(weights, mantissa_bits=2)
        return cls._summed(bins, [np.ones(len(outcome)), weights, weights * outcome])

    def merge(self, other: "Spread") -> "Spread":
        return self._summed(np.concatenate([self.bins, other.bins]), list(np.hstack([self.sums, other.sums])))

    @classmethod
    def _summed(cls, bins: Array, terms: list[Array]) -> "Spread":
        codes, distinct = Column(bins).coded()
        return cls(distinct, np.stack([np.bincount(codes, term, len(distinct)) for term in terms]))


class Chance:
    """Chernoff's bound on the chance that rows drawn at random exceed the overall mean by as much as a slice does.

    It holds for any distribution, however skewed, and by Hoeffding's theorem also for draws without replacement.
    """

    def __init__(self, spread: Spread) -> None:
        rows, weight, total = spread.sums
        self._rows = rows.sum()
        deviations = (total - weight * total.sum() / weight.sum()) / rows
        shares = rows / self._rows
        self._upper, self._lower = _RateFunction(deviations, shares), _RateFunction(-deviations, shares)

    def log_bound(self, rows: Array, excess: Array) -> Array:
        """For slices of this many rows, in which weight times (outcome - overall mean) adds up to `excess`."""
        # The other rows must then fall as far short, which gives the sharper bound for a large slice.
        others = np.maximum(self._rows - rows, 1)
        return np.asarray(-np.maximum(rows * self._upper(excess / rows), others * self._lower(excess / others)))


class _RateFunction:
    """The largest `tilt * mean - log E exp(tilt * x)` over a grid of tilts. Any tilt gives a valid bound."""

    def __init__(self, values: Array, shares: Array) -> None:
        self._tilts = np.append(0, _TILTS / (np.sqrt(shares @ values**2) or 1.0))
        top = values.max()
        self._cumulants = np.array([t * top + np.log(shares @ np.exp(t * (values - top))) for t in self._tilts])
        # The means at which each tilt gives way to the next.
        self._handovers = np.maximum.accumulate(np.diff(self._cumulants) / np.diff(self._tilts))

    def __call__(self, means: Array) -> Array:
        best = np.searchsorted(self._handovers, means)
        return np.asarray(self._tilts[best] * means - self._cumulants[best])


def _leading_bits(values: Array, mantissa_bits: int) -> Array:
    """The sign, exponent and first few bits of the mantissa."""
    return np.asarray((values.view(np.uint64) >> np.uint64(52 - mantissa_bits)).view(np.int64))
