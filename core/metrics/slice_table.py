"""The scalar metrics of many slices: what the gate and the report work from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from ..arrays import Array
from .keys import MetricKey
from .values import Interval, Scalar


@dataclass(frozen=True)
class SliceTable:
    keys: list[bytes]
    rows: Array  # unweighted row counts
    hidden: Array  # bool: under min_slice_size, so that no output may show its values
    scalars: Mapping[MetricKey, Scalar]

    def __len__(self) -> int:
        return len(self.keys)

    def take(self, ids: Array) -> "SliceTable":
        """The slices at these positions, in this order."""
        ids = np.asarray(ids, np.intp)
        scalars = {key: _combine([scalar], lambda arrays: arrays[0][ids]) for key, scalar in self.scalars.items()}
        return SliceTable(keys_at(self.keys, ids), self.rows[ids], self.hidden[ids], scalars)

    @staticmethod
    def concatenate(parts: Sequence["SliceTable"]) -> "SliceTable":
        """Joins tables that have the same metrics. With no parts, the empty table."""
        parts = [part for part in parts if len(part)]
        if not parts:
            return SliceTable([], np.zeros(0, np.int64), np.zeros(0, bool), {})
        return SliceTable(
            list(chain.from_iterable(part.keys for part in parts)),
            np.concatenate([part.rows for part in parts]),
            np.concatenate([part.hidden for part in parts]),
            {key: _combine([part.scalars[key] for part in parts], np.concatenate) for key in parts[0].scalars},
        )


def keys_at(keys: Sequence[bytes], ids: Array) -> list[bytes]:
    return list(map(keys.__getitem__, ids.tolist()))


def is_overall(keys: Sequence[bytes]) -> Array:
    return ~np.fromiter(map(bool, keys), bool, len(keys))


def _combine(parts: Sequence[Scalar], function: Callable[[list[Array]], Array]) -> Scalar:
    """A scalar each of whose arrays is made from that array of every part."""

    def arrays(items: Sequence[Scalar | Interval | None]) -> dict[str, Any]:
        names = [name for name, member in vars(items[0]).items() if isinstance(member, np.ndarray)]
        return {name: function([getattr(item, name) for item in items]) for name in names}

    interval = parts[0].interval
    if interval is not None:
        interval = replace(interval, **arrays([part.interval for part in parts]))
    return replace(parts[0], interval=interval, **arrays(parts))
