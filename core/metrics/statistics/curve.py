"""ROC and precision-recall curves of many groups, as one flat run of steps."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import Array


@dataclass(frozen=True)
class Confusion:
    tp: Array
    fp: Array
    tn: Array
    fn: Array

    @property
    def positives(self) -> Array:
        total: Array = self.tp + self.fn
        return total

    @property
    def negatives(self) -> Array:
        total: Array = self.fp + self.tn
        return total

    @property
    def total(self) -> Array:
        total: Array = self.positives + self.negatives
        return total


@dataclass(frozen=True)
class Curve:
    """Each step lowers a group's threshold, so that some more weight is predicted positive."""

    count: int  # of groups
    groups: Array  # rising; parallel to the rest
    thresholds: Array  # the highest that takes in this step; -inf if none does
    new_positives: Array
    new_negatives: Array
    top: float = np.inf  # the highest threshold there is. A step that it takes in has no point before it
    spread: Array | None = None  # the step stands for a run of close scores, not for a tie

    @cached_property
    def _bounds(self) -> Array:
        return np.searchsorted(self.groups, np.arange(self.count + 1))

    def _running(self, steps: Array) -> tuple[Array, Array, Array]:
        """Within each group: the sum before each step, the sum after it, and the total."""
        # One running sum serves all groups. Scaled alike, by powers of two, a heavy one cannot drown a light one.
        sizes = np.diff(self._bounds)
        scale = np.ldexp(1.0, np.frexp(self.sum(steps))[1])
        scales = np.repeat(scale, sizes)
        running = np.concatenate([[0.0], np.cumsum(steps / scales)])
        at_bounds = running[self._bounds]
        offsets = np.repeat(at_bounds[:-1], sizes)
        return (running[:-1] - offsets) * scales, (running[1:] - offsets) * scales, np.diff(at_bounds) * scale

    @cached_property
    def _tp(self) -> tuple[Array, Array, Array]:
        return self._running(self.new_positives)

    @cached_property
    def _fp(self) -> tuple[Array, Array, Array]:
        return self._running(self.new_negatives)

    @property
    def positives(self) -> Array:
        return self._tp[2]

    @property
    def negatives(self) -> Array:
        return self._fp[2]

    @property
    def true_positives_before(self) -> Array:
        return self._tp[0]

    @property
    def false_positives_before(self) -> Array:
        return self._fp[0]

    @cached_property
    def before(self) -> Confusion:
        return self._confusion(self._tp[0], self._fp[0])

    @cached_property
    def after(self) -> Confusion:
        return self._confusion(self._tp[1], self._fp[1])

    @cached_property
    def between_points(self) -> Array:
        """Which steps have a threshold on both sides."""
        inner: Array = (self.thresholds < self.top) & (self.thresholds > -np.inf)
        return inner

    def _confusion(self, tp: Array, fp: Array) -> Confusion:
        return Confusion(tp, fp, self.negatives[self.groups] - fp, self.positives[self.groups] - tp)

    def sum(self, by_step: Array) -> Array:
        return np.bincount(self.groups, by_step, self.count).astype(np.float64, copy=False)

    def max(self, by_step: Array) -> Array:
        """Ignores NaN; NaN for a group with nothing else."""
        result = np.full(self.count, np.nan)
        filled = np.flatnonzero(np.diff(self._bounds))
        result[filled] = np.fmax.reduceat(by_step, self._bounds[filled])
        return result
