"""Where to cut a numeric feature, judging by a sample that may be the start of a sorted file."""

import math

import numpy as np

from ..arrays import Array

# Deciles, and one more cut in each tail, since trouble often sits at the extremes.
QUANTILES = np.array([0.02, *np.arange(1, 10) / 10, 0.98])
_LEEWAY = 0.25  # a cut may move this share of the way to the next one, to land on a round number


def choose_boundaries(sample: Array) -> tuple[float, ...]:
    """Round numbers near the sample's quantiles, and ever wider steps beyond its range on both sides."""
    finite = sample[np.isfinite(sample)].astype(np.float64)
    if not len(finite):
        finite = np.zeros(1)
    gaps = np.diff([0, *QUANTILES, 1])
    leeway = _LEEWAY * np.minimum(gaps[:-1], gaps[1:])
    windows = np.quantile(finite, [QUANTILES - leeway, QUANTILES + leeway], method="higher").T
    cuts = [_roundest(low, high) for low, high in windows.tolist()]

    lowest, highest = float(finite.min()), float(finite.max())
    # A value that many rows share, such as a tip of 0, gets a bucket to itself.
    cuts += [
        _roundest((low + above) / 2, above)
        for low, high in windows.tolist()
        if low == high < highest
        for above in [float(finite[finite > low].min())]
    ]
    # Only buckets that hold rows cost anything, so these are free unless the sample was unlike the rest.
    span = highest - lowest or abs(highest) or 1.0
    for step in (span * 1.5 ** np.arange(-2, 30)).tolist():
        cuts += [_roundest(highest + step, highest + 1.2 * step), _roundest(lowest - 1.2 * step, lowest - step)]
    if sample.dtype.kind != "f":
        cuts = [float(math.ceil(cut)) for cut in cuts]
    return tuple(sorted({cut for cut in cuts if math.isfinite(cut)}))


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` to `high`."""
    if low <= 0 <= high:
        return 0.0
    middle = low / 2 + high / 2
    spellings = (float(f"{middle:.{digits}g}") for digits in range(1, 17))
    return next((number for number in spellings if low <= number <= high), middle)
