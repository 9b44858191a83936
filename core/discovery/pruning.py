"""Drops the significant slices that others explain."""

import bisect
import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from .conditions import Condition
from .moments import Moments
from .significance import Kind, p_above_mixture, p_above_rest
from .tables import Table

MAX_FINDINGS = 25  # of each kind
_ESTIMATE_MARGIN = 1.5  # overlaps among three or four features are estimated, and may be this much larger


@dataclass(frozen=True)
class Finding:
    kind: Kind
    conditions: tuple[Condition, ...]
    moments: Moments
    loss: float
    effect: float
    sure_effect: float  # a lower confidence bound, by which findings are ranked
    severity: float  # grows with size too; of two findings that overlap, the more severe explains the other
    adjusted_p_value: float
    level: float  # the p-value that it had to reach
    above_parents: tuple[bool, ...]  # for each condition: worse than the other rows that meet it
    exact: bool  # False if some of its rows were let go, to bound memory

    @property
    def features(self) -> tuple[str, ...]:
        return tuple(condition.feature for condition in self.conditions)


class Pruner:
    def __init__(self, tables: Mapping[tuple[str, ...], Table], columns: list[int]) -> None:
        self._tables, self._columns = tables, columns
        self._overall = Moments(tables[()].sums[columns])
        self._sums: dict[frozenset[Condition], Array] = {}

    def prune(self, candidates: list[Finding]) -> list[Finding]:
        """The worst of those that no more severe one explains, worst first."""
        kept: list[Finding] = []
        # Of equally severe slices, the simpler comes first, whatever the rounding.
        for candidate in sorted(candidates, key=lambda found: (-np.float32(found.severity), len(found.conditions))):
            rank = bisect.bisect(kept, -candidate.sure_effect, key=lambda found: -found.sure_effect)
            if rank < MAX_FINDINGS and not self._explained(candidate, kept):
                kept.insert(rank, candidate)
        return kept[:MAX_FINDINGS]

    def _explained(self, candidate: Finding, kept: list[Finding]) -> bool:
        # A pair that is no worse than one of its conditions alone, under which a finding lies, is that finding's echo.
        alike = (own for own, above in zip(candidate.conditions, candidate.above_parents, strict=True) if not above)
        if any(own.overlaps(theirs) for own in alike for other in kept for theirs in other.conditions):
            return True
        by_features: dict[tuple[str, ...], list[Finding]] = {}
        for other in kept:
            by_features.setdefault(other.features, []).append(other)
        return any(self._account_for(candidate, others) for others in by_features.values())

    def _account_for(self, candidate: Finding, others: list[Finding]) -> bool:
        """Whether the candidate stands out only by the rows it shares with these, which are on the same features."""
        theirs = Moments(np.sum([other.moments.sums for other in others], axis=0))  # they are disjoint
        elsewhere = self._overall - theirs
        if len({*candidate.features, *others[0].features}) > 2:
            share = min(sum(self._estimate_share(candidate, other) for other in others), 1)
            if share <= theirs.rows / self._overall.rows:
                return False
            return bool(
                p_above_mixture(candidate.moments, theirs, elsewhere, _ESTIMATE_MARGIN * share) > candidate.level
            )

        overlap = np.sum([self._sum_where(*candidate.conditions, *other.conditions) for other in others], axis=0)
        if not overlap[0]:
            return False
        if len(candidate.features) > 1 and overlap[0] == candidate.moments.rows:
            # It was shown to be above the other rows of the finding around it, but may be nearly all of that finding.
            return candidate.sure_effect <= min(other.effect for other in others)
        return bool(p_above_rest(candidate.moments - Moments(overlap), elsewhere) > candidate.level)

    def _estimate_share(self, candidate: Finding, other: Finding) -> float:
        """How much of the candidate lies in the other, as a town in a region, judging by two features at a time."""
        rows = float(self._overall.rows)
        share = float(other.moments.rows) / rows
        limit = float(other.moments.rows / candidate.moments.rows)
        for theirs in other.conditions:
            usual = self._sum_where(theirs)[0] / rows
            chances = [self._sum_where(own, theirs)[0] / self._sum_where(own)[0] for own in candidate.conditions]
            if not min(chances):
                return 0
            # The condition that says most about theirs speaks for both, since the two may be saying the same thing.
            chance = max(chances, key=lambda chance: abs(math.log(chance / usual)))
            share, limit = share * chance / usual, min(limit, chance)
        return min(share, limit)

    def _sum_where(self, *conditions: Condition) -> Array:
        """Over the rows that meet all the conditions, which are on one feature or two."""
        if (key := frozenset(conditions)) not in self._sums:
            names = tuple(sorted({condition.feature for condition in conditions}))
            table, inside = self._tables[names], []
            for name, axis in zip(names, table.axes, strict=True):
                runs = [condition.covers(axis.labels) for condition in conditions if condition.feature == name]
                inside.append(slice(max(run.start for run in runs), min(run.stop for run in runs)))
            self._sums[key] = table.sums[*inside].sum(axis=tuple(range(len(names))))[self._columns]
        return self._sums[key]
