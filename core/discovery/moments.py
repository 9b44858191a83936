"""The terms that are summed over a slice's rows, and the means and errors that follow from the sums."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array


def row_terms(outcomes: list[Array], weights: Array | None) -> Array:
    """[rows, terms]. Every table costs time in proportion to the terms, so those that equal others are left out."""
    ones = np.ones(len(outcomes[0]))
    if weights is None:
        return np.stack([ones, *(term for x in outcomes for term in (x, x * x))], axis=1)
    weighted = [weights * x for x in outcomes]
    terms = (term for wx in weighted for term in (wx, weights * wx, wx * wx))
    return np.stack([ones, weights, weights * weights, *terms], axis=1)


def term_columns(outcome: int, weighted: bool) -> list[int]:
    """Which of `row_terms` are the sums of 1, w, w², wx, w²x and w²x² for one outcome x."""
    if weighted:
        return [0, 1, 2, 3 + 3 * outcome, 4 + 3 * outcome, 5 + 3 * outcome]
    return [0, 0, 0, 1 + 2 * outcome, 1 + 2 * outcome, 2 + 2 * outcome]


@dataclass(frozen=True)
class Moments:
    """One outcome over any array of slices. Means and variances are NaN where there is no weight."""

    sums: Array  # [6, ...], in the order of `term_columns`

    def __sub__(self, other: "Moments") -> "Moments":
        return Moments(self.sums - other.sums)

    @property
    def rows(self) -> Array:
        return np.asarray(self.sums[0])

    @property
    def weight(self) -> Array:
        return np.asarray(self.sums[1])

    @property
    def effective_rows(self) -> Array:
        """How many equally weighted rows would give as good a mean."""
        return np.asarray(self.sums[1] ** 2 / self.sums[2])

    @property
    def mean(self) -> Array:
        return np.asarray(self.sums[3] / self.sums[1])

    @property
    def scatter(self) -> Array:
        """The sum of (w (x - mean))², which stays right when weights and outcomes are related."""
        _, _, ww, _, wwx, wwxx = self.sums
        mean = self.mean
        return np.asarray(np.maximum(wwxx - mean * (2 * wwx - mean * ww), 0))

    @property
    def variance_of_mean(self) -> Array:
        return np.asarray(self.scatter / self.weight**2 / (1 - 1 / self.effective_rows))
