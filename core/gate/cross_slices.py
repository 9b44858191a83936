"""Differences between slices: the baseline slice's value minus the other slice's."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..config.config_pb2 import CrossSlicingSpec
from ..errors import InputError
from ..metrics.slice_table import SliceTable
from ..metrics.sums import scalar_sum
from ..metrics.values import Scalar
from ..slicing.key_parts import KeyParts
from ..slicing.specs import SliceSpec

MAX_PAIRS = 1_000_000


@dataclass(frozen=True)
class CrossSpec:
    baseline: SliceSpec
    others: tuple[SliceSpec, ...]  # with none, every slice that is not a baseline

    @staticmethod
    def of(spec: CrossSlicingSpec, place: str = "cross_slicing_specs") -> "CrossSpec":
        others = tuple(SliceSpec.of(other, place) for other in spec.slicing_specs)
        return CrossSpec(SliceSpec.of(spec.baseline_spec, place), others)

    def compares(self, slices: KeyParts) -> Array:
        """Which of these slices are set against the baseline slices."""
        if not self.others:
            return ~slices.matching(self.baseline)
        matched: Array = np.any([slices.matching(other) for other in self.others], axis=0)
        return matched

    def __str__(self) -> str:
        return f"{self.baseline} against {' and '.join(map(str, self.others)) or 'every other slice'}"


def cross_slices(
    specs: Sequence[CrossSlicingSpec], table: SliceTable, slices: KeyParts
) -> tuple[list[bytes], SliceTable]:
    """Each pair's baseline slice, and a table of the differences whose keys and rows are the other slice's."""
    pairs = np.zeros(0, np.int64)
    for index, message in enumerate(specs):
        spec = CrossSpec.of(message)
        baselines, others = np.flatnonzero(slices.matching(spec.baseline)), np.flatnonzero(spec.compares(slices))
        if (count := len(pairs) + len(baselines) * len(others)) > MAX_PAIRS:
            raise InputError(
                f"comparing {spec} makes {count:,} pairs of slices, and the limit is {MAX_PAIRS:,}; "
                f"name one baseline slice with feature_values (cross_slicing_specs[{index}])"
            )
        pairs = np.union1d(pairs, baselines[:, None] * len(table) + others)
    baseline, other = (table.take(ids) for ids in np.divmod(pairs, max(len(table), 1)))
    scalars = {key: _difference(baseline.scalars[key], other.scalars[key]) for key in table.scalars}
    return baseline.keys, SliceTable(other.keys, other.rows, baseline.hidden | other.hidden, scalars)


@np.errstate(invalid="ignore")
def _difference(first: Scalar, second: Scalar) -> Scalar:
    # A row's fold does not depend on its slice, so the replicates pair up for slices that overlap too.
    return scalar_sum([(first, 1.0), (second, -1.0)])
