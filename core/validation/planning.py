"""Everything that a validation does on the launcher: all but the pass over the examples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .. import storage
from ..artifacts import Artifact
from ..data.dataset import Dataset
from ..errors import InputError
from ..export.recording import RECORDING_FILE, Recording, read_recording
from ..graph.checks.findings import Code, Finding, Notes
from ..models.locating import model_hash
from .baseline import compare_with_baseline, read_baseline
from .candidate import Candidate, check_candidate, locate, size_of
from .measurements import Measurements, check_budgets
from .probing import Probe
from .sandbox import Sandbox
from .settings import Settings
from .verdict import Verdict


@dataclass(frozen=True)
class Plan:
    verdict: Verdict  # so far
    remaining: tuple[Candidate, Dataset] | None  # None if there are no examples, or no model to run on them


def plan_validation(
    model: str,
    tags: str | Sequence[str] | None,
    dataset: Dataset | None,
    baseline: str | None,
    settings: Settings,
    python: Sandbox | None = None,
) -> Plan:
    """`python` is a sandbox with the Python runtime, if one was started ahead."""
    folder = locate(model, tags)
    # The hash is of the folder that is checked, so that passing an artifact's eval graph blesses no serving graph.
    inputs = {"model": model_hash(folder)} | ({"examples": dataset.fingerprint()} if dataset else {})
    old_graph = None
    if baseline is not None:
        baseline = locate(baseline, tags)
        inputs["baseline"], old_graph = model_hash(baseline), read_baseline(baseline, tags)

    measurements = Measurements(size_of(folder))
    candidate, findings = check_candidate(model, folder, tags, settings)
    findings += _check_artifact(model)
    remaining = None
    if candidate:
        notes = Notes()
        probe = Probe(candidate, notes, measurements, _recording_for(model, folder, notes), dataset, python)
        if probe.run() and probe.dataset:
            remaining = candidate, probe.dataset
        findings += notes
        findings += compare_with_baseline(candidate.graph.read(), old_graph) if old_graph else ()
    findings += check_budgets(measurements, settings)
    checked_tags = candidate.graph.tags if candidate else ()
    return Plan(Verdict(folder, checked_tags, inputs, settings, tuple(findings), measurements), remaining)


def _check_artifact(model: str) -> Iterator[Finding]:
    if storage.is_folder(model) and (artifact := Artifact.find(model)):
        try:
            artifact.verify()
        except InputError as error:
            yield Finding.of(Code.ARTIFACT_ALTERED, "artifact.json", str(error))


def _recording_for(model: str, folder: str, notes: Notes) -> Recording | None:
    """A recording is of an artifact's serving graph."""
    if not storage.is_folder(model) or folder != locate(model, None):
        return None
    try:
        return read_recording(model)
    except InputError as error:
        notes.add(Code.ARTIFACT_ALTERED, RECORDING_FILE, str(error))
        return None
