"""What each KFP component does once it runs: from KFP's artifacts to a graphgate component, and back."""

import html
import json
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from ....components.evaluator import Evaluator
from ....components.exporter import Exporter
from ....components.pusher import Pusher
from ....components.running import prepare
from ....components.validator import Validator
from ....core import storage
from ....core.artifacts import Artifact
from ....core.artifacts.versions import choose_baseline
from ....core.config.input_pb2 import InputOptions
from ....core.config.loading import load_config
from ....core.errors import InputError
from ....core.metrics.keys import MetricKey
from ....core.models.locating import model_hash
from ..judging import Judgement, judge

KfpArtifact = Any


class EvaluationOutputs(NamedTuple):
    evaluation: KfpArtifact
    metrics: KfpArtifact
    report: KfpArtifact
    summary: KfpArtifact


def export(
    source: KfpArtifact, examples: KfpArtifact, label: str, settings: str, beam_args: Sequence[str], model: KfpArtifact
) -> None:
    fields, options = _read_settings(settings, label=label)
    exporter = Exporter(_location(source), examples and _location(examples), input_options=options, **fields)
    made = exporter.run(_location(model), beam_args)
    model.metadata.update(framework="tensorflow", content_hash=made.content_hash)


def latest_pushed(model: KfpArtifact, destination: str, beam_args: Sequence[str]) -> tuple[str, str]:
    prepare(beam_args)
    baseline, serving = choose_baseline(destination, model_hash(_location(model)))
    return baseline or "", serving


def baseline_location(path: str, model: KfpArtifact) -> str:
    if path and model:
        raise InputError("give baseline, which is a path, or baseline_model, which is an artifact; not both")
    return _location(model) if model else path


def validate(
    model: KfpArtifact,
    examples: KfpArtifact,
    baseline: str,
    settings: str,
    beam_args: Sequence[str],
    validation: KfpArtifact,
    report: KfpArtifact,
) -> tuple[bool, str]:
    from ....core.data.dataset import open_dataset
    from ....core.results.report import render_report

    fields, options = _read_settings(settings)
    prepare(beam_args, [examples and _location(examples)])
    dataset = examples and open_dataset(_location(examples), options)
    gate = Validator(_location(model), dataset, baseline=baseline or None, **fields)
    judgement = judge(gate, _location(validation), beam_args)
    _record(validation, judgement)
    page = render_report([], judgement.artifact) if judgement.artifact else _bare_refusal(judgement)
    storage.write_bytes(_location(report), page.encode())
    return judgement.blessed, judgement.reason


def evaluate(
    model: KfpArtifact,
    examples: KfpArtifact,
    baseline: str,
    config: str,
    label: str,
    settings: str,
    beam_args: Sequence[str],
    outputs: EvaluationOutputs,
    validation: KfpArtifact = None,
) -> tuple[bool, str]:
    from ....core.artifacts.names import REPORT, SUMMARY

    prepare(beam_args)
    fields, options = _read_settings(settings, config=config, label=label)
    loaded = load_config(fields.pop("config", None))
    if options:
        loaded.input.MergeFrom(options)
    gate = Evaluator(_location(examples), loaded, model and _location(model), baseline or None, **fields)
    # A model that failed validation may be unsafe to run.
    judgement = _refusal_by(validation) or judge(gate, _location(outputs.evaluation), beam_args)
    _record(outputs.evaluation, judgement)
    for name, output in {REPORT: outputs.report, SUMMARY: outputs.summary}.items():
        if judgement.artifact:
            storage.copy_file(storage.join(judgement.artifact.path, name), _location(output))
        else:
            storage.write_bytes(_location(output), _bare_refusal(judgement).encode())
    if judgement.artifact:
        outputs.metrics.metadata.update(overall_metrics(judgement.artifact, gate.task().baseline))
    return judgement.blessed, judgement.reason


def push(
    model: KfpArtifact, gates: Sequence[KfpArtifact], destination: str, replaces: str, beam_args: Sequence[str]
) -> tuple[bool, str, str]:
    for gate in gates:
        if refusal := _refusal_by(gate):  # if the model was never run, there is no folder for the Pusher to open
            return False, refusal.reason, ""
    blessings = [_location(gate) for gate in gates if gate]
    pusher = Pusher(_location(model), blessings, destination, None if replaces == "anything" else replaces)
    pushed = pusher.run(beam_args=beam_args)
    return pushed.blessed, pushed.reason, pushed.properties.get("path", "")


def overall_metrics(evaluation: Artifact, baseline: str | None) -> dict[str, float]:
    """The candidate's numbers on all the data, and their changes: few enough for KFP's table of runs."""
    from ....core.results.loading import load_evaluation

    table = load_evaluation(evaluation).metrics
    table = table[(table.slice_values == "{}") & table.baseline_slice.isna() & table.element.isna()]
    values = {}
    for row in table.to_dict("records"):
        if row["model"] != baseline and math.isfinite(row["value"]):  # JSON has no NaN
            details = {name: row[name] for name in ("class_id", "k", "top_k", "aggregation", "example_weighted")}
            key = MetricKey(row["metric"], output_name=row["output"], is_diff=row["is_diff"], **details)
            values[str(key)] = row["value"]
    return values


def _location(artifact: KfpArtifact) -> str:
    """Cloud Storage is used directly, so that Dataflow's workers reach it. KFP copies other stores to and from disk."""
    return str(artifact.uri if artifact.uri.startswith("gs://") else artifact.path)


def _read_settings(settings: str, **parameters: str) -> tuple[dict[str, Any], InputOptions | None]:
    fields = json.loads(settings) | {name: value for name, value in parameters.items() if value}
    options = fields.pop("input_options", None)
    return fields, load_config({"input": options}).input if options else None


def _record(output: KfpArtifact, judgement: Judgement) -> None:
    output.metadata.update(blessed=judgement.blessed, reason=judgement.reason)


def _refusal_by(gate: KfpArtifact) -> Judgement | None:
    return Judgement(False, gate.metadata["reason"], None) if gate and gate.metadata.get("blessed") is False else None


def _bare_refusal(judgement: Judgement) -> str:
    """Both HTML and Markdown."""
    return f"<pre>Model refused: {html.escape(judgement.reason)}</pre>\n"
