"""What a statistic is, and the collection of their states that travels between workers."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np

from ...arrays import Array
from ..encoding import Encoding
from ..view import View

if TYPE_CHECKING:
    from .chunk import Chunk

FOLDS = 20


class State(Protocol):
    """One statistic of many slices. Immutable; it merges with no plan at hand."""

    @property
    def nbytes(self) -> int: ...

    def take(self, slices: Array) -> Self: ...

    def merge(self, parts: Sequence[tuple[Self, Array]], count: int) -> Self:
        """The parts, which are of this state's kind, as one. Each comes with the new id of each of its slices."""


class Statistic(ABC):
    """Subclasses are frozen dataclasses, so that equal statistics are computed once."""

    @property
    def query_key(self) -> str | None:
        """The feature that groups rows into queries, if this is a statistic of queries."""
        return next((view.query_key for view in self._views), None)

    @property
    def encodings(self) -> tuple[Encoding, ...]:
        """Those by which it reads labels and predictions."""
        return tuple(view.encoding for view in self._views)

    @property
    def _views(self) -> list[View]:
        return [value for value in vars(self).values() if isinstance(value, View)]

    @property
    def for_replicates(self) -> "Statistic":
        """What stands in for it in the jackknife, where it is kept once for each fold."""
        return self

    @property
    def fan_out(self) -> int:
        """About how many numbers it handles for each row of each slice."""
        return 1

    @abstractmethod
    def summarize(self, chunk: "Chunk", folds: int) -> State:
        """The state of the chunk's slices, in this many jackknife folds (1 for no intervals)."""

    @abstractmethod
    def empty(self, folds: int) -> State: ...

    @abstractmethod
    def finish(self, state: Any, count: int, without_fold: int | None) -> Any:
        """What formulas read. Its first axis runs over the groups of each of `count` slices."""


@dataclass(frozen=True)
class Statistics:
    """All that is kept about `count` slices."""

    states: Mapping[int, State]  # by the statistic's position in the plan
    count: int

    def __len__(self) -> int:
        return self.count

    @property
    def nbytes(self) -> int:
        return sum(state.nbytes for state in self.states.values())

    def take(self, slice_ids: Array) -> "Statistics":
        ids = np.asarray(slice_ids, np.int64)
        return Statistics({index: state.take(ids) for index, state in self.states.items()}, len(ids))

    @classmethod
    def merge(cls, parts: Iterable[tuple["Statistics", Array]], count: int) -> "Statistics":
        """Each part comes with the id that each of its slices has in the result."""
        by_statistic: dict[int, list[tuple[State, Array]]] = defaultdict(list)
        for part, targets in parts:
            for index, state in part.states.items():
                by_statistic[index].append((state, np.asarray(targets, np.int64)))
        with np.errstate(all="ignore"):
            return cls({index: states[0][0].merge(states, count) for index, states in by_statistic.items()}, count)
