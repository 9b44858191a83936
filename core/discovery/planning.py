"""Decides which features to search and how, and is the door to the rest of the package."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Array
from ..config.config_pb2 import DiscoveryOptions
from ..data.column import Column
from ..errors import InputError, suggest
from .buckets import choose_boundaries
from .describing import describe
from .levels import Feature, Levels
from .search import search
from .state import DiscoveryState

MAX_FEATURES = 60  # time and memory grow with the number of pairs
DEFAULT_RATE = 0.05
MIN_ROWS = 30
_MOST_INTEGER_LEVELS = 100  # numbers with more distinct values are bucketed
_MOST_FLOAT_LEVELS = 24
_LONGEST_LIST = 16  # on average; a longer one is a document or a tensor
_FEWEST_TO_JUDGE = 50  # in a smaller sample, even an ordinary feature may show no repeats
_ID_NAME = re.compile(r"(^|[\W_])(id|ID|Id)$|[a-z](Id|ID)$")


@dataclass(frozen=True)
class DiscoveryPlan:
    searched: tuple[Feature, ...]
    false_discovery_rate: float
    min_rows: int

    @property
    def features(self) -> tuple[str, ...]:
        return tuple(feature.name for feature in self.searched)

    def summarize(
        self, features: Mapping[str, Column], loss: Array, baseline_loss: Array | None, weights: Array | None
    ) -> DiscoveryState:
        """Sums up one chunk. Rows whose loss is not a finite number are left out."""
        outcomes = [np.asarray(loss, np.float64)]
        if baseline_loss is not None:
            with np.errstate(invalid="ignore"):
                outcomes.append(outcomes[0] - baseline_loss)
        weights = None if weights is None else np.asarray(weights, np.float64)
        nothing = Column(np.zeros(0), np.zeros(len(loss) + 1, np.int64))
        columns = [features.get(name, nothing) for name in self.features]

        usable = np.flatnonzero(np.isfinite(outcomes[-1]))
        if not len(usable):
            return DiscoveryState()
        if len(usable) < len(loss):
            outcomes, columns = [outcome[usable] for outcome in outcomes], [column.take(usable) for column in columns]
            weights = None if weights is None else weights[usable]
        levels = dict(zip(self.features, map(Levels.of, self.searched, columns), strict=True))
        return DiscoveryState.of(levels, outcomes, weights)

    def find(self, state: DiscoveryState) -> list[dict[str, Any]]:
        """The slices that stand out, worst first, as they are written to discovered_slices.json."""
        features = {feature.name: feature for feature in self.searched}
        return [describe(finding, features) for finding in search(state, self.false_discovery_rate, self.min_rows)]


def plan_discovery(
    options: DiscoveryOptions, sample_features: Mapping[str, Column], excluded: Collection[str], min_slice_size: int = 0
) -> DiscoveryPlan:
    """`excluded` are the labels, weights and predictions. Like ids, they are searched only if the options name them."""
    rate = options.false_discovery_rate or DEFAULT_RATE
    if not 0 < rate < 1:
        raise InputError(f"{rate:g} is not between 0 and 1; 0.05 is usual (discovery.false_discovery_rate)")
    for position, name in enumerate(options.features):
        if name not in sample_features:
            raise InputError(
                f'feature "{name}" is not in the data; {suggest(name, sample_features)} '
                f"(discovery.features[{position}])"
            )
    names = set(options.features) or {
        name for name, column in sample_features.items() if name not in excluded and _can_group_rows(name, column)
    }
    if not names:
        raise InputError(
            "there is no feature to search for slices: the data has only labels, weights, predictions, ids and "
            "tensors; name one in discovery.features, or turn discovery off"
        )
    if len(names) > MAX_FEATURES:
        raise InputError(
            f"slice discovery searches at most {MAX_FEATURES} features, and there are {len(names)}; "
            "choose among them in discovery.features"
        )
    searched = tuple(_plan_feature(name, sample_features[name]) for name in sorted(names))
    return DiscoveryPlan(searched, rate, max(min_slice_size, MIN_ROWS))


def _can_group_rows(name: str, column: Column) -> bool:
    count = len(column.values)
    mean_length = count / max(int(np.count_nonzero(column.lengths)), 1)
    if (column.kind == "float" and mean_length > 1) or mean_length > _LONGEST_LIST:
        return False
    if count < _FEWEST_TO_JUDGE:
        return True
    repeats = np.bincount(column.coded()[0])
    distinct = np.count_nonzero(repeats)
    if column.kind == "bytes" or _ID_NAME.search(name):
        return bool(distinct <= count / 2 or repeats.max() > count / 20)
    return bool(column.kind == "float" or distinct < count)


def _plan_feature(name: str, column: Column) -> Feature:
    if column.kind == "bytes" or _ID_NAME.search(name):  # neighbouring ids have nothing in common
        return Feature(name)
    distinct = np.unique(column.values[~np.isnan(column.values)])
    # Whole numbers are often stored as floats, for the sake of NaN.
    most = _MOST_INTEGER_LEVELS if np.array_equal(distinct, np.floor(distinct)) else _MOST_FLOAT_LEVELS
    # One float repeated may be how a sorted measurement starts, so it does not show that there are few.
    few = len(distinct) <= most and (column.kind == "int" or len(distinct) > 1)
    return Feature(name) if few or not len(column.values) else Feature(name, choose_boundaries(column.values))
