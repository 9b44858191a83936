"""Tests every candidate slice."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from .conditions import Conditions
from .moments import Moments, term_columns
from .pruning import MAX_FINDINGS, Finding, Pruner
from .significance import MIN_EFFECT, Judge, Kind, p_above_rest, p_interaction
from .spread import Chance
from .state import DiscoveryState

_KINDS: tuple[Kind, ...] = ("loss", "regression")


def search(state: DiscoveryState, rate: float, min_rows: int) -> list[Finding]:
    """With a chance of at most `rate` that any finding is false, which also bounds the false discovery rate.

    The usual step-up procedure would not do: one real slice makes thousands of overlapping candidates significant,
    which would loosen the level for the false ones, and only those would be left beside it after pruning.
    """
    if not state.tables:
        return []
    findings = []
    with np.errstate(all="ignore"):  # empty cells have NaN means, which pass no test
        for outcome in range(len(state.spreads)):
            findings += _Search(state, outcome, rate / len(state.spreads), min_rows).run()
    return sorted(findings, key=lambda finding: -finding.sure_effect)


@dataclass(frozen=True)
class _Singles:
    """What is known of each condition on one feature."""

    moments: Moments
    significant: Array

    def take(self, ids: Array) -> tuple[Moments, Array]:
        return Moments(self.moments.sums[:, ids]), self.significant[ids]


class _Search:
    def __init__(self, state: DiscoveryState, outcome: int, rate: float, min_rows: int) -> None:
        self._state = state
        self._rate = rate
        self._columns = term_columns(outcome, state.weighted)
        self._loss_columns = term_columns(0, state.weighted)
        totals = state.tables[()].sums
        least_effect = MIN_EFFECT * abs(float(Moments(totals[self._loss_columns]).mean))
        overall = Moments(totals[self._columns])
        self._judge = Judge(_KINDS[outcome], overall, Chance(state.spreads[outcome]), least_effect, min_rows)
        self._singles: dict[str, _Singles] = {}

    def run(self) -> list[Finding]:
        candidates: list[Finding] = []
        # Singles and pairs get half of the rate each, shared equally by their tables and then by each table's slices.
        orders = [[names for names in self._state.tables if len(names) == order] for order in (1, 2)]
        for tables in orders:
            for names in tables:
                candidates += self._search_table(names, self._rate / len(tables) / sum(map(bool, orders)))

        return Pruner(self._state.tables, self._columns).prune(candidates)

    def _search_table(self, names: tuple[str, ...], rate: float) -> Iterator[Finding]:
        """The significant slice that best fits the trouble, then the best that shares no cell with it, and so on."""
        table = self._state.tables[names]
        if not table.sums.size:
            return
        conditions = [Conditions.of(name, self._state.tables[name,]) for name in names]
        chosen, starts, stops = zip(*map(Conditions.within, conditions, (a.labels for a in table.axes)), strict=True)
        moments = Moments(_sum_runs(np.moveaxis(table.sums, -1, 0)[self._columns], starts, stops))
        level = rate / max(int((moments.rows >= self._judge.min_rows).sum()), 1)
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
                sure_effect=float(self._judge.sure_effect(Moments(sums[self._columns]), level)),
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


def _sum_runs(sums: Array, starts: tuple[Array, ...], stops: tuple[Array, ...]) -> Array:
    """[terms, *levels] to [terms, *runs]."""
    for dimension, (start, stop) in enumerate(zip(starts, stops, strict=True), 1):
        running = np.insert(np.cumsum(sums, axis=dimension), 0, 0, axis=dimension)
        sums = running.take(stop, dimension) - running.take(start, dimension)
    return sums
