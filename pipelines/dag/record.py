"""What a run of a pipeline did."""

import json
from dataclasses import dataclass
from typing import Literal

from ...core.artifacts import Artifact


@dataclass(frozen=True)
class StepResult:
    name: str
    status: Literal["done", "refused", "skipped"]
    artifact: Artifact | None = None
    reason: str = ""
    reused: bool = False


@dataclass(frozen=True)
class PipelineRun:
    path: str  # this run's own folder, with run.json and the report
    steps: dict[str, StepResult]
    report: str | None

    @property
    def refusal(self) -> StepResult | None:
        """The step that stopped the run."""
        return next((step for step in self.steps.values() if step.status == "refused"), None)

    @property
    def refused(self) -> bool:
        return self.refusal is not None

    def to_json(self) -> bytes:
        steps = {
            name: {
                "status": step.status,
                "reused": step.reused,
                "reason": step.reason,
                "artifact": step.artifact and step.artifact.path,
                "content_hash": step.artifact and step.artifact.content_hash,
            }
            for name, step in self.steps.items()
        }
        return json.dumps({"refused": self.refused, "report": self.report, "steps": steps}, indent=2).encode() + b"\n"
