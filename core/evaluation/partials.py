"""The partial results that workers exchange. They merge in any order, with no plan and no model."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from ..arrays import Array, groups_of, splits_of
from ..metrics.statistics import Statistics
from .hashing import deal, identify_texts
from .ledger import Ledger

if TYPE_CHECKING:
    from ..discovery.state import DiscoveryState

_MERGE_BYTES = 16 << 20


@dataclass(frozen=True)
class SliceStatistics:
    keys: pa.Array  # distinct
    rows: Array
    metrics: Statistics | None
    graph_states: Mapping[str, Array] = field(default_factory=dict)  # by model: [slices, width], to be added up

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def nbytes(self) -> int:
        held = [self.keys, self.rows, *self.graph_states.values(), self.metrics]
        return sum(part.nbytes for part in held if part is not None)

    def take(self, ids: Array) -> "SliceStatistics":
        metrics = None if self.metrics is None else self.metrics.take(ids)
        states = {model: state[ids] for model, state in self.graph_states.items()}
        return SliceStatistics(self.keys.take(ids), self.rows[ids], metrics, states)

    @property
    def identities(self) -> Array:
        return identify_texts(self.keys.to_numpy(zero_copy_only=False))

    def by_block(self, blocks: int) -> Iterator[tuple[int, "Partial"]]:
        for block, ids in groups_of(deal(self.identities, blocks, 0)):
            yield block, Partial(self if len(ids) == len(self) else self.take(ids))

    @classmethod
    def merge(cls, parts: Sequence["SliceStatistics"]) -> "SliceStatistics":
        if len(parts) == 1:
            return parts[0]
        encoded = pa.concat_arrays([part.keys for part in parts]).dictionary_encode()
        count = len(encoded.dictionary)
        targets = np.split(encoded.indices.to_numpy(), splits_of(np.array([len(part) for part in parts]))[1:-1])
        rows = np.zeros(count, np.int64)
        states: dict[str, Array] = {}
        for part, ids in zip(parts, targets, strict=True):
            rows[ids] += part.rows
            for model, state in part.graph_states.items():
                states.setdefault(model, np.zeros((count, state.shape[1])))[ids] += state
        metrics = [(part.metrics, ids) for part, ids in zip(parts, targets, strict=True) if part.metrics is not None]
        return cls(encoded.dictionary, rows, Statistics.merge(metrics, count) if metrics else None, states)


@dataclass(frozen=True)
class Partial:
    """What one worker knows of one block of slices. The ledger and the search travel with block 0."""

    slices: SliceStatistics | None = None
    ledger: Ledger = field(default_factory=Ledger)
    discovery: "DiscoveryState | None" = None


class Merger:
    """Merges partials as they come. It lets them pile up to the size of its total first, so the work stays linear."""

    def __init__(self, partials: Iterable[Partial] = ()) -> None:
        self.ledger = Ledger()
        self._slices: list[SliceStatistics] = []
        self._discovery: DiscoveryState | None = None
        self._pending_bytes = self.merged_bytes = 0
        for partial in partials:
            self.add(partial)

    def add(self, partial: Partial) -> None:
        self.ledger.add(partial.ledger)
        if (state := partial.discovery) is not None:
            self._discovery = state if self._discovery is None else state.merge([self._discovery, state])
        if partial.slices is not None and len(partial.slices):
            self._slices.append(partial.slices)
            self._pending_bytes += partial.slices.nbytes
            if self._pending_bytes > max(self.merged_bytes, _MERGE_BYTES):
                self._merge()

    def result(self) -> Partial:
        if self.ledger.fault or self.ledger.non_finite or not self._slices:  # no number will be reported
            return Partial(None, self.ledger, self._discovery)
        return Partial(self._merge(), self.ledger, self._discovery)

    def _merge(self) -> SliceStatistics:
        merged = SliceStatistics.merge(self._slices)
        self._slices, self._pending_bytes = [merged], 0
        self.merged_bytes = merged.nbytes
        return merged
