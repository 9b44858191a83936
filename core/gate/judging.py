"""Turns the values that a rule reaches into outcomes."""

import math
from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from .checks import Cause
from .estimates import Estimate
from .rules import Rule


@dataclass(frozen=True)
class Evidence:
    """A rule's quantity on each slice that it reaches. The flags are bool arrays, or one flag for them all."""

    estimate: Estimate
    rounding: Array | float = 0.0  # how far floating-point subtraction may have moved a value
    hidden: Array | bool = False
    undefined_by_labels: Array | bool = False
    zero_baseline: Array | bool = False
    absolute: Estimate | None = None  # the change behind a relative one
    thin: Array | bool = False  # so small that a NaN may be chance
    singled_out: Array | bool = True  # the overall slice, or one named by its values: never excused


def chances_of_false_alarm(rule: Rule, evidence: Evidence) -> int:
    """How many one-sided tests of this rule could refuse a model by bad luck."""
    if not rule.gives_benefit_of_doubt:
        return 0
    tested = evidence.estimate.can_tell(as_proof=False) & ~np.asarray(evidence.hidden)
    return int(np.count_nonzero(tested)) * (math.isfinite(rule.lower) + math.isfinite(rule.upper))


def judge(rule: Rule, evidence: Evidence, chances: int) -> tuple[Array, Array, Array, Array]:
    """The values, the two ends of their intervals, and the causes. `chances` counts the tests of the whole gate."""
    estimate, value = evidence.estimate, evidence.estimate.value
    lower, upper = rule.lower - evidence.rounding, rule.upper + evidence.rounding
    holds = (lower <= value) & (value <= upper)
    low = high = np.full(len(value), np.nan)
    by_chance: Array | bool = False  # where a NaN may be noise
    if not rule.confidence:
        causes = np.where(holds, Cause.HOLDS, Cause.BROKEN)
    else:
        # One false alarm among many tests refuses the model, so they share the risk (Bonferroni). A false blessing
        # needs a false proof of a bound that is broken, which other checks make no likelier, so proofs need not share.
        risk = (1 - rule.confidence) / (1 if rule.require_proof else max(chances, 1))
        told = estimate.can_tell(rule.require_proof)
        low, high = (np.where(told, end, np.nan) for end in estimate.bounds(risk))
        if rule.require_proof:
            proved = (lower <= low) & (high <= upper)
            causes = np.select(
                [~told, proved, holds], [Cause.TOO_SMALL_TO_PROVE, Cause.HOLDS, Cause.UNPROVEN], Cause.BROKEN
            )
        else:
            shown = (high < lower) | (upper < low)
            causes = np.select([~told, shown, holds], [Cause.TOO_SMALL, Cause.BROKEN, Cause.HOLDS], Cause.WITHIN_NOISE)
            by_chance = evidence.thin
            if evidence.absolute:  # from a baseline of 0, only the direction of a change can be told
                least, most = evidence.absolute.bounds(risk)
                is_worse = most < 0 if math.isfinite(rule.lower) else least > 0
                by_chance = np.where(evidence.zero_baseline & ~np.isnan(least), ~is_worse, by_chance)

    undefined, excusable = np.isnan(value), ~np.asarray(evidence.singled_out)
    exceptions = {  # the first that applies
        Cause.HIDDEN: evidence.hidden & excusable,
        Cause.NAMED_BUT_HIDDEN: evidence.hidden,
        Cause.UNDEFINED_BY_LABELS: undefined & evidence.undefined_by_labels & excusable,
        Cause.TOO_SMALL: undefined & by_chance & excusable,
        Cause.ZERO_BASELINE: undefined & evidence.zero_baseline,
        Cause.UNDEFINED: undefined,
        Cause.BROKEN: np.isinf(value) & ~holds,  # it has no interval, and no noise explains it
    }
    causes = np.select(list(exceptions.values()), list(exceptions), causes).astype(np.uint8)
    value, low, high = (np.where(evidence.hidden, np.nan, each) for each in (value, low, high))
    return value, low, high, causes
