"""Whether a slice's outcome is higher than chance explains."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from ..arrays import Array
from .moments import Moments
from .spread import Chance

Kind = Literal["loss", "regression"]

MIN_EFFECT = 0.01  # as a share of the overall loss; with enough rows, any trifle is significant


@dataclass(frozen=True)
class Judge:
    """Tests slices for one kind of trouble."""

    kind: Kind
    overall: Moments
    chance: Chance
    least_effect: float
    min_rows: int

    def effect(self, slices: Moments) -> Array:
        """The loss minus that of the other rows; or, for a regression, minus the baseline's on the same rows."""
        if self.kind == "regression":
            return slices.mean
        return np.asarray(slices.mean - (self._broadcast(slices) - slices).mean)

    def sure_effect(self, slices: Moments, level: float) -> Array:
        """A lower confidence bound on the effect, since a small slice owes much of its own to having been chosen."""
        variance = slices.variance_of_mean
        if self.kind == "loss":
            variance = variance + (self._broadcast(slices) - slices).variance_of_mean
        return np.asarray(self.effect(slices) + special.stdtrit(slices.effective_rows - 1, level) * np.sqrt(variance))

    def severity(self, slices: Moments) -> Array:
        """The effect, scaled by size so that it peaks at a slice's true extent: both a part and a superset get less."""
        contrast = self.contrast(slices, self._broadcast(slices))
        if self.kind == "loss":
            return contrast
        return np.asarray(np.minimum(contrast, slices.mean * np.sqrt(slices.weight / self.overall.weight)))

    def contrast(self, part: Moments, whole: Moments) -> Array:
        """The root of the variance that is explained by setting `part` apart from the other rows of `whole`."""
        rest = whole - part
        return np.asarray(
            (part.mean - rest.mean) * np.sqrt(part.weight * rest.weight / whole.weight / self.overall.weight)
        )

    def p_values(self, slices: Moments, level: float) -> Array:
        """The larger p-value of two tests, or 1 where it is plainly above `level`.

        A t-test allows for a slice that is noisier than the rest, but trusts the normal curve far into its tail. The
        bound from the overall distribution allows for skew and outliers, but not for a noisier slice.
        """
        p_values = np.ones(slices.rows.shape)
        # A regression has to exceed both zero and the overall change: one that is everywhere is about no slice.
        reference = np.maximum(self.overall.mean, 0) if self.kind == "regression" else self.overall.mean
        bound = self.chance.log_bound(slices.rows, slices.weight * (slices.mean - reference))
        hopeful = (bound <= np.log(level)) & (slices.rows >= self.min_rows)
        chosen = Moments(slices.sums[:, hopeful])
        studentized = p_above_rest(chosen, self._broadcast(chosen))
        if self.kind == "regression":
            studentized = np.maximum(studentized, _t_test(chosen.mean, chosen.variance_of_mean, chosen.effective_rows))
        matters = self.effect(chosen) > self.least_effect
        p_values[hopeful] = np.where(matters, np.maximum(studentized, np.exp(bound[hopeful])), 1)
        return p_values

    def _broadcast(self, slices: Moments) -> Moments:
        return Moments(self.overall.sums.reshape(-1, *[1] * slices.rows.ndim))


def p_above_rest(part: Moments, whole: Moments) -> Array:
    """One-sided: is the mean of `part` above that of the other rows of `whole`?"""
    rest = whole - part
    # A few rows of a skewed outcome usually miss its tail, and then look both low and steady. So neither side is
    # taken to be steadier than the two together.
    pooled = (part.scatter + rest.scatter) / whole.sums[2] * (1 / part.effective_rows + 1 / rest.effective_rows)
    variance = np.maximum(part.variance_of_mean + rest.variance_of_mean, pooled)
    p_values = _t_test(part.mean - rest.mean, variance, np.minimum(part.effective_rows, rest.effective_rows))
    return np.where((rest.rows >= 2) & (rest.weight > 1e-9 * whole.weight), p_values, 1)


def p_above_mixture(part: Moments, first: Moments, second: Moments, share: float) -> Array:
    """One-sided: is the mean of `part` above that of a mixture with this share of `first`, the rest `second`?"""
    surplus = part.mean - share * first.mean - (1 - share) * second.mean
    variance = part.variance_of_mean + share**2 * first.variance_of_mean + (1 - share) ** 2 * second.variance_of_mean
    return _t_test(surplus, variance, part.effective_rows)


def p_interaction(both: Moments, first: Moments, second: Moments, overall: Moments) -> Array:
    """One-sided: is the mean where two conditions hold above the sum of their separate effects?"""
    only_first, only_second = first - both, second - both
    neither = overall - first - only_second
    groups = both, only_first, only_second, neither
    surplus = both.mean - only_first.mean - only_second.mean + neither.mean
    variance = np.sum([group.variance_of_mean for group in groups], axis=0)
    return _t_test(surplus, variance, np.min([group.effective_rows for group in groups], axis=0))


def _t_test(difference: Array, variance: Array, effective_rows: Array) -> Array:
    return np.asarray(np.nan_to_num(special.stdtr(effective_rows - 1, -difference / np.sqrt(variance)), nan=1.0))
