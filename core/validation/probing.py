"""The first run of a candidate: load it, call everything once in C and in Python, and measure it."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from .. import storage
from ..arrays import Array
from ..config.input_pb2 import InputOptions
from ..data.dataset import Dataset, open_dataset
from ..errors import ModelError
from ..export.recording import Recording
from ..graph.checks.findings import Code, Notes
from .agreement import check_agreement, choose_partner
from .answers import Answer, first_difference
from .candidate import Candidate
from .endpoint import Endpoint, SignatureEndpoint, endpoints_of
from .examination import Examination, Features, offered_to
from .feeders import CallFailedError, Feeder, feeder_for
from .measurements import Latency, Measurements
from .replays import replay_recording, replay_warmup
from .sandbox import ModelStoppedError
from .server import Server
from .trials import Trial, first_that_works, made_up_trials, record_trials, takes_records, tensor_trials

# Calls of one row are timed until either bound is reached.
_TIMED_CALLS, _TIMED_SECONDS = 200, 5


@dataclass
class Probe:
    """Findings go to `notes`, and what was measured before the model stopped is kept."""

    candidate: Candidate
    notes: Notes
    measurements: Measurements
    recording: Recording | None = None
    dataset: Dataset | None = None  # `run` may open it again, as the model needs it read
    _calls: dict[Endpoint, tuple[Trial, Feeder, Answer]] = field(default_factory=dict)

    def run(self) -> bool:
        """Whether the model lasted to the end."""
        try:
            with Examination(self.candidate, self.notes) as examination:
                self.measurements.load_seconds = examination.server.load_seconds
                self._examine(examination)
                self._measure(examination)
            self._compare_with_python(examination)
        except ModelStoppedError as stop:
            self.notes.keep(stop.finding)
            return False
        return True

    def _examine(self, examination: Examination) -> None:
        signatures = {e.name: e for e in examination.endpoints if isinstance(e, SignatureEndpoint)}
        if self.recording:  # first, as the source model was fresh too
            replay_recording(self.recording, signatures, self.notes, self.candidate.settings.tolerance)
        warmups = replay_warmup(storage.local_folder(self.candidate.graph.folder), signatures, self.notes)
        if self.dataset:
            self._call_with_examples(examination, self.dataset)
        for endpoint in filter(None, [*examination.endpoints, examination.companion]):
            if endpoint not in self._calls and not self.notes.has(Code.CALL_FAILED, endpoint.place):
                self._call_without_examples(examination, endpoint, warmups)
        if examination.companion in self._calls and not examination.compared_graphs:
            self._compare_graphs(examination, examination.companion)
        examination.examiner.repeat_first_calls()

    def _call_with_examples(self, examination: Examination, dataset: Dataset) -> None:
        features = Features.of(dataset)
        parses_lines = any(e.parsing.format == "csv" and takes_records(e) for e in examination.endpoints)
        if dataset.format == "csv" and parses_lines and not _has_columns_for(examination, features):
            dataset = self.dataset = open_dataset([file.path for file in dataset.files], InputOptions(format="text"))
            features = Features.of(dataset)
        sample = dataset.sample(examination.feed_from(features), self.candidate.settings.batch_size)
        for endpoint, (batch, answer) in examination.examine(sample).items():
            trial = Trial(partial(feeder_for, features=offered_to(endpoint, features)), batch)
            self._calls[endpoint] = (trial, examination.feeders[endpoint], answer)

    def _call_without_examples(
        self, examination: Examination, endpoint: Endpoint, warmups: Mapping[str, Mapping[str, Array]]
    ) -> None:
        name, recording = getattr(endpoint, "name", None), self.recording
        trials = itertools.chain(
            tensor_trials(endpoint, "the recording", recording and recording.inputs) if recording else (),
            record_trials(endpoint, "the recording", recording.records if recording else ()),
            tensor_trials(endpoint, "a warm-up request", warmups.get(name or "")),
            made_up_trials(endpoint),
        )
        call = None
        try:
            if call := first_that_works(endpoint, trials):
                examination.examiner.judge(call[1], call[0].batch, call[2])
                self._calls[endpoint] = call
            else:
                self.notes.add(Code.SIGNATURE_UNPROVEN, endpoint.place, "no input can be made up for it")
        except CallFailedError as error:
            guessed = error.depends_on_input and not call and bool(getattr(endpoint, "input_specs", True))
            self.notes.add(Code.SIGNATURE_UNPROVEN if guessed else Code.CALL_FAILED, endpoint.place, str(error))

    def _compare_graphs(self, examination: Examination, eval_graph: Endpoint) -> None:
        """On records that both take, when the examples gave none."""
        if partner := choose_partner(eval_graph, filter(takes_records, examination.endpoints)):
            both = replace(eval_graph.parsing, features={**eval_graph.parsing.features, **partner.parsing.features})
            for trial in itertools.chain([self._calls[eval_graph][0]], made_up_trials(eval_graph, both)):
                try:
                    evaluated, served = (feeder_for(e).answer(trial.batch) for e in (eval_graph, partner))
                except CallFailedError:
                    continue
                check_agreement(
                    examination.examiner, eval_graph, (trial.batch, evaluated), partner, (trial.batch, served)
                )
                return
        message = "no signature takes the same rows and gives an output that is named as one of its predictions"
        self.notes.add(Code.EVAL_GRAPH_NOT_COMPARED, eval_graph.place, message, "warning")

    def _measure(self, examination: Examination) -> None:
        server = examination.server
        for endpoint in (endpoint for endpoint in examination.endpoints if endpoint in self._calls):
            trial, feeder, _ = self._calls[endpoint]
            seconds: list[float] = []
            try:
                while len(seconds) < _TIMED_CALLS and sum(seconds) < _TIMED_SECONDS:
                    row, before = trial.batch.take(np.array([len(seconds) % len(trial.batch)])), server.seconds
                    feeder.answer(row)
                    seconds.append(server.seconds - before)
            except CallFailedError as error:
                self.notes.add(Code.CALL_FAILED, endpoint.place, str(error))
                continue
            p50, p99 = np.percentile(seconds, [50, 99]) * 1000
            name = getattr(endpoint, "name", "eval")
            self.measurements.latency[name] = Latency(float(p50), float(p99), len(seconds), trial.is_made_up)
        self.measurements.peak_memory_bytes = server.sandbox.peak_memory_bytes

    def _compare_with_python(self, examination: Examination) -> None:
        candidate, examiner = self.candidate, examination.examiner
        graph = replace(candidate.graph, place="the model in Python")
        with Server(graph, candidate.limits, candidate.settings.op_libraries, "python_runtime") as server:
            try:
                twins = endpoints_of(server, Notes())
            except ModelError as error:
                self.notes.add(Code.LOAD_FAILED, server.place, str(error))
                return
            for endpoint, twin in zip(examination.endpoints, twins, strict=True):
                if endpoint not in self._calls:
                    continue
                trial, _, served = self._calls[endpoint]
                try:
                    outputs = trial.feeder(twin).answer(trial.batch).outputs
                except CallFailedError as error:
                    self.notes.add(Code.PYTHON_DIFFERS, endpoint.place, f"in Python, {error}")
                    continue
                for key in (key for key in served.outputs if examiner.is_steady(endpoint, key)):
                    if found := first_difference(outputs[key], served.outputs[key], examiner.tolerance(endpoint, key)):
                        where = trial.batch.place(found.row)
                        message = f"for {where} it is {found.got} in Python, and {found.expected} through the C API"
                        self.notes.add(Code.PYTHON_DIFFERS, endpoint.output_place(key), message)


def _has_columns_for(examination: Examination, features: Features) -> bool:
    """Whether some signature is fed by a table's named columns, so that the file's first line is a header."""
    inputs = [e.required_specs for e in examination.endpoints if isinstance(e, SignatureEndpoint)]
    return any(specs and all(map(features.has, specs)) for specs in inputs)
