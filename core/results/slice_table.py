"""The scalar metrics of many slices: what the gate and the report work from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from ..arrays import Array
from ..metrics.keys import MetricKey
from ..metrics.values import Interval, Scalar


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
        scalars = {key: _take(scalar, ids) for key, scalar in self.scalars.items()}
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
            {key: _concatenate([part.scalars[key] for part in parts]) for key in parts[0].scalars},
        )


def keys_at(keys: Sequence[bytes], ids: Array) -> list[bytes]:
    return list(map(keys.__getitem__, ids.tolist()))


def is_overall(keys: Sequence[bytes]) -> Array:
    return ~np.fromiter(map(bool, keys), bool, len(keys))


def _take(scalar: Scalar, ids: Array) -> Scalar:
    interval = scalar.interval
    if interval is not None:
        interval = Interval(
            interval.lower[ids],
            interval.upper[ids],
            interval.standard_error[ids],
            interval.degrees_of_freedom,
            None if interval.replicates is None else interval.replicates[ids],
        )
    return Scalar(scalar.value[ids], scalar.undefined_by_labels[ids], interval)


def _concatenate(parts: Sequence[Scalar]) -> Scalar:
    interval = None
    if intervals := [part.interval for part in parts if part.interval is not None]:
        replicates = [each.replicates for each in intervals if each.replicates is not None]
        interval = Interval(
            np.concatenate([each.lower for each in intervals]),
            np.concatenate([each.upper for each in intervals]),
            np.concatenate([each.standard_error for each in intervals]),
            intervals[0].degrees_of_freedom,
            np.concatenate(replicates) if replicates else None,
        )
    return Scalar(
        np.concatenate([part.value for part in parts]),
        np.concatenate([part.undefined_by_labels for part in parts]),
        interval,
    )
