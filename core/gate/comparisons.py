"""Slices set against each other: cross-slice differences and disparities."""

from dataclasses import dataclass, field

from ..config.config_pb2 import EvalConfig
from ..metrics.slice_table import SliceTable
from ..slicing.key_parts import KeyParts
from .cross_slices import cross_slices
from .disparities import Disparity, measure_disparities


@dataclass(frozen=True)
class Comparisons:
    baseline_keys: list[bytes] = field(default_factory=list)  # of each pair
    # Keyed by each pair's other slice. The values are the baseline slice's minus that slice's.
    pairs: SliceTable = field(default_factory=lambda: SliceTable.concatenate([]))
    disparities: tuple[Disparity, ...] = ()


def compare_slices(config: EvalConfig, table: SliceTable) -> Comparisons:
    if not len(table) or not (config.cross_slicing_specs or any(spec.disparities for spec in config.metrics_specs)):
        return Comparisons()
    slices = KeyParts(table.keys)
    baseline_keys, pairs = cross_slices(config.cross_slicing_specs, table, slices)
    return Comparisons(baseline_keys, pairs, tuple(measure_disparities(config, table, slices)))
