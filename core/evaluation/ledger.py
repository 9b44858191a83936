"""What happened to the rows of a run, beside their statistics."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..data.batch import BadRow
from ..errors import InputError, ModelError


@dataclass
class Ledger:
    """Each worker keeps one, and they add up in any order."""

    rows: int = 0
    set_aside: list[BadRow] = field(default_factory=list)
    without_feature: Counter[str] = field(default_factory=Counter)  # rows, by slice feature
    non_finite: Counter[str] = field(default_factory=Counter)  # rows, by model
    fault: InputError | ModelError | None = None  # travels as data, since runners mangle exceptions

    def add(self, other: "Ledger") -> None:
        self.rows += other.rows
        self.set_aside += other.set_aside
        self.without_feature.update(other.without_feature)
        self.non_finite.update(other.non_finite)
        self.fault = min(filter(None, (self.fault, other.fault)), key=str, default=None)

    def note(self, fault: InputError | ModelError) -> None:
        """Keeps the message alone: the exception holds its frames, and so whole batches."""
        self.add(Ledger(fault=(ModelError if isinstance(fault, ModelError) else InputError)(str(fault))))

    def put_aside(self, bad_rows: Sequence[BadRow], allowance: int) -> None:
        self.set_aside += bad_rows
        if len(self.set_aside) <= allowance:
            return
        first = self.set_aside[0]
        if allowance:
            raise InputError(
                f"more than {allowance:,} rows cannot be used, which is options.max_bad_rows. "
                f"One of them is {first.place}: {first.problem}"
            )
        raise InputError(f"{first.place}: {first.problem}\nTo set such rows aside, allow some in options.max_bad_rows.")
