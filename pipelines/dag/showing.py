"""A pipeline's outcome on the terminal."""

from ..terminal import say
from .lineage import Lineage
from .record import PipelineRun, StepResult

_COLOURS = {"done": "green", "reused": "cyan", "refused": "red", "skipped": "yellow"}


def show_step(step: StepResult) -> None:
    status = "reused" if step.reused and step.status == "done" else step.status
    name = f"{step.name} (reused)" if step.reused and step.status == "refused" else step.name
    say(f"{status:<8}", _COLOURS[status], f"{name}: {step.reason}" if step.reason else name)


def show_run(run: PipelineRun) -> None:
    if refusal := run.refusal:
        say("REFUSED", "red", f"by {refusal.name}" + (f": {refusal.artifact}" if refusal.artifact else ""))
    for step in run.steps.values():
        if step.artifact and step.artifact.type == "Push" and step.artifact.blessed:
            say("SERVING", "green", step.artifact.properties["path"])
    say("Report", "default", run.report or "none, as nothing was validated or evaluated")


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
