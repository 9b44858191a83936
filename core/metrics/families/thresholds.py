"""From a metric's threshold arguments to the statistic that counts what it needs."""

from ...errors import InputError
from ..arguments import as_tuple
from ..measure import Target
from ..requirements import LabelsWithin, Probabilities, Requirement
from ..statistics.grids import EPSILON, Grid, even_thresholds
from ..view import View

Thresholds = float | tuple[float, ...] | None


def listed_thresholds(thresholds: Thresholds, count: int | None) -> tuple[float, ...] | None:
    """In the order given. None if neither argument is."""
    if thresholds is None:
        return None if count is None else even_thresholds(count)
    listed = tuple(map(float, as_tuple(thresholds)))
    if count is None:
        return listed
    if count != len(listed) + 2:  # Keras saves both, and leaves the two ends out of the list
        raise InputError('it has both "thresholds" and "num_thresholds"; keep one')
    even = even_thresholds(count)
    return even if count in (200, 10_000) else (-EPSILON, *listed, 1 + EPSILON)


def grid_of(view: View, thresholds: tuple[float, ...]) -> Grid:
    is_even = len(thresholds) > 1 and thresholds == even_thresholds(len(thresholds))
    return Grid(view, tuple(sorted(set(thresholds))), bucketed=is_even)


def binary_requirements(target: Target, *, probabilities: bool, otherwise: str = "") -> tuple[Requirement, ...]:
    encoding = target.view.encoding
    if probabilities and not target.view.sigmoid:
        return LabelsWithin(encoding), Probabilities(encoding, otherwise)
    return (LabelsWithin(encoding),)
