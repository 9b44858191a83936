"""Values, with how far sampling noise may have moved them."""

import math
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from ..arrays import Array
from ..metrics.jackknife import standard_error
from ..metrics.values import Scalar
from .noise import skew

# With fewer rows of the rarer outcome, AUC was falsely proved in 10% of simulated runs, not 5%.
MIN_SUPPORT_FOR_PROOF = 30


class Estimate(Protocol):
    @property
    def value(self) -> Array: ...

    def can_tell(self, as_proof: bool) -> Array:
        """Where there is enough data to bound the true value."""

    def bounds(self, risk: float) -> tuple[Array, Array]:
        """A lower and an upper bound on the true value, each wrong with at most this probability."""


@dataclass(frozen=True)
class Jackknifed:
    """One value a slice."""

    value: Array
    error: Array  # the standard error: NaN if the slice is too small, 0 if every fold gives the same value
    skew: Array
    support: Array  # the effective rows that decide the value
    step: Array  # about how far one contrary row would move it
    degrees_of_freedom: int | None  # None for values that are exact, such as counts

    @staticmethod
    def of(scalar: Scalar, size: Array | None = None) -> "Jackknifed":
        """`size` is the metric's own value, where the scalar is a change in it."""
        zeros = np.zeros(len(scalar.value))
        if (interval := scalar.interval) is None:
            return Jackknifed(scalar.value, zeros, zeros, zeros + np.inf, zeros, None)
        if (replicates := interval.replicates) is None or interval.support is None:
            return Jackknifed(scalar.value, interval.standard_error, zeros, zeros, zeros, interval.degrees_of_freedom)
        # A slice that is large enough has replicates, even if they do not vary.
        error = np.where(
            np.isnan(interval.standard_error) & np.isfinite(replicates).all(axis=1), 0, interval.standard_error
        )
        # A row moves a rate by 1 over its rows, and a larger metric by more.
        step = np.fmax(np.abs(scalar.value if size is None else size), 1) / np.fmax(interval.support, 1)
        return Jackknifed(scalar.value, error, skew(replicates), interval.support, step, interval.degrees_of_freedom)

    def take(self, ids: Array) -> "Jackknifed":
        value, error, skews, support, step = (
            each[ids] for each in (self.value, self.error, self.skew, self.support, self.step)
        )
        return Jackknifed(value, error, skews, support, step, self.degrees_of_freedom)

    def can_tell(self, as_proof: bool) -> Array:
        told: Array = (self.error >= 0) & (self.support >= MIN_SUPPORT_FOR_PROOF * as_proof)
        return told

    def bounds(self, risk: float) -> tuple[Array, Array]:
        if self.degrees_of_freedom is None:
            return self.value, self.value
        from scipy.special import stdtrit

        t = -stdtrit(self.degrees_of_freedom, risk)
        # A sample that lacks its share of a long tail also understates the error, so that side is widened by the first
        # term of the Cornish-Fisher expansion. The other is not narrowed, as 20 folds measure skew only roughly.
        lean = self.skew * (2 * t * t + 1) / 6
        # With no spread, the rule of three: contrary rows at this rate would all be missed with probability `risk`.
        unseen = -math.log(risk) * self.step
        below, above = (
            np.select([self.error > 0, self.error == 0], [(t + np.fmax(side * lean, 0)) * self.error, unseen], np.inf)
            for side in (-1, 1)
        )
        return self.value - below, self.value + above


def relative_change(absolute: Jackknifed, change: Scalar, baseline: Scalar, bound: float) -> Jackknifed:
    """The change over the baseline's magnitude, with the error that decides whether it is beyond this bound."""
    if change.interval and baseline.interval:
        changes, baselines = change.interval.replicates, baseline.interval.replicates
        if changes is not None and baselines is not None:
            # Fieller's test: `change - bound * |baseline|` has the same sign as `ratio - bound`, and unlike the ratio
            # it stays well behaved when the baseline is near 0.
            excess = changes - bound * np.abs(baselines)
            error = np.where(absolute.error > 0, standard_error(excess), absolute.error)
            absolute = replace(absolute, error=error, skew=skew(excess))
    size = np.where(baseline.value == 0, np.nan, np.abs(baseline.value))
    return replace(absolute, value=absolute.value / size, error=absolute.error / size, step=absolute.step / size)


@dataclass(frozen=True)
class UnpairedChange:
    """The change between two estimates that have no replicates to pair, bounded by the worst case of their bounds."""

    candidate: Estimate
    baseline: Estimate
    is_relative: bool

    @property
    def value(self) -> Array:
        baseline = self.baseline.value
        change: Array = self.candidate.value - baseline
        return change / np.where(baseline == 0, np.nan, np.abs(baseline)) if self.is_relative else change

    def can_tell(self, as_proof: bool) -> Array:
        both: Array = self.candidate.can_tell(as_proof) & self.baseline.can_tell(as_proof)
        return both

    def bounds(self, risk: float) -> tuple[Array, Array]:
        candidate_low, candidate_high = self.candidate.bounds(risk / 2)
        baseline_low, baseline_high = self.baseline.bounds(risk / 2)
        low, high = candidate_low - baseline_high, candidate_high - baseline_low
        if not self.is_relative:
            return low, high
        least = np.maximum(np.maximum(baseline_low, -baseline_high), np.finfo(float).tiny)
        most = np.maximum(np.abs(baseline_low), np.abs(baseline_high))
        return low / np.where(low < 0, least, most), high / np.where(high > 0, least, most)
