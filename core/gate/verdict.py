"""Whether the model is blessed, and why."""

from dataclasses import dataclass, field

from ..wording import counted
from .checks import Cause, Checks

NO_THRESHOLDS = "no thresholds"

_NOT_JUDGED = {
    Cause.NO_BASELINE: "skipped for want of a baseline",
    Cause.TOO_SMALL: "on slices too small to tell",
    Cause.HIDDEN: "skipped on slices under min_slice_size",
    Cause.UNDEFINED_BY_LABELS: "skipped where the labels leave the metric undefined",
}


@dataclass(frozen=True)
class Verdict:
    blessed: bool
    reason: str
    has_thresholds: bool = True  # False: there was no gate, so the model is neither blessed nor refused
    checks: Checks = field(default_factory=Checks)

    @staticmethod
    def refusal(reason: str) -> "Verdict":
        """For a model that failed before any threshold could be checked."""
        return Verdict(False, reason)

    @staticmethod
    def of(checks: Checks) -> "Verdict":
        total, failed, passed = len(checks), checks.count("failed"), checks.count("passed")
        if not total:
            return Verdict(False, NO_THRESHOLDS, has_thresholds=False)
        if failed:
            worst = checks.listed(1, "failed")[0].sentence
            return Verdict(False, f"{failed:,} of {counted(total, 'check')} failed. {worst}", checks=checks)
        counts = {cause: checks.count_cause(cause) for cause in _NOT_JUDGED}
        rest = "; ".join(f"{counted(count, 'check')} {_NOT_JUDGED[cause]}" for cause, count in counts.items() if count)
        if passed:
            return Verdict(True, f"{counted(passed, 'check')} passed" + (f"; {rest}." if rest else "."), checks=checks)
        # A first model has to be blessed for there ever to be a baseline. Otherwise no evidence earns no blessing.
        if counts[Cause.NO_BASELINE] == total:
            return Verdict(True, f"Nothing to compare with yet: {rest}.", checks=checks)
        return Verdict(False, f"No check could be made: {rest}.", checks=checks)

    def failures(self, limit: int | None = None) -> list[str]:
        """The failed checks in plain words, worst first."""
        return [check.sentence for check in self.checks.listed(limit, "failed")]
