"""One worker's pass over its share of the examples."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ..data.batch import Batch
from ..data.request import ReadRequest
from ..errors import InputError
from ..graph.checks.findings import Finding, Notes, distinct
from .candidate import Candidate
from .examination import Examination, Features
from .sandbox import ModelStoppedError


@dataclass(frozen=True)
class Outcome:
    findings: tuple[Finding, ...] = ()
    rows: int = 0
    fault: str | None = None  # of the data

    @classmethod
    def merge(cls, outcomes: Iterable["Outcome"]) -> "Outcome":
        """Whatever their order, the same findings are kept."""
        parts = list(outcomes)
        findings = sorted((f for part in parts for f in part.findings), key=lambda f: (f.code, f.place, f.message))
        fault = min((part.fault for part in parts if part.fault), default=None)
        return cls(tuple(distinct(findings)), sum(part.rows for part in parts), fault)


class Pass:
    """The model's processes start with the first rows, and end with `finish`, `close` or any fault."""

    def __init__(self, candidate: Candidate) -> None:
        self._candidate = candidate
        self._notes = Notes()
        self._examination: Examination | None = None
        self._rows = 0
        self._fault: str | None = None
        self._closed = False

    def add(self, features: Callable[[], Features], read: Callable[[ReadRequest], Iterable[Batch]]) -> None:
        """`features` is asked once."""

        def check() -> None:
            if self._examination is None:
                self._examination = Examination(self._candidate, self._notes)
                self._request = self._examination.feed_from(features())
            for batch in read(self._request):
                self._examination.add(batch)
                self._rows += len(batch)

        self._guarded(check)

    def finish(self) -> Outcome:
        if self._examination:
            self._guarded(self._examination.examiner.repeat_first_calls)
        self.close()
        return Outcome(tuple(self._notes), self._rows, self._fault)

    def close(self) -> None:
        self._closed = True
        if self._examination:
            self._examination.close()

    def _guarded(self, work: Callable[[], None]) -> None:
        if self._closed:
            return
        try:
            work()
        except BaseException as error:
            self.close()
            if isinstance(error, ModelStoppedError):
                self._notes.keep(error.finding)
            elif isinstance(error, InputError):
                self._fault = str(error)
            else:
                raise
