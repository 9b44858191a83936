"""Values, with how far sampling noise may have moved them."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from ..arrays import Array
from ..metrics.values import Scalar
from .noise import standard_error


class Estimate(Protocol):
    @property
    def value(self) -> Array: ...

    def can_tell(self, as_proof: bool) -> Array:
        """Where there is enough data to bound the true value."""

    def bounds(self, risk: float, as_proof: bool) -> tuple[Array, Array]:
        """A lower and an upper bound on the true value, each wrong with at most this probability."""


@dataclass(frozen=True)
class Jackknifed:
    """One value a slice."""

    value: Array
    error: Array  # the standard error: NaN if the slice is too small, 0 if every fold gives the same value
    degrees_of_freedom: int | None  # None for values that are exact, such as counts

    @staticmethod
    def of(scalar: Scalar) -> "Jackknifed":
        if (interval := scalar.interval) is None:
            return Jackknifed(scalar.value, np.zeros(len(scalar.value)), None)
        error = interval.standard_error
        if interval.replicates is not None:  # a slice that is large enough has them, even if they do not vary
            error = np.where(np.isnan(error) & np.isfinite(interval.replicates).all(axis=1), 0.0, error)
        return Jackknifed(scalar.value, error, interval.degrees_of_freedom)

    def take(self, ids: Array) -> "Jackknifed":
        return replace(self, value=self.value[ids], error=self.error[ids])

    def can_tell(self, as_proof: bool) -> Array:
        # A value that does not vary can convict: a constant model has an AUC of 0.5 in every fold. It cannot acquit:
        # a recall of 1 on a dozen positives does not vary either.
        return self.error > 0 if as_proof and self.degrees_of_freedom else self.error >= 0

    def bounds(self, risk: float, as_proof: bool) -> tuple[Array, Array]:
        if self.degrees_of_freedom is None:
            return self.value, self.value
        from scipy.special import stdtrit

        margin = np.where(self.can_tell(as_proof), -stdtrit(self.degrees_of_freedom, risk) * self.error, np.inf)
        return self.value - margin, self.value + margin


def absolute_change(change: Scalar, candidate: Scalar | None, as_proof: bool) -> Jackknifed:
    return _with_fallback(Jackknifed.of(change), candidate, 1.0, as_proof)


def relative_change(change: Scalar, candidate: Scalar, baseline: Scalar, bound: float, as_proof: bool) -> Jackknifed:
    """The change over the baseline's magnitude, with the error that decides whether it is beyond this bound."""
    absolute = Jackknifed.of(change)
    magnitude = np.where(baseline.value == 0, np.nan, np.abs(baseline.value))
    error = absolute.error
    if change.interval and baseline.interval:
        changes, baselines = change.interval.replicates, baseline.interval.replicates
        if changes is not None and baselines is not None:
            # Fieller's test: `change - bound * |baseline|` has the same sign as `ratio - bound`, and unlike the ratio
            # it stays well behaved when the baseline is near 0.
            error = np.where(error > 0, standard_error(changes - bound * np.abs(baselines)), error)
    relative = replace(absolute, value=change.value / magnitude, error=error / magnitude)
    return _with_fallback(relative, candidate, magnitude, as_proof)


def _with_fallback(change: Jackknifed, candidate: Scalar | None, scale: Array | float, as_proof: bool) -> Jackknifed:
    """Two models that agree in every fold may still prove a tolerance, by the candidate's own, wider, error."""
    if not as_proof or candidate is None:
        return change
    return replace(change, error=np.where(change.error == 0, Jackknifed.of(candidate).error / scale, change.error))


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

    def bounds(self, risk: float, as_proof: bool) -> tuple[Array, Array]:
        candidate_low, candidate_high = self.candidate.bounds(risk / 2, as_proof)
        baseline_low, baseline_high = self.baseline.bounds(risk / 2, as_proof)
        low, high = candidate_low - baseline_high, candidate_high - baseline_low
        if not self.is_relative:
            return low, high
        least = np.maximum(np.maximum(baseline_low, -baseline_high), np.finfo(float).tiny)
        most = np.maximum(np.abs(baseline_low), np.abs(baseline_high))
        return low / np.where(low < 0, least, most), high / np.where(high > 0, least, most)
