"""What came of each rule on each slice, and how to say it."""

import enum
import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

import numpy as np

from ..arrays import Array
from ..metrics.slice_table import is_overall
from ..slicing.keys import OVERALL, slice_text
from .rules import Rule

Outcome = Literal["failed", "too_small", "skipped", "passed"]
OUTCOMES: tuple[Outcome, ...] = ("failed", "too_small", "skipped", "passed")

# Files list every check, but put only this many of each rule into words.
MAX_SENTENCES = 1000


class Cause(enum.IntEnum):
    """Why a check came out as it did."""

    HOLDS = enum.auto()
    WITHIN_NOISE = enum.auto()
    TOO_SMALL = enum.auto()
    HIDDEN = enum.auto()
    UNDEFINED_BY_LABELS = enum.auto()
    NO_BASELINE = enum.auto()
    BROKEN = enum.auto()
    UNPROVEN = enum.auto()
    TOO_SMALL_TO_PROVE = enum.auto()
    UNDEFINED = enum.auto()
    ZERO_BASELINE = enum.auto()
    NAMED_BUT_HIDDEN = enum.auto()
    MISSING_SLICE = enum.auto()


_MEANINGS: dict[Cause, tuple[Outcome, str]] = {
    Cause.HOLDS: ("passed", "{metric} {state} {where}; it {demand}."),
    Cause.WITHIN_NOISE: ("passed", "{metric} {state} {where}, which may be noise{interval}; it {demand}."),
    Cause.TOO_SMALL: ("too_small", "{subject} was not judged {where}: the slice is too small to tell."),
    Cause.HIDDEN: ("skipped", "{subject} was not checked {where}: the slice is smaller than min_slice_size."),
    Cause.UNDEFINED_BY_LABELS: ("skipped", "{subject} was not checked {where}: the labels there leave it undefined."),
    Cause.NO_BASELINE: ("skipped", "{subject} was not checked {where}: there is no baseline."),
    Cause.BROKEN: ("failed", "{metric} {state} {where}{interval}, but {demand}."),
    Cause.UNPROVEN: ("failed", "{metric} {state} {where}{interval}; it {demand}, which the data does not prove."),
    Cause.TOO_SMALL_TO_PROVE: ("failed", "{metric} {demand} {where}, but the slice is too small to prove it."),
    Cause.UNDEFINED: ("failed", "{metric} {state} {where}, but {demand}."),
    Cause.ZERO_BASELINE: ("failed", "{metric} {demand} {where}, but the baseline's value is 0; use an absolute bound."),
    Cause.NAMED_BUT_HIDDEN: ("failed", "{metric} {demand} {where}, but the slice is smaller than min_slice_size."),
    Cause.MISSING_SLICE: ("failed", "{metric} {demand} {where}, but the data has no such slice."),
}


def outcome_of(cause: Cause) -> Outcome:
    return _MEANINGS[cause][0]


@dataclass(frozen=True)
class Check:
    """One rule on one slice."""

    rule: Rule
    slice: str  # as text; for a check that is not about one slice, the spec
    slice_key: bytes | None  # None for a check that is not about one slice
    baseline_slice_key: bytes | None  # of a cross-slice check
    value: float  # the rule's quantity; NaN where undefined or hidden
    interval_lower: float  # what a rule with a confidence was judged by; NaN otherwise
    interval_upper: float
    cause: Cause

    @property
    def outcome(self) -> Outcome:
        return outcome_of(self.cause)

    @property
    def sentence(self) -> str:
        rule = self.rule
        metric = f"{rule.metric} of {rule.key.model_name}" if rule.among_candidates else rule.metric
        subject = metric if rule.quantity == "value" else f"The change in {metric}"
        where = "overall" if self.slice == slice_text(OVERALL) else f"for {self.slice}"
        if self.baseline_slice_key is not None:
            where = f"for {slice_text(self.baseline_slice_key)} minus {self.slice}"
        interval = ""
        if not math.isnan(self.interval_lower):
            ends = f"{rule.number(self.interval_lower)} to {rule.number(self.interval_upper)}"
            interval = f" ({ends} at {100 * rule.confidence:g}% confidence)"
        words = _MEANINGS[self.cause][1]
        state = rule.state(self.value, self._digits())
        return words.format(
            metric=metric, subject=subject, state=state, where=where, demand=rule.demand, interval=interval
        )

    def _digits(self) -> int:
        """As many as it takes to tell the value from a bound that it breaks."""
        rule, digits = self.rule, 4
        if self.cause == Cause.BROKEN:
            broken = rule.lower if self.value < rule.lower else rule.upper
            while digits < 17 and rule.number(self.value, digits) == rule.number(broken, digits):
                digits += 1
        return digits


@dataclass(frozen=True)
class RuleChecks:
    """One rule on all the slices that it reaches, as columns."""

    rule: Rule
    scope: str  # the spec that chose the slices, as text
    slice_keys: list[bytes] | None  # None for a single check about the whole scope
    baseline_slice_keys: list[bytes] | None
    values: Array
    interval_lower: Array
    interval_upper: Array
    causes: Array
    spec: bytes = b""  # the SlicingSpec or CrossSlicingSpec, serialized
    is_cross_slice: bool = False
    changes: Array | None = None  # the absolute changes behind relative ones

    def having(self, outcome: Outcome) -> Array:
        """The positions of the checks with this outcome."""
        return np.flatnonzero(np.isin(self.causes, [cause for cause in Cause if outcome_of(cause) == outcome]))

    def check(self, position: int) -> Check:
        key = None if self.slice_keys is None else self.slice_keys[position]
        return Check(
            self.rule,
            self.scope if key is None else slice_text(key),
            key,
            None if self.baseline_slice_keys is None else self.baseline_slice_keys[position],
            float(self.values[position]),
            float(self.interval_lower[position]),
            float(self.interval_upper[position]),
            Cause(self.causes[position]),
        )

    def worst_first(self, outcome: Outcome) -> Array:
        """As `having`, with the overall slice first and the rest by how far outside the bounds they are."""
        positions = self.having(outcome)
        values = self.values[positions]
        with np.errstate(invalid="ignore"):
            margins = np.fmin(values - self.rule.lower, self.rule.upper - values)
        is_part = ~is_overall(self.slice_keys or [OVERALL])[positions]
        ordered: Array = positions[np.lexsort((margins, is_part))]
        return ordered

    def sentences(self) -> dict[int, str]:
        """By position, the checks whose bound did not simply hold, as many as files tell, the worst first."""
        positions = np.concatenate([self.worst_first(outcome) for outcome in OUTCOMES])
        told = positions[self.causes[positions] != Cause.HOLDS][:MAX_SENTENCES]
        return {position: self.check(position).sentence for position in told.tolist()}


@dataclass(frozen=True)
class Checks:
    by_rule: tuple[RuleChecks, ...] = ()

    def __len__(self) -> int:
        return sum(len(group.causes) for group in self.by_rule)

    def count(self, outcome: Outcome) -> int:
        return sum(len(group.having(outcome)) for group in self.by_rule)

    def count_cause(self, cause: Cause) -> int:
        return sum(int(np.count_nonzero(group.causes == cause)) for group in self.by_rule)

    def listed(self, limit: int | None = None, outcome: Outcome | None = None) -> list[Check]:
        """Failures first. Rules take turns, each from its worst slice down, so that a short list shows them all."""
        outcomes = (outcome,) if outcome else OUTCOMES
        return list(islice((check for each in outcomes for check in self._in_turns(each)), limit))

    def slices(self, outcome: Outcome) -> set[bytes]:
        """The keys of the slices on which some check had this outcome."""
        return {
            group.slice_keys[position]
            for group in self.by_rule
            if group.slice_keys is not None
            for position in group.having(outcome).tolist()
        }

    def _in_turns(self, outcome: Outcome) -> Iterator[Check]:
        queues = [(group, group.worst_first(outcome)) for group in self.by_rule]
        for turn in range(max((len(queue) for _, queue in queues), default=0)):
            yield from (group.check(queue[turn]) for group, queue in queues if turn < len(queue))
