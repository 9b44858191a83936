"""What the report draws for each output, whatever plots the config lists."""

import numpy as np

from .defaults import binary_view, problem_of
from .profile import Profile
from .statistics.base import Statistic
from .statistics.class_pairs import ClassPairs
from .statistics.grids import CutHistogram

_BUCKETS = {"binary": 100, "regression": 40}  # across the scores of the first rows
# A model of rare events keeps all its scores under 0.01, where hundredths would give a curve of one point.
_NEAR_ZERO = [digit / 10**power for power in (3, 4, 5) for digit in (1, 2, 3, 5, 7)]
_CHANCES = tuple(sorted([*(step / 100 for step in range(101)), *_NEAR_ZERO, *(1 - cut for cut in _NEAR_ZERO)]))


def report_statistic(profile: Profile) -> Statistic | None:
    problem, view = problem_of(profile), binary_view(profile)
    if problem == "classes":
        return ClassPairs(view, (-np.inf,))
    if view.width > 1:
        return None
    if problem == "binary" and profile.probabilities:
        return CutHistogram(view, _CHANCES)
    low, high = profile.score_range
    if problem in _BUCKETS and low < high:
        return CutHistogram(
            view, tuple(np.linspace(low, high, _BUCKETS[problem] + 1).tolist()), problem == "regression"
        )
    return None
