"""What a metric is once its arguments and its output are known: a formula over statistics."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ..arrays import Array
from .profile import Profile
from .requirements import Requirement
from .statistics.base import Statistic
from .statistics.totals import Total
from .view import View

Kind = Literal["scalar", "structured", "plot"]
# When rows are left out, a ratio stays and a total shrinks. An exact value gets no interval.
Sampling = Literal["ratio", "total", "exact"]


@dataclass(frozen=True)
class Target:
    """What a metric is applied to."""

    view: View
    profile: Profile
    top_k: int | None = None
    query_key: str = ""
    baseline: View | None = None  # the same view of the baseline model


@dataclass(frozen=True)
class Measure:
    """Each function takes the finished `inputs`, and answers for every group of every slice at once."""

    formula: Callable[..., Any]
    inputs: tuple[Statistic, ...]
    undefined: Callable[..., Array] | None = None  # where the labels alone make the value NaN
    requires: tuple[Requirement, ...] = ()
    kind: Kind = "scalar"
    sampling: Sampling = "ratio"
    rests_on: Callable[..., Array] | None = (
        None  # the least share of the weight that it hangs on; by default, the rarer outcome's
    )
    # Parts of its key, where the metric decides them and not the spec.
    name: str | None = None
    top_k: int | None = None
    weighted: bool | None = None
    of_data: bool = False  # the same for every model and output, so keyed by none


def ratio(numerator: Array, denominator: Array) -> Array:
    return np.where(denominator != 0, numerator / denominator, np.nan)


def quotient(numerator: Statistic, denominator: Statistic, *requires: Requirement) -> Measure:
    """One total over another that depends on labels and weights alone."""
    return Measure(ratio, (numerator, denominator), lambda _, below: below == 0, requires)


def mean_of(
    view: View, function: Callable[..., Array], *arguments: Hashable, requires: tuple[Requirement, ...] = ()
) -> Measure:
    """The weighted mean of `function(examples, *arguments)`."""
    return quotient(Total(view, function, arguments), Total(view), *requires)
