"""Slices set against each other: cross-slice differences and disparities."""

from dataclasses import dataclass, field

from ..metrics.keys import MetricKey
from ..results.slice_table import SliceTable


@dataclass(frozen=True)
class Disparity:
    key: MetricKey
    measure: str
    spec: str
    value: float
    lowest: float
    highest: float
    lowest_slice: bytes | None
    highest_slice: bytes | None
    slices: int


@dataclass(frozen=True)
class Comparisons:
    baseline_keys: list[bytes] = field(default_factory=list)
    pairs: SliceTable = field(default_factory=lambda: SliceTable.concatenate([]))
    disparities: tuple[Disparity, ...] = ()
