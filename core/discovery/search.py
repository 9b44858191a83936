"""Tests every candidate slice, and keeps those that no other explains."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from .conditions import Condition, Conditions
from .moments import Moments, term_columns
from .significance import MIN_EFFECT, MIN_ROWS, Judge, Kind, p_above_rest, p_interaction
from .spread import Chance
from .state import DiscoveryState

MAX_FINDINGS = 25  # of each kind
_KINDS: tuple[Kind, ...] = ("loss", "regression")


@dataclass(frozen=True)
class Finding:
    kind: Kind
    conditions: tuple[Condition, ...]
    moments: Moments
    loss: float
    effect: float
    severity: float
    adjusted_p_value: float
    level: float  # the p-value that it had to reach
    above_parents: tuple[bool, ...]  # for each condition: worse than the other rows that meet it
    exact: bool  # False if some of its rows were let go, to bound memory

    @property
    def features(self) -> tuple[str, ...]:
        return tuple(condition.feature for condition in self.conditions)


def search(state: DiscoveryState, rate: float) -> list[Finding]:
    """With a chance of at most `rate` that any finding is false, which also bounds the false discovery rate.

    The usual step-up procedure would not do: one real slice makes thousands of overlapping candidates significant,
    which would loosen the level for the false ones, and only those would be left beside it after pruning.
    """
    if not state.tables:
        return []
    findings = []
    with np.errstate(all="ignore"):  # empty cells have NaN means, which pass no test
        for outcome in range(len(state.spreads)):
            findings += _Search(state, outcome, rate / len(state.spreads)).run()
    return sorted(findings, key=lambda finding: -finding.severity)


@dataclass(frozen=True)
class _Singles:
    """What is known of each condition on one feature."""

    moments: Moments
    significant: Array

    def take(self, ids: Array) -> tuple[Moments, Array]:
        return Moments(self.moments.sums[:, ids]), self.significant[ids]


class _Search:
    def __init__(self, state: DiscoveryState, outcome: int, rate: float) -> None:
        self._state = state
        self._rate = rate
        self._columns = term_columns(outcome, state.weighted)
        self._loss_columns = term_columns(0, state.weighted)
        totals = state.tables[()].sums
        least_effect = MIN_EFFECT * abs(float(Moments(totals[self._loss_columns]).mean))
        overall = Moments(totals[self._columns])
        self._judge = Judge(_KINDS[outcome], overall, Chance(state.spreads[outcome]), least_effect)
        self._singles: dict[str, _Singles] = {}

    def run(self) -> list[Finding]:
        candidates: list[Finding] = []
        # Singles and pairs get half of the rate each, shared equally by their tables and then by each table's slices.
        orders = [[names for names in self._state.tables if len(names) == order] for order in (1, 2)]
        for tables in orders:
            for names in tables:
                candidates += self._search_table(names, self._rate / len(tables) / sum(map(bool, orders)))

        kept: list[Finding] = []
        # Of equally severe slices, the simpler comes first, whatever the rounding.
        for candidate in sorted(candidates, key=lambda found: (-np.float32(found.severity), len(found.conditions))):
            if len(kept) < MAX_FINDINGS and not self._explained(candidate, kept):
                kept.append(candidate)
        return kept

    def _search_table(self, names: tuple[str, ...], rate: float) -> Iterator[Finding]:
        """The significant slice that best fits the trouble, then the best that shares no cell with it, and so on."""
        table = self._state.tables[names]
        if not table.sums.size:
            return
        conditions = [Conditions.of(name, self._state.tables[name,]) for name in names]
        chosen, starts, stops = zip(*map(Conditions.within, conditions, (a.labels for a in table.axes)), strict=True)
        moments = Moments(_sum_runs(np.moveaxis(table.sums, -1, 0)[self._columns], starts, stops))
        level = rate / max(int((moments.rows >= MIN_ROWS).sum()), 1)
        p_values = self._judge.p_values(moments, level)
        if len(names) == 1:
            self._singles[names[0]] = _Singles(moments, p_values <= level)

        cells = np.array(np.nonzero(p_values <= level))  # [axes, slices]
        found = Moments(moments.sums[:, *cells])
        severity = fit = self._judge.severity(found)
        above_parents = np.ones(cells.shape, bool)
        if len(names) > 1:
            parents = [self._singles[name].take(own[at]) for name, own, at in zip(names, chosen, cells, strict=True)]
            fit, above_parents = self._set_against_parents(found, parents, level)
            fit = np.minimum(fit, severity)

        lows, highs = (np.array([*map(np.take, ends, cells)]) for ends in (starts, stops))
        for _ in range(MAX_FINDINGS):
            if not (fit > -np.inf).any():
                return
            best = int(fit.argmax())
            runs = tuple(map(slice, lows[:, best], highs[:, best]))
            sums = table.sums[runs].reshape(-1, table.sums.shape[-1]).sum(axis=0)
            yield Finding(
                kind=self._judge.kind,
                conditions=tuple(all_[own[i]] for all_, own, i in zip(conditions, chosen, cells[:, best], strict=True)),
                moments=Moments(sums[self._columns]),
                loss=float(Moments(sums[self._loss_columns]).mean),
                effect=float(self._judge.effect(Moments(sums[self._columns]))),
                severity=float(severity[best]),
                adjusted_p_value=float(p_values[*cells[:, best]] / level * self._rate * len(self._state.spreads)),
                level=level,
                above_parents=tuple(above_parents[:, best]),
                exact=all(axis.exact[run].all() for axis, run in zip(table.axes, runs, strict=True)),
            )
            fit[((lows < highs[:, [best]]) & (highs > lows[:, [best]])).all(axis=0)] = -np.inf

    def _set_against_parents(
        self, pairs: Moments, parents: list[tuple[Moments, Array]], level: float
    ) -> tuple[Array, Array]:
        """How far each pair stands out from its bad parents (-inf: they explain it), and which parents it is above."""
        (first, _), (second, _) = parents
        is_bad = np.array([significant for _, significant in parents])
        above = np.array([p_above_rest(pairs, parent) <= level for parent in (first, second)])
        additive = p_interaction(pairs, first, second, Moments(self._judge.overall.sums[:, None])) > level
        explained = (is_bad & ~above).any(axis=0) | (is_bad.all(axis=0) & additive)
        # Inside a bad slice every row adds to severity, so the contrast with its other rows marks the extent.
        contrasts = np.where(is_bad, [self._judge.contrast(pairs, parent) for parent in (first, second)], np.inf)
        return np.where(explained, -np.inf, contrasts.min(axis=0)), above

    def _explained(self, candidate: Finding, kept: list[Finding]) -> bool:
        """Whether more severe findings account for this one."""
        others = (other.moments.sums for other in kept if other.features != candidate.features)
        if any(np.allclose(candidate.moments.sums, sums, rtol=1e-9, atol=0) for sums in others):
            return True  # the same rows under another name
        # A pair that is no worse than one of its conditions alone, under which a finding lies, is that finding's echo.
        alike = (own for own, above in zip(candidate.conditions, candidate.above_parents, strict=True) if not above)
        if any(own.overlaps(theirs) for own in alike for other in kept for theirs in other.conditions):
            return True
        return any(self._accounts_for(candidate, features, kept) for features in {other.features for other in kept})

    def _accounts_for(self, candidate: Finding, features: tuple[str, ...], kept: list[Finding]) -> bool:
        """Whether the candidate no longer stands out once the rows of the findings on these features are set aside."""
        names = tuple(sorted({*candidate.features, *features}))
        if len(names) != 2:
            return False  # overlaps are counted only between two features
        others = [other for other in kept if other.features == features]  # disjoint, so their sums add up
        overlap = np.sum([self._sum_where(names, candidate.conditions + other.conditions) for other in others], axis=0)
        # A pair that lies wholly inside a finding has already been shown to be a hot spot in it.
        if not overlap[0] or (len(candidate.features) > 1 and overlap[0] == candidate.moments.rows):
            return False
        elsewhere = self._judge.overall - Moments(np.sum([other.moments.sums for other in others], axis=0))
        return bool(p_above_rest(candidate.moments - Moments(overlap), elsewhere) > candidate.level)

    def _sum_where(self, names: tuple[str, ...], conditions: tuple[Condition, ...]) -> Array:
        table = self._state.tables[names]
        inside = []
        for name, axis in zip(names, table.axes, strict=True):
            runs = [condition.covers(axis.labels) for condition in conditions if condition.feature == name]
            inside.append(slice(max(run.start for run in runs), min(run.stop for run in runs)))
        return np.asarray(table.sums[*inside].sum(axis=(0, 1))[self._columns])


def _sum_runs(sums: Array, starts: tuple[Array, ...], stops: tuple[Array, ...]) -> Array:
    """[terms, *levels] to [terms, *runs]."""
    for dimension, (start, stop) in enumerate(zip(starts, stops, strict=True), 1):
        running = np.insert(np.cumsum(sums, axis=dimension), 0, 0, axis=dimension)
        sums = running.take(stop, dimension) - running.take(start, dimension)
    return sums
