"""One block of slices, from merged statistics to its shards of the result files."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from ..arrays import Array
from ..errors import InputError, ModelError
from ..metrics.keys import MetricKey
from ..metrics.scored import HeadName
from ..metrics.slice_table import SliceTable
from ..metrics.values import MetricValues, Scalar
from ..results.report.curves import Plot, SliceCurves, pick_curves
from ..results.writing import write_block
from ..slicing.keys import OVERALL
from .ledger import Ledger
from .partials import Merger, Partial, SliceStatistics
from .plan import Plan

# Finished plots are dense, and far larger than their statistics, so a block is finished in pieces of bounded size.
_NUMBERS_PER_PIECE = 8_000_000
_NUMBERS_PER_PLOT = 4000
_NUMBERS_PER_CLASS = 8
_NUMBERS_PER_SLICE = 100  # its name, and the work of writing it


@dataclass(frozen=True)
class Receipt:
    """What the last step needs of a piece of a block: no statistics and no plots."""

    files: list[str] = field(default_factory=list)
    table: SliceTable | None = None
    curves: SliceCurves | None = None
    ledger: Ledger = field(default_factory=Ledger)
    discovered: list[dict[str, Any]] = field(default_factory=list)


def finish_block(plan: Plan, folder: str, block: int, partials: Iterable[Partial]) -> Iterator[Receipt]:
    total = Merger(partials).result()
    discovered = []
    try:
        if (slices := total.slices) is not None:
            plan.check_slice_count(plan.shuffle.fewest_slices(len(slices)))
            size = _slices_per_piece(plan)
            for number, start in enumerate(range(0, len(slices), size)):
                piece = slices if len(slices) <= size else slices.take(np.arange(start, min(start + size, len(slices))))
                yield _finish_piece(plan, folder, f"{block:05}-{number:05}", piece)
        if plan.discovery and total.discovery is not None and not total.ledger.fault:
            discovered = plan.discovery.find(total.discovery)
    except (InputError, ModelError) as fault:
        total.ledger.note(fault)
    yield Receipt(ledger=total.ledger, discovered=discovered)


def _slices_per_piece(plan: Plan) -> int:
    numbers = _NUMBERS_PER_SLICE
    if plan.metrics:
        numbers += _NUMBERS_PER_CLASS * sum(profile.encoding.width for profile in plan.metrics.profiles.values())
        scalar = 1 + plan.metrics.folds
        numbers += sum(scalar if metric.kind == "scalar" else _NUMBERS_PER_PLOT for metric in plan.metrics.metrics)
    return max(_NUMBERS_PER_PIECE // numbers, 1)


def _finish_piece(plan: Plan, folder: str, shard: str, slices: SliceStatistics) -> Receipt:
    values = plan.graph_metrics.finish(slices.graph_states, slices.rows)
    if plan.metrics and slices.metrics is not None:
        ours = plan.metrics.compute(slices.metrics)
        values = MetricValues({**ours.scalars, **values.scalars}, {**ours.structured, **values.structured}, ours.plots)
    keys = slices.keys.to_pylist()
    hidden = slices.rows < plan.config.options.min_slice_size.value
    if OVERALL in keys:
        hidden[keys.index(OVERALL)] = False
    table = SliceTable(keys, slices.rows, hidden, values.scalars)
    files = write_block(folder, shard, table, values, plan.config.options.disabled_outputs.values)
    curves = pick_curves(table, partial(_report_curves, plan, slices), values, plan.shuffle.blocks)
    if not plan.gate.needs_replicates:
        table = replace(table, scalars=_without_replicates(table.scalars))
    return Receipt(files, table, curves)


def _report_curves(plan: Plan, slices: SliceStatistics, ids: Array) -> Mapping[HeadName, Plot]:
    return plan.metrics.report_curves(slices.metrics.take(ids)) if plan.metrics and slices.metrics else {}


def _without_replicates(scalars: Mapping[MetricKey, Scalar]) -> dict[MetricKey, Scalar]:
    return {
        key: replace(scalar, interval=scalar.interval and replace(scalar.interval, replicates=None))
        for key, scalar in scalars.items()
    }
