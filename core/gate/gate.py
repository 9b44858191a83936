"""Applies the rules to the slices that each one reaches."""

import operator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Array
from ..metrics.keys import MetricKey
from ..metrics.slice_table import SliceTable, is_overall, keys_at
from ..slicing.key_parts import KeyParts
from ..slicing.keys import slice_text
from ..slicing.specs import SliceSpec
from .checks import Cause, Checks, RuleChecks
from .comparisons import Comparisons
from .cross_slices import CrossSpec
from .estimates import Jackknifed, UnpairedChange, relative_change
from .judging import Evidence, chances_of_false_alarm, judge
from .noise import too_thin
from .rules import Rule
from .verdict import Verdict

# 0.75 - 0.76 is a hair under -0.01 in floating point, yet meets a tolerance of -0.01.
_SUBTRACTION_ERROR = 4 * np.finfo(np.float64).eps


@dataclass(frozen=True)
class ScopedRule:
    rule: Rule
    scope: SliceSpec | CrossSpec | None  # None: every slice
    spec: bytes = b""  # the scope's message, serialized
    disparity: tuple[int, int] | None = None  # the Disparity.source that it bounds
    lacks_baseline: bool = False


@dataclass(frozen=True)
class _Reach:
    """A rule's checks, still without outcomes unless there is no evidence to judge."""

    checks: RuleChecks
    evidence: Evidence | None = None


class _Scopes:
    """Finds the slices that specs stand for. Keys are taken apart, and each spec matched, at most once."""

    def __init__(self, table: SliceTable, comparisons: Comparisons) -> None:
        self._table, self._comparisons = table, comparisons
        self._selected: dict[SliceSpec | CrossSpec | None, Array] = {None: np.arange(len(table))}

    def select(self, scope: SliceSpec | CrossSpec | None) -> Array:
        """Positions in the table or, for a cross spec, among the pairs."""
        if scope is not None and scope not in self._selected:
            matched = self._slices.matching(scope) if isinstance(scope, SliceSpec) else self._pairs(scope)
            self._selected[scope] = np.flatnonzero(matched)
        return self._selected[scope]

    def named_pairs(self, scope: CrossSpec) -> Array:
        """The pairs whose two slices the spec names by their values."""
        named = np.zeros(len(self._comparisons.pairs), bool)
        for other in scope.others:
            if other.names_values and scope.baseline.names_values:
                named |= self._others.matching(other)
        return named

    def _pairs(self, scope: CrossSpec) -> Array:
        baselines, others = self._comparisons.baseline_keys, self._comparisons.pairs.keys
        differ = np.fromiter(map(operator.ne, baselines, others), bool, len(others))
        matched: Array = KeyParts(baselines).matching(scope.baseline) & scope.compares(self._others) & differ
        return matched

    @cached_property
    def _slices(self) -> KeyParts:
        return KeyParts(self._table.keys)

    @cached_property
    def _others(self) -> KeyParts:
        return KeyParts(self._comparisons.pairs.keys)


@dataclass(frozen=True)
class Gate:
    rules: tuple[ScopedRule, ...] = ()
    baseline: str | None = None
    needs_replicates: bool = False  # whether the table's intervals must come with their replicates

    @np.errstate(invalid="ignore", divide="ignore", over="ignore")
    def decide(self, table: SliceTable, comparisons: Comparisons) -> Verdict:
        scopes = _Scopes(table, comparisons)
        reaches = [self._reach(scoped, table, comparisons, scopes) for scoped in self.rules]
        chances = sum(chances_of_false_alarm(each.checks.rule, each.evidence) for each in reaches if each.evidence)
        return Verdict.of(Checks(tuple(_judged(reach, chances) for reach in reaches)))

    def _reach(self, scoped: ScopedRule, table: SliceTable, comparisons: Comparisons, scopes: _Scopes) -> _Reach:
        if scoped.lacks_baseline:
            return _Reach(_single(scoped, Cause.NO_BASELINE))
        if not len(ids := scopes.select(scoped.scope)):
            return _Reach(_single(scoped, Cause.MISSING_SLICE))
        if scoped.disparity is not None:
            return self._reach_disparity(scoped, comparisons)

        rule, scope = scoped.rule, scoped.scope
        source = comparisons.pairs if isinstance(scope, CrossSpec) else table
        needed = (rule.key, replace(rule.key, is_diff=True), self._of_baseline(rule.key))
        part = replace(source, scalars={key: source.scalars[key] for key in needed if key in source.scalars}).take(ids)
        checks = replace(_single(scoped, Cause.HOLDS), slice_keys=part.keys)
        evidence = self._evidence(rule, part)
        if rule.gives_benefit_of_doubt:
            compared = [rule.key] if rule.quantity == "value" or rule.key.is_diff else [rule.key, needed[2]]
            evidence = replace(evidence, thin=too_thin([source.scalars[key] for key in compared], source.rows)[ids])
        if isinstance(scope, CrossSpec):
            checks = replace(checks, baseline_slice_keys=keys_at(comparisons.baseline_keys, ids))
            # The operands are gone, and are taken to be rates or of the difference's own size.
            rounding = evidence.rounding + _rounding(np.fmax(np.abs(evidence.estimate.value), 1.0))
            evidence = replace(evidence, rounding=rounding, singled_out=scopes.named_pairs(scope)[ids])
        elif scope is None or not scope.names_values:
            evidence = replace(evidence, singled_out=is_overall(part.keys))
        if rule.quantity == "relative_change":
            checks = replace(checks, changes=np.where(part.hidden, np.nan, part.scalars[needed[1]].value))
        return _Reach(checks, evidence)

    def _of_baseline(self, key: MetricKey) -> MetricKey:
        return replace(key, model_name=self.baseline or "", is_diff=False)

    def _evidence(self, rule: Rule, table: SliceTable) -> Evidence:
        own = table.scalars[rule.key]
        evidence = Evidence(Jackknifed.of(own), hidden=table.hidden, undefined_by_labels=own.undefined_by_labels)
        if rule.quantity == "value" or rule.key.is_diff:
            return evidence
        change, baseline = table.scalars[replace(rule.key, is_diff=True)], table.scalars[self._of_baseline(rule.key)]
        absolute = Jackknifed.of(change, own.value)
        evidence = replace(evidence, estimate=absolute)
        if rule.quantity == "relative_change":
            bound = rule.lower if np.isfinite(rule.lower) else rule.upper
            evidence = replace(evidence, estimate=relative_change(absolute, change, baseline, bound), absolute=absolute)
        return _of_change(evidence, rule, own.value, baseline.value)

    def _reach_disparity(self, scoped: ScopedRule, comparisons: Comparisons) -> _Reach:
        rule = scoped.rule
        measured = {each.key: each for each in comparisons.disparities if each.source == scoped.disparity}
        own = measured[rule.key]
        scope = f"the slices of {own.spec}"
        if own.lowest_slice is not None and own.highest_slice is not None:
            scope += f" (lowest for {slice_text(own.lowest_slice)}, highest for {slice_text(own.highest_slice)})"
        spreads = {
            key: each.spread.without_chance_nans() if rule.gives_benefit_of_doubt else each.spread
            for key, each in measured.items()
        }
        spread = spreads[rule.key]
        is_computed = rule.measure in ("gap", "ratio")
        size = max(abs(own.lowest), abs(own.highest)) if rule.measure == "gap" else 1.0
        evidence = Evidence(spread, _rounding(np.array([size])) * is_computed)
        if rule.quantity != "value" and not rule.key.is_diff:
            baseline = spreads[self._of_baseline(rule.key)]
            estimate = UnpairedChange(spread, baseline, rule.quantity == "relative_change")
            change = _of_change(replace(evidence, estimate=estimate), rule, spread.value, baseline.value)
            evidence = replace(change, rounding=change.rounding + 2 * evidence.rounding)
        return _Reach(replace(_single(scoped, Cause.HOLDS), scope=scope), evidence)


def _single(scoped: ScopedRule, cause: Cause) -> RuleChecks:
    """One check that stands for the whole scope."""
    nothing = np.full(1, np.nan)
    return RuleChecks(
        scoped.rule,
        "every slice" if scoped.scope is None else str(scoped.scope),
        slice_keys=None,
        baseline_slice_keys=None,
        values=nothing,
        interval_lower=nothing,
        interval_upper=nothing,
        causes=np.array([cause], np.uint8),
        spec=scoped.spec,
        is_cross_slice=isinstance(scoped.scope, CrossSpec),
    )


def _of_change(evidence: Evidence, rule: Rule, candidate: Array, baseline: Array) -> Evidence:
    size = np.fmax(np.abs(candidate), np.abs(baseline))
    if rule.quantity == "absolute_change":
        return replace(evidence, rounding=_rounding(size))
    return replace(evidence, rounding=_rounding(size / np.abs(baseline)), zero_baseline=baseline == 0)


def _rounding(size: Array) -> Array:
    return np.where(np.isfinite(size), _SUBTRACTION_ERROR * size, 0.0)


def _judged(reach: _Reach, chances: int) -> RuleChecks:
    if reach.evidence is None:
        return reach.checks
    values, lower, upper, causes = judge(reach.checks.rule, reach.evidence, chances)
    return replace(reach.checks, values=values, interval_lower=lower, interval_upper=upper, causes=causes)
