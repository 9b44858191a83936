"""A pipeline's outcome on the terminal. Each step says what its own command would."""

from contextlib import AbstractContextManager

from rich.console import Console

from ..dag.lineage import Lineage
from ..dag.record import PipelineRun, StepResult
from .evaluation import show_evaluation
from .export import show_export
from .push import show_push
from .text import plain, say
from .validation import show_validation

_COLOURS = {"done": "green", "refused": "red", "skipped": "yellow"}
_SHOW = {"Model": show_export, "Validation": show_validation, "Evaluation": show_evaluation, "Push": show_push}


def spinner(name: str) -> AbstractContextManager[object]:
    return Console(stderr=True).status(plain(name), refresh_per_second=4)


def show_step(step: StepResult) -> None:
    outcome = step.status + (", reused from an earlier run" if step.reused else "")
    say(f"== {step.name}", _COLOURS[step.status], f"({outcome})" if step.artifact else f"({outcome}: {step.reason})")
    if step.artifact:
        _SHOW[step.artifact.type](step.artifact)
    print()


def show_run(run: PipelineRun) -> None:
    say("Report of the run", "blue", run.report or "none, as nothing was validated or evaluated")
    if refusal := run.refusal:
        say("REFUSED", "red", f"by {refusal.name}: {refusal.reason}")
    for step in run.steps.values():
        if step.artifact and step.artifact.type == "Push" and step.artifact.blessed:
            say("SERVING", "green", step.artifact.properties["path"])


def show_lineage(lineage: Lineage) -> None:
    say(f"Version {lineage.version}", "green", f"{lineage.path}, pushed {lineage.pushed}")
    say("  model   ", "default", f"{lineage.model_hash[:12]} {lineage.model['path']}")
    for blessing in lineage.blessings:
        say(blessing.type, "green", f"{blessing.path}, {blessing.created}")
        say("  verdict ", "default", blessing.properties.get("reason", ""))
        names = {
            "examples": blessing.properties.get("data", ""),
            "baseline": f"version {blessing.baseline_version}" if blessing.baseline_version else "",
        }
        for role in ("examples", "config", "baseline"):
            say(f"  {role:<8}", "default", f"{blessing.inputs.get(role, 'none')[:12]} {names.get(role, '')}".strip())
