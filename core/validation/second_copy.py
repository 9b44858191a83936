"""The probe's calls again, on a fresh copy in Python that has been asked something else first."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..errors import ModelError
from ..graph.checks.findings import Code, Finding, Notes
from .answers import Difference, first_difference
from .endpoint import Endpoint, endpoints_of
from .examination import Examination
from .feeders import CallFailedError
from .sandbox import ModelStoppedError, Sandbox
from .server import Server
from .trials import Call


class _Mismatch(NamedTuple):
    endpoint: Endpoint
    row: str
    difference: Difference


def compare_with_second_copy(
    examination: Examination, calls: Mapping[Endpoint, Call], python: Sandbox
) -> Iterator[Finding]:
    """Takes over the sandbox. Raises ModelStoppedError."""
    try:
        in_python = _mismatches(examination, calls, python, " in Python")
    except CallFailedError as error:
        yield Finding.of(Code.PYTHON_DIFFERS, "the model in Python", str(error))
        return
    if not in_python:
        return
    # That copy differed in its runtime and in its past. One that differs only in its past tells which mattered.
    try:
        in_c = _mismatches(examination, calls, examination.candidate.sandbox("c_runtime"), "")
    except CallFailedError:
        in_c = {}
    for place, (endpoint, row, (_, got, expected)) in in_python.items():
        if place in in_c:
            message = f"for {row} it is {expected}, and {got} in a copy of the model whose first call was another"
            yield Finding.of(
                Code.DEPENDS_ON_EARLIER_CALLS, place, message, "error" if endpoint.takes_input else "warning"
            )
        else:
            message = f"for {row} it is {got} in Python, and {expected} through the C API"
            yield Finding.of(Code.PYTHON_DIFFERS, place, message)


def _mismatches(
    examination: Examination, calls: Mapping[Endpoint, Call], sandbox: Sandbox, where: str
) -> dict[str, _Mismatch]:
    """By the output's place."""
    candidate, examiner, found = examination.candidate, examination.examiner, {}
    with Server(replace(candidate.graph, place=candidate.graph.place + where), candidate.limits, sandbox) as server:
        try:
            twins = dict(zip(examination.endpoints, endpoints_of(server, Notes()), strict=True))
        except ModelError as error:
            raise ModelStoppedError(Finding.of(Code.LOAD_FAILED, server.place, str(error))) from None
        for endpoint, (trial, _, served) in calls.items():
            if endpoint not in twins:  # the eval graph that came with it
                continue
            feeder = trial.feeder(twins[endpoint])
            feeder.answer(trial.batch.take(np.array([len(trial.batch) - 1])))
            outputs = feeder.answer(trial.batch).outputs
            for key in (key for key in served.outputs if examiner.is_steady(endpoint, key)):
                if difference := first_difference(outputs[key], served.outputs[key], examiner.tolerance(endpoint)):
                    row = trial.batch.place(difference.row)
                    found[endpoint.output_place(key)] = _Mismatch(endpoint, row, difference)
    return found
