"""The first run of a candidate: load it, call everything once in C and in Python, and measure it."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from ..arrays import Array
from ..config.input_pb2 import InputOptions
from ..data.dataset import Dataset, open_dataset
from ..export.recording import Recording
from ..graph.checks.findings import Code, Notes, errors_in
from ..graph.local_folders import local_folder
from .agreement import check_agreement, choose_partner
from .candidate import Candidate
from .endpoint import Endpoint, SignatureEndpoint
from .examination import Examination, Features, checked_feeder
from .feeders import CallFailedError, feeder_for
from .measurements import Latency, Measurements
from .replays import replay_recording, replay_warmup
from .sandbox import ModelStoppedError, Sandbox
from .second_copy import compare_with_second_copy
from .trials import Call, Trial, first_that_works, made_up_trials, record_trials, takes_records, tensor_trials

# Calls of one row are timed until either bound is reached.
_TIMED_CALLS, _TIMED_SECONDS = 200, 5
_TIMED_CALLS_FOR_P99 = 2000  # with a budget for it, which two slow calls should not decide
_SAMPLE_ROWS = 64


@dataclass
class Probe:
    """Findings go to `notes`, and what was measured before the model stopped is kept."""

    candidate: Candidate
    notes: Notes
    measurements: Measurements
    recording: Recording | None = None
    dataset: Dataset | None = None  # `run` may open it again, as the model needs it read
    python: Sandbox | None = None  # one that was started ahead
    _calls: dict[Endpoint, Call] = field(default_factory=dict)

    def run(self) -> bool:
        """Whether the model lasted to the end."""
        if self.python:
            self.python.await_start()  # or its imports would slow what is timed
        try:
            with Examination(self.candidate, self.notes) as examination:
                self.measurements.load_seconds = examination.server.load_seconds
                self._examine(examination)
                self._measure(examination)
                examination.examiner.repeat_first_calls()
            # This takes seconds, and could only repeat what has been found.
            if not errors_in(self.candidate.settings.apply_waivers(self.notes)):
                python = self.python or self.candidate.sandbox("python_runtime")
                for finding in compare_with_second_copy(examination, self._calls, python):
                    self.notes.keep(finding)
        except ModelStoppedError as stop:
            self.notes.keep(stop.finding)
            return False
        return True

    def _examine(self, examination: Examination) -> None:
        signatures = {e.name: e for e in examination.endpoints if isinstance(e, SignatureEndpoint)}
        if self.recording:  # first, as the source model was fresh too
            replay_recording(self.recording, signatures, self.notes, examination.examiner)
        warmups = replay_warmup(local_folder(self.candidate.graph.folder), signatures, self.notes)
        if self.dataset:
            self._call_with_examples(examination, self.dataset)
        for endpoint in filter(None, [*examination.endpoints, examination.companion]):
            if endpoint not in self._calls and not self.notes.has(Code.CALL_FAILED, endpoint.place):
                self._call_without_examples(examination, endpoint, warmups)
        if examination.companion in self._calls and not examination.compared_graphs:
            self._compare_graphs(examination, examination.companion)

    def _call_with_examples(self, examination: Examination, dataset: Dataset) -> None:
        features, settings = Features.of(dataset), self.candidate.settings
        parses_lines = any(e.parsing.format == "csv" and takes_records(e) for e in examination.endpoints)
        if dataset.format == "csv" and parses_lines and not _has_columns_for(examination, features):
            dataset = self.dataset = open_dataset([file.path for file in dataset.files], InputOptions(format="text"))
            features = Features.of(dataset)
        sample = dataset.sample(examination.feed_from(features), min(settings.batch_size, _SAMPLE_ROWS))
        for endpoint, (batch, answer) in examination.examine(sample).items():
            trial = Trial(partial(checked_feeder, features=features, renames=settings.input_features), batch)
            self._calls[endpoint] = Call(trial, examination.feeders[endpoint], answer)

    def _call_without_examples(
        self, examination: Examination, endpoint: Endpoint, warmups: Mapping[str, Mapping[str, Array]]
    ) -> None:
        name, recording = getattr(endpoint, "name", None), self.recording
        trials = itertools.chain(
            tensor_trials(endpoint, "the recording", recording.inputs) if recording else (),
            record_trials(endpoint, "the recording", recording.records if recording else ()),
            tensor_trials(endpoint, "a warm-up request", warmups.get(name or "")),
            made_up_trials(endpoint),
        )
        call = None
        try:
            if call := first_that_works(endpoint, trials):
                examination.examiner.judge(call.feeder, call.trial.batch, call.answer)
                self._calls[endpoint] = call
            else:
                self.notes.add(Code.SIGNATURE_UNPROVEN, endpoint.place, "no input can be made up for it")
        except CallFailedError as error:
            guessed = error.depends_on_input and not call and endpoint.takes_input
            self.notes.add(Code.SIGNATURE_UNPROVEN if guessed else Code.CALL_FAILED, endpoint.place, str(error))

    def _compare_graphs(self, examination: Examination, eval_graph: Endpoint) -> None:
        """On records that both take, when the examples gave none."""
        if partner := choose_partner(eval_graph, filter(takes_records, examination.endpoints)):
            both = replace(eval_graph.parsing, features={**eval_graph.parsing.features, **partner.parsing.features})
            for trial in itertools.chain([self._calls[eval_graph].trial], made_up_trials(eval_graph, both)):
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
        most = _TIMED_CALLS_FOR_P99 if self.candidate.settings.max_p99_ms else _TIMED_CALLS
        for endpoint in (endpoint for endpoint in examination.endpoints if endpoint in self._calls):
            trial, feeder, _ = self._calls[endpoint]
            seconds: list[float] = []
            end = server.seconds + _TIMED_SECONDS
            try:
                while len(seconds) < most and server.seconds < end:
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


def _has_columns_for(examination: Examination, features: Features) -> bool:
    """Whether some signature is fed by a table's named columns, so that the file's first line is a header."""
    inputs = [e.required_specs for e in examination.endpoints if isinstance(e, SignatureEndpoint)]
    return any(specs and all(map(features.has, specs)) for specs in inputs)
