"""Judges a model's answers: they must be finite, and owe nothing to the rest of the batch or to earlier calls."""

from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from ..data.batch import Batch
from ..data.column import Column
from ..graph.checks.findings import Code, Notes, Severity
from .answers import Answer, first_difference, first_not_finite
from .endpoint import Endpoint
from .feeders import CallFailedError, Feeder

_ROWS_ALONE = 8  # how many of a batch's rows are also sent by themselves


class Examiner:
    def __init__(self, notes: Notes, tolerance: float) -> None:
        self._notes = notes
        self._tolerance = tolerance
        self._first_calls: dict[Endpoint, tuple[Feeder, Batch, Answer]] = {}

    def judge(self, feeder: Feeder, batch: Batch, answer: Answer, thoroughly: bool = False) -> None:
        """Being thorough, as it is with an endpoint's first answer, costs ten more calls. Raises CallFailedError."""
        endpoint = feeder.endpoint
        for key, column in answer.outputs.items():
            if found := first_not_finite(column):
                where = ("" if key in answer.by_row else "the call that starts at ") + batch.place(found[0])
                self._notes.add(Code.OUTPUT_NOT_FINITE, endpoint.output_place(key), f"it is {found[1]} for {where}")
        if self._first_calls.setdefault(endpoint, (feeder, batch, answer))[2] is answer or thoroughly:
            apart = list(self._differences_apart(feeder, batch, answer))
            # An output that changes from call to call differs in other company too, which then says nothing.
            self._check_repeat(feeder, batch, answer)
            for key, message in apart:
                if self.is_steady(endpoint, key):
                    self._notes.add(Code.DEPENDS_ON_BATCH, endpoint.output_place(key), message)

    def repeat_first_calls(self) -> None:
        """Finds what the calls since then have left behind, those of other signatures included."""
        for endpoint, call in self._first_calls.items():
            try:
                self._check_repeat(*call)
            except CallFailedError as error:
                self._notes.add(Code.CALL_FAILED, endpoint.place, f"after other calls, {error}")

    def is_steady(self, endpoint: Endpoint, key: str) -> bool:
        return not self._notes.has(Code.DEPENDS_ON_EARLIER_CALLS, endpoint.output_place(key))

    def tolerance(self, endpoint: Endpoint) -> float:
        return max(self._tolerance, endpoint.least_tolerance)

    def _check_repeat(self, feeder: Feeder, batch: Batch, before: Answer) -> None:
        endpoint, after = feeder.endpoint, feeder.answer(batch)
        severity: Severity = "error" if endpoint.takes_input else "warning"
        for key, column in before.outputs.items():
            if found := first_difference(after.outputs[key], column, self.tolerance(endpoint)):
                given = f" for {batch.place(found.row)}" if endpoint.takes_input else ""
                message = f"it was {found.expected}{given}, and {found.got} when the same call was made again"
                self._notes.add(Code.DEPENDS_ON_EARLIER_CALLS, endpoint.output_place(key), message, severity)

    def _differences_apart(self, feeder: Feeder, batch: Batch, together: Answer) -> Iterator[tuple[str, str]]:
        if len(batch) < 2 or not together.by_row:
            return
        singles = np.unique(np.linspace(0, len(batch) - 1, _ROWS_ALONE).astype(int))
        companies = [(singles, singles[:, np.newaxis], "alone")]
        others = np.arange(len(batch))[::-2]  # for an output that looks at its neighbours, or at its position
        companies.append((others, others[np.newaxis], "among a different set"))
        for rows, calls, company in companies:
            answers = [feeder.answer(batch.take(call)).by_row for call in calls]
            for key in (key for key in together.by_row if all(key in answer for answer in answers)):
                got, expected = Column.concatenate([answer[key] for answer in answers]), together.by_row[key].take(rows)
                spec = feeder.endpoint.output_specs[key]
                padded = isinstance(spec, tf.TensorSpec) and not spec.shape[1:].is_fully_defined()
                if (
                    spec.shape.rank
                    and not spec.shape[2:].is_fully_defined()
                    and (got.lengths != expected.lengths).any()
                ):
                    continue  # padded on several axes, so the values do not line up
                if found := first_difference(got, expected, self.tolerance(feeder.endpoint), padded):
                    where = batch.place(rows[found.row])
                    yield key, f"for {where} it is {found.expected} among other rows, but {found.got} {company}"
