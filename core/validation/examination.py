"""A candidate, loaded in sandboxes, and checked on batch after batch of examples."""

from collections.abc import Callable, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from ..data.batch import Batch
from ..data.dataset import Dataset
from ..data.example_encoding import encode_examples
from ..data.features import find_column
from ..data.request import ReadRequest
from ..errors import BadRowsError, InputError, ModelError, suggest
from ..graph.checks.findings import Code, Finding, Notes
from ..models.model import Needs
from .agreement import check_agreement, choose_partner
from .answers import Answer
from .candidate import Candidate
from .endpoint import Endpoint, SignatureEndpoint, endpoints_of
from .examiner import Examiner
from .feeders import CallFailedError, Feeder, feeder_for
from .sandbox import ModelStoppedError, Sandbox
from .server import Graph, Server

_THOROUGH_EVERY = 64  # calls
_NOT_AN_EXAMPLE = "Could not parse example input"  # TensorFlow's words


@dataclass(frozen=True)
class Features:
    """What a dataset offers, without its rows."""

    description: str
    names: tuple[str, ...]
    is_table: bool
    has_records: bool  # otherwise they are encoded from the columns

    @classmethod
    def of(cls, dataset: Dataset) -> "Features":
        has_records = not dataset.is_table or dataset.decoder(ReadRequest(())).record_column is not None
        return cls(dataset.description, tuple(dataset.feature_types), dataset.is_table, has_records)

    def has(self, name: str) -> bool:
        return bool(find_column(name, self.names)) if self.is_table else name in self.names


class Examination:
    """Its methods, and making one, raise ModelStoppedError when the model can be asked nothing more."""

    def __init__(self, candidate: Candidate, notes: Notes) -> None:
        self.candidate = candidate
        self.notes = notes
        self.examiner = Examiner(notes, candidate.settings.tolerance)
        self.feeders: dict[Endpoint, Feeder] = {}  # of those that the examples feed, until they fail
        self.compared_graphs = False
        self._calls = 0
        with ExitStack() as owned:
            graphs = list(filter(None, [candidate.graph, candidate.eval_graph]))
            sandboxes = [owned.enter_context(candidate.sandbox("c_runtime")) for _ in graphs]
            for sandbox in sandboxes:  # they start side by side, but must not slow the load, which is timed
                sandbox.await_start()
            (self.server, self.endpoints), *others = map(self._load, graphs, sandboxes)
            self.companion = others[0][1][-1] if others else None  # the eval graph, if it is not the model itself
            self._owned = owned.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._owned.close()

    def feed_from(self, features: Features) -> ReadRequest:
        """Settles which endpoints the examples feed, and says what to read for them."""
        needs, unfed = Needs(), {}
        for endpoint in filter(None, [*self.endpoints, self.companion]):
            if not endpoint.takes_input:
                continue
            try:
                self.feeders[endpoint] = checked_feeder(endpoint, features, self.candidate.settings.input_features)
                needs |= self.feeders[endpoint].needs
            except InputError as error:
                unfed[endpoint.place] = str(error).replace("in the model's spec", "or --feature")
        if not self.feeders.keys() - {self.companion}:
            why = "; ".join(f"{place}: {reason}" for place, reason in list(unfed.items())[:3])
            raise InputError(f"the examples feed nothing of the model: {why or 'it has no signature with an input'}")
        for place, reason in unfed.items():
            self.notes.add(Code.SIGNATURE_NOT_FED, place, reason, "warning")
        return needs.read_request()

    def add(self, batch: Batch) -> None:
        """Raises InputError for a row that cannot be read, or from which no request can be made."""
        for bad_row in batch.bad_rows:
            raise InputError(f"{bad_row.place}: {bad_row.problem}")
        size = self.candidate.settings.batch_size
        with ThreadPoolExecutor(1, "graphgate-eval-graph") as thread:
            for start in range(0, len(batch), size):
                self.examine(batch.take(np.arange(start, min(start + size, len(batch)))), thread)

    def examine(self, batch: Batch, thread: Executor | None = None) -> dict[Endpoint, tuple[Batch, Answer]]:
        """One call of each endpoint. Gives the rows that each took, and its answer.

        The eval graph has a process of its own, so given a thread it answers while the signatures do.
        """
        thoroughly, self._calls = self._calls % _THOROUGH_EVERY == 0, self._calls + 1
        answered: dict[Endpoint, tuple[Batch, Answer]] = {}
        unfit: list[dict[int, str]] = []
        faults: dict[Endpoint, dict[int, str]] = {endpoint: {} for endpoint in self.feeders}
        calls: dict[Endpoint, Callable[[], tuple[Batch, Answer] | None]] = {
            endpoint: partial(self._answer, feeder, batch, faults[endpoint])
            for endpoint, feeder in self.feeders.items()
        }
        if thread and self.companion in calls:
            calls[self.companion] = thread.submit(calls[self.companion]).result
        for endpoint, problems in faults.items():
            try:
                if taken := calls[endpoint]():
                    self.examiner.judge(self.feeders[endpoint], *taken, thoroughly)
                    answered[endpoint] = taken
            except CallFailedError as error:
                self.notes.add(Code.CALL_FAILED, endpoint.place, str(error))
                del self.feeders[endpoint]
            except ModelStoppedError as stop:
                raise stop.during(f"the call that starts at {batch.place(0)}") from None
            if endpoint is not self.companion:
                unfit.append(problems)
            elif len(problems) == len(batch) > 1:  # these examples are not for it, and finding that out is slow
                del self.feeders[endpoint]
        for row in sorted(set(unfit[0]).intersection(*unfit)) if unfit else ():
            raise InputError(f"{batch.place(row)}: {unfit[0][row]}")
        if self.companion in answered and (partner := choose_partner(self.companion, answered)):
            self.compared_graphs = True
            check_agreement(self.examiner, self.companion, answered[self.companion], partner, answered[partner])
        return answered

    def _answer(self, feeder: Feeder, batch: Batch, problems: dict[int, str]) -> tuple[Batch, Answer] | None:
        """Leaves out, and puts in `problems`, rows that do not fit the inputs. Another signature may take them."""
        rows = np.arange(len(batch))
        while len(rows):
            taken = batch.take(rows) if problems else batch
            try:
                return taken, _answer_or_blame_rows(feeder, taken)
            except BadRowsError as error:
                message = f"some rows are left out, such as {taken.place(error.rows[0])}: {error.problem}"
                self.notes.add(Code.SIGNATURE_NOT_FED, feeder.endpoint.place, message, "warning")
                problems.update(dict.fromkeys(rows[error.rows].tolist(), error.problem))
                rows = np.delete(rows, error.rows)
        return None

    def _load(self, graph: Graph, sandbox: Sandbox) -> tuple[Server, list[Endpoint]]:
        server = Server(graph, self.candidate.limits, sandbox)
        try:
            return server, endpoints_of(server, self.notes)
        except ModelError as error:
            raise ModelStoppedError(Finding.of(Code.LOAD_FAILED, server.place, str(error))) from None


def _answer_or_blame_rows(feeder: Feeder, batch: Batch) -> Answer:
    """A server must answer any tf.Example. Bytes that are none, or a row without a label, are the data's fault."""
    try:
        return feeder.answer(batch)
    except CallFailedError as error:
        is_served = isinstance(feeder.endpoint, SignatureEndpoint)
        if error.unparsed and (not is_served or _NOT_AN_EXAMPLE in error.unparsed.problem):
            raise error.unparsed from None
        raise


def checked_feeder(endpoint: Endpoint, features: Features, renames: Mapping[str, str]) -> Feeder:
    """Raises InputError if these features cannot feed the endpoint."""
    inputs = endpoint.input_specs if isinstance(endpoint, SignatureEndpoint) else ()
    feeder = feeder_for(endpoint, (*features.names, *filter(features.has, inputs)), renames)
    if feeder.needs.records and not features.has_records:
        encode_examples({}, 0)  # raises where tfx-bsl is missing; a signature with named inputs can still be fed
    parsed = endpoint.parsing.features if feeder.needs.records else {}
    wanted = [*feeder.needs.columns, *(name for name, feature in parsed.items() if feature.required)]
    if parsed and not any(map(features.has, parsed)):  # it would answer every row from its defaults
        wanted += parsed
    for name in wanted:
        if not features.has(name):
            raise InputError(f'the feature "{name}" is not in {features.description}; {suggest(name, features.names)}')
    if not feeder.needs.records and not feeder.needs.columns:
        raise InputError(f"none of its inputs is a feature of {features.description}")
    return feeder
