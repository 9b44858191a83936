"""Makes one report from what earlier steps wrote."""

import json
from collections.abc import Iterator, Sequence

from ... import storage
from ...artifacts import Artifact
from ...artifacts.names import VERDICT
from ...errors import InputError
from ...storage import Location
from .content import FORMAT, MOST_LISTED
from .encoding import Json, shown
from .page import render_page
from .runs import MOST_RUNS, run_data
from .writing import CONTENT


def render_report(evaluations: Sequence[Location], validation: Location | None = None) -> str:
    """The last evaluation's report, with the metrics of all of them across runs and the validation's findings."""
    if not evaluations and validation is None:
        raise InputError("there is nothing to report on; give an evaluation or a validation")
    if len(evaluations) > MOST_RUNS:
        raise InputError(f"a report compares at most {MOST_RUNS} runs, and {len(evaluations)} were given; give fewer")
    artifacts = [Artifact.open(path, "Evaluation") for path in evaluations]
    contents = [_read_content(artifact, with_curves=artifact is artifacts[-1]) for artifact in artifacts]
    runs = run_data([artifact.path for artifact in artifacts], contents) if len(contents) > 1 else None
    findings = None
    if validation is not None:
        validated = Artifact.open(validation, "Validation")
        findings = _validation_content(_read_json(validated, VERDICT))
        if artifacts and validated.inputs.get("model") != artifacts[-1].inputs.get("model"):
            findings["reason"] = f"It was of another model than the one evaluated here. {findings['reason']}"
    return render_page(contents[-1] if contents else None, runs, findings)


def _read_content(evaluation: Artifact, with_curves: bool) -> Json:
    content = _read_json(evaluation, CONTENT)
    if content.get("format") != FORMAT:
        raise InputError(f"{evaluation.path} was written by another version of graphgate; evaluate it again")
    if not with_curves:
        content["slices"]["curves"] = {}  # the bulk of it, which would add up over many runs
    return content


def _read_json(artifact: Artifact, name: str) -> Json:
    path = storage.join(artifact.path, name)
    try:
        return dict(json.loads(storage.read_bytes(path)))
    except (FileNotFoundError, ValueError) as error:
        raise InputError(f"{path} is missing or damaged; run the step that wrote it again") from error


def _validation_content(verdict: Json) -> Json:
    findings = sorted(verdict["findings"], key=lambda finding: finding["severity"] != "error")
    fields = "code", "severity", "place", "message", "remedy"
    return {
        "blessed": verdict["blessed"],
        "reason": shown(_as_sentence(verdict["reason"]), 2000),
        "total": len(findings),
        "findings": [{name: shown(own[name] or "", 1000) for name in fields} for own in findings[:MOST_LISTED]],
        "measurements": list(_measurements(verdict["measurements"])),
    }


def _as_sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:].rstrip('.')}."


def _measurements(measured: Json) -> Iterator[tuple[str, str]]:
    """Of these, a refused model has only those that it got as far as."""
    yield "Size", f"{measured['size_bytes'] / 2**20:,.2f} MiB"
    if seconds := measured["load_seconds"]:
        yield "Load time", f"{seconds:.2f} s"
    if memory := measured["peak_memory_bytes"]:
        yield "Peak memory", f"{memory / 2**20:,.0f} MiB, TensorFlow included"
    for signature, latency in list(measured["latency"].items())[:MOST_LISTED]:
        text = f"{latency['p50_ms']:.2f} ms median, {latency['p99_ms']:.2f} ms at the 99th percentile"
        yield f"Latency of {shown(signature)}", f"{text}, for one {'made-up ' * latency['made_up_inputs']}row"
