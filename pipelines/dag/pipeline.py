"""Runs steps in order, reusing the artifacts of those that have not changed."""

import contextlib
import os
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from ...components.evaluator import Evaluator
from ...components.nests import map_leaves
from ...components.pusher import Pusher
from ...components.running import prepare
from ...core import storage
from ...core.artifacts import Artifact, hash_folder
from ...core.artifacts.draft import explain_unwritable
from ...core.artifacts.versions import choose_baseline
from ...core.errors import InputError, ModelError, suggest
from ...core.models.locating import model_hash
from ...core.storage import Location
from .keys import Hashed, check_inputs, step_key
from .record import PipelineRun, StepResult
from .wiring import From, Reference, Step, check_wiring, references, settings


@dataclass(frozen=True)
class Pipeline:
    """Named steps, wired with `From` and `LatestPushed`. Artifacts and the records of runs are kept under `root`."""

    root: Location
    steps: Mapping[str, Step]
    beam_args: Sequence[str] = ()

    def check(self, beam_args: Sequence[str] = ()) -> list[str]:
        """Raises InputError for any fault that shows without running a step. Gives the order of the steps."""
        order = check_wiring(self.steps)
        if not os.fspath(self.root):
            raise InputError("the pipeline's root is empty; give the folder for its artifacts")
        prepare([*self.beam_args, *beam_args], [self.root, *self._read_by_workers()])
        for name, step in self.steps.items():
            with _naming(name):
                check_inputs(step)
                if isinstance(step, Evaluator):
                    _with_references(step, lambda reference: reference.step).task()
                if isinstance(step, Pusher):
                    step.checked_destination()
        return order

    def _read_by_workers(self) -> Iterator[object]:
        def locate(reference: Reference) -> object:
            return settings(self.steps[reference.step]).get("destination")  # the others' artifacts are under the root

        for step in self.steps.values():
            located = _with_references(step, locate)
            yield settings(located).get("examples")
            if isinstance(located, Evaluator):
                yield [located.model, located.baseline]

    def run(
        self,
        beam_args: Sequence[str] = (),
        *,
        rerun: Collection[str] = (),
        on_step: Callable[[StepResult], None] = lambda result: None,
        while_running: Callable[[str], AbstractContextManager[object]] = contextlib.nullcontext,
    ) -> PipelineRun:
        """Runs until a step refuses the model, which is an outcome and not an exception.

        `rerun` names steps to run even if they are unchanged. Each step runs inside `while_running(name)`, and
        `on_step` hears of it as it ends.
        """
        for name in rerun:
            if name not in self.steps:
                raise InputError(f'there is no step "{name}" to run again; {suggest(name, self.steps)}')
        order = self.check(beam_args)
        run = _Run(self, [*self.beam_args, *beam_args], rerun)
        for name in order:
            with while_running(name):
                result = run.take_step(name)
            on_step(result)
        return run.finish()


class _Run:
    def __init__(self, pipeline: Pipeline, beam_args: Sequence[str], rerun: Collection[str]) -> None:
        self._steps, self._beam_args, self._rerun = pipeline.steps, beam_args, rerun
        self._root = storage.absolute(os.fspath(pipeline.root))
        name = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:6]}"
        self._record = PipelineRun(storage.join(self._root, "runs", name), {}, None)
        # By push step, and chosen once so that all steps compare with the same model.
        self._baselines: dict[str, Hashed | None] = {}
        self._serving: dict[str, str] = {}  # the hash of the latest version at that moment

    def take_step(self, name: str) -> StepResult:
        if refusal := self._record.refusal:
            result = StepResult(name, "skipped", reason=f"{refusal.name} refused the model")
        else:
            try:
                with _naming(name):
                    result = self._run_or_reuse(name)
            except ModelError as error:
                result = StepResult(name, "refused", reason=str(error))
        self._record.steps[name] = result
        return result

    def finish(self) -> PipelineRun:
        with explain_unwritable(self._record.path):
            record = replace(self._record, report=self._write_report())
            storage.write_atomically(storage.join(record.path, "run.json"), record.to_json())
        return record

    def _run_or_reuse(self, name: str) -> StepResult:
        step = _with_references(self._steps[name], self._resolve)
        if isinstance(step, Pusher):  # never reused: only the destination knows whether there is anything to do
            if step.replaces is None:
                step = replace(step, replaces=self._serving.get(name))
            return _result(name, step.run(storage.join(self._record.path, name), self._beam_args))
        key = step_key(step, self._record.path)
        output = storage.join(self._root, "artifacts", name, key)
        seal = output + ".reusable"
        if name not in self._rerun and storage.file_info(seal) and (artifact := _intact(output)):
            return _result(name, artifact, reused=True)
        with explain_unwritable(self._root):
            storage.remove_file(seal)
        artifact = step.run(output, self._beam_args)
        # If a trainer replaced the model meanwhile, the artifact is of the new one and the key is of the old.
        with contextlib.suppress(InputError):  # or removed it
            if step_key(step, self._record.path) == key:
                storage.write_bytes(seal, b"")
        return _result(name, artifact)

    def _resolve(self, reference: Reference) -> Hashed | None:
        if isinstance(reference, From):
            artifact = self._record.steps[reference.step].artifact
            assert artifact  # or this step would have been skipped
            return Hashed(artifact.path, artifact.content_hash)
        if reference.step not in self._baselines:
            self._baselines[reference.step] = self._choose_baseline(reference.step)
        return self._baselines[reference.step]

    def _choose_baseline(self, name: str) -> Hashed | None:
        push = self._steps[name]
        assert isinstance(push, Pusher)
        candidate = self._resolve(push.model) if isinstance(push.model, From) else push.model
        assert candidate is not None
        candidate_hash = model_hash(candidate)
        path, serving = choose_baseline(os.fspath(push.destination), candidate_hash)
        self._serving[name] = serving
        return None if path is None else Hashed(path, hash_folder(path) if serving == candidate_hash else serving)

    def _write_report(self) -> str | None:
        from ...core.results.report import render_report

        made = [result.artifact for result in self._record.steps.values() if result.artifact]
        evaluations = [artifact for artifact in made if artifact.type == "Evaluation"]
        # The report leads with the last gate that ran, which is the one that refused if any did.
        validations = [
            artifact
            for artifact in made
            if artifact.type == "Validation"
            and (not evaluations or artifact.inputs.get("model") == evaluations[-1].inputs.get("model"))
        ]
        if not evaluations and not validations:
            return None
        path = storage.join(self._record.path, "report.html")
        storage.write_atomically(path, render_report(evaluations, validations[-1] if validations else None).encode())
        return path


def _with_references(step: Any, resolve: Callable[[Reference], object]) -> Any:
    def fill(value: object) -> object:
        return resolve(value) if isinstance(value, Reference) else value

    return replace(step, **{field: map_leaves(fill, getattr(step, field)) for field, _ in references(step)})


def _intact(output: str) -> Artifact | None:
    artifact = Artifact.find(output)
    try:
        if artifact:
            artifact.verify()
    except InputError:
        return None
    return artifact


def _result(name: str, artifact: Artifact, reused: bool = False) -> StepResult:
    # An evaluation with no thresholds only measures. A push that relies on it is refused in its turn.
    is_gate = artifact.type != "Model" and artifact.properties.get("has_thresholds", True)
    return StepResult(
        name, "refused" if is_gate and not artifact.blessed else "done", artifact, artifact.reason, reused
    )


@contextlib.contextmanager
def _naming(step: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f'step "{step}": {error}') from None
