"""The metrics of one evaluation: which statistics to keep of the rows, and how values come from them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from ..arrays import Array
from ..config.config_pb2 import EvalConfig
from ..slicing.membership import Membership
from .defaults import default_specs
from .expansion import Expansion, PlannedMetric
from .jackknife import interval_of
from .keys import MetricKey
from .profile import Profile
from .reading import Reading
from .report_curves import report_statistic
from .requests import Request, requests_of
from .scored import HeadName, Scored
from .series import Finished, Series
from .statistics.base import FOLDS, Statistic, Statistics
from .statistics.chunk import Chunk
from .sums import scalar_sum, structured_difference
from .values import CalibrationHistogram, ClassConfusion, MetricValues, Scalar, Structured

_NUMBERS_PER_PASS = 1 << 22  # bounds the memory of a chunk with many classes, or with rows in many slices


@dataclass(frozen=True)
class MetricPlan:
    """Only its fields are pickled. Each process derives the rest, and so imports any custom metrics itself."""

    config: bytes
    profiles: Mapping[HeadName, Profile]
    choose_defaults: bool
    report_plots: bool
    folds: int  # 0 for no intervals

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def _expansion(self) -> Expansion:
        config = EvalConfig.FromString(self.config)
        expansion = Expansion(config, self.profiles)
        for place, spec, request in requests_of(config):
            expansion.add(spec, request, place)
        for profile in self.profiles.values() if self.choose_defaults else ():
            for spec in default_specs(profile):
                for metric in spec.metrics:
                    expansion.add(spec, Request.of(metric, "a default, as metrics_specs lists none"), (None, None))
        expansion.add_differences()
        return expansion

    @cached_property
    def metrics(self) -> tuple[PlannedMetric, ...]:
        return tuple(self._expansion.planned)

    @cached_property
    def query_keys(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(key for statistic in self._slots if (key := statistic.query_key)))

    @cached_property
    def _report_statistics(self) -> dict[HeadName, Statistic]:
        """Of the outputs whose rows some metric has checked."""
        read = {encoding for series in self._expansion.series for s in series.inputs for encoding in s.encodings}
        profiles = [profile for profile in self.profiles.values() if self.report_plots and profile.encoding in read]
        return {profile.encoding.head: found for profile in profiles if (found := report_statistic(profile))}

    @cached_property
    def _with_intervals(self) -> list[Series]:
        return [series for series in self._expansion.series if self.folds and series.has_interval]

    @cached_property
    def _slots(self) -> dict[Statistic, tuple[int, int]]:
        """Each distinct statistic's position in `Statistics`, and its number of folds."""
        wanted = [statistic for series in self._expansion.series for statistic in series.inputs]
        wanted += [statistic for series in self._with_intervals for statistic in series.size_inputs]
        folds = dict.fromkeys([*wanted, *self._report_statistics.values()], 1)
        folds |= {s.for_replicates: self.folds for series in self._with_intervals for s in series.inputs}
        return {statistic: (index, count) for index, (statistic, count) in enumerate(folds.items())}

    def check(self, scored: Scored) -> None:
        """Raises BadRowsError for rows that a metric cannot use, and InputError if it cannot use the predictions."""
        rows = Reading(scored)
        for requirement, metric in self._expansion.requirements.items():
            requirement.check(rows, metric)

    def summarize(self, scored: Scored, membership: Membership, query_key: str | None = None) -> Statistics:
        """The statistics of rows or, given a key and all the rows of some queries, those of the queries."""
        slots = {statistic: slot for statistic, slot in self._slots.items() if statistic.query_key == query_key}
        numbers = len(membership.rows) * max((statistic.fan_out for statistic in slots), default=1)
        parts = []
        for chunk in _chunks(scored, membership, 1 if query_key else -(-numbers // _NUMBERS_PER_PASS)):
            with np.errstate(all="ignore"):
                states = {index: statistic.summarize(chunk, folds) for statistic, (index, folds) in slots.items()}
            parts.append((Statistics(states, membership.count), np.arange(membership.count)))
        return parts[0][0] if len(parts) == 1 else Statistics.merge(parts, membership.count)

    def compute(self, statistics: Statistics) -> MetricValues:
        scalars: dict[MetricKey, Scalar] = {}
        others: dict[str, dict[MetricKey, Structured]] = {"structured": {}, "plot": {}}
        finished = self._finisher(statistics)
        with np.errstate(all="ignore"):
            for series in self._expansion.series:
                if series.measure.kind == "scalar":
                    values = np.ascontiguousarray(series.values(finished), np.float64)
                    _add_new(
                        scalars, zip(series.keys, map(Scalar, values, series.undefined(values, finished)), strict=True)
                    )
                else:
                    _add_new(others[series.measure.kind], series.structured(finished))
            for key, replicates, support in self._replicates(statistics, finished):
                if scalars[key].interval is None:
                    scalars[key] = replace(scalars[key], interval=interval_of(scalars[key].value, replicates, support))
            for key, terms in self._expansion.sums.items():
                if next(iter(terms)) in scalars:
                    scalars[key] = scalar_sum([(scalars[term], share) for term, share in terms.items()])
                else:
                    others["structured"][key] = structured_difference(*(others["structured"][term] for term in terms))
        return MetricValues(scalars, others["structured"], others["plot"])

    def report_curves(self, statistics: Statistics) -> dict[HeadName, CalibrationHistogram | ClassConfusion]:
        finished = self._finisher(statistics)
        return {head: finished(statistic) for head, statistic in self._report_statistics.items()}

    def _finisher(self, statistics: Statistics, without_fold: int | None = None) -> Finished:
        @cache
        def finished(wanted: Statistic) -> Any:
            statistic = wanted if without_fold is None else wanted.for_replicates
            index, folds = self._slots[statistic]
            state = statistics.states.get(index) or statistic.empty(folds)
            return statistic.finish(state, statistics.count, without_fold)

        return finished

    def _replicates(self, statistics: Statistics, finished: Finished) -> Iterator[tuple[MetricKey, Array, Array]]:
        """Each key with its [slices, folds], which are NaN for a slice that is too small, and its support."""
        supports = [series.support(finished) for series in self._with_intervals]
        tables = [np.full((*each.shape, FOLDS), np.nan) for each in supports]
        # Where there are very many slices, nearly all are small.
        ids = np.flatnonzero(np.any([each.any(axis=0) for each in supports], axis=0))
        kept = statistics if len(ids) in (0, statistics.count) else statistics.take(ids)
        for fold in range(FOLDS) if len(ids) else ():
            without = self._finisher(kept, fold)
            for series, table in zip(self._with_intervals, tables, strict=True):
                scale = FOLDS / (FOLDS - 1) if series.measure.sampling == "total" else 1
                table[:, ids, fold] = series.values(without) * scale
        for series, table, support in zip(self._with_intervals, tables, supports, strict=True):
            table[support == 0] = np.nan
            yield from zip(series.keys, table, support, strict=True)


def _add_new(known: dict[MetricKey, Any], items: Iterable[tuple[MetricKey, Any]]) -> None:
    for key, value in items:
        known.setdefault(key, value)


def _chunks(scored: Scored, membership: Membership, count: int) -> Iterator[Chunk]:
    if count <= 1:
        yield Chunk(scored, membership)
        return
    size = -(-len(scored) // count)
    for start in range(0, len(scored), size):
        inside = np.flatnonzero((membership.rows >= start) & (membership.rows < start + size))
        part = Membership(membership.rows[inside] - start, membership.slices[inside], membership.count)
        yield Chunk(scored.take(np.arange(start, min(start + size, len(scored)))), part)
