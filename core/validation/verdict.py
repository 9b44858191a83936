"""From findings to a Validation artifact."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace

from .. import storage
from ..artifacts import Artifact, Draft
from ..artifacts.names import INFRA_BLESSED, INFRA_NOT_BLESSED, VERDICT
from ..errors import InputError
from ..graph.checks.findings import Finding, distinct, errors_in
from ..models.locating import model_hash
from ..wording import counted
from .measurements import Measurements
from .settings import Settings


@dataclass(frozen=True)
class Verdict:
    model: str  # the SavedModel's folder
    tags: tuple[str, ...]
    inputs: Mapping[str, str]  # hashes, by role
    settings: Settings
    findings: tuple[Finding, ...]
    measurements: Measurements

    def with_examples(self, findings: Iterable[Finding], rows: int) -> "Verdict":
        measurements = replace(self.measurements, examples=rows)
        return replace(self, findings=(*self.findings, *findings), measurements=measurements)

    def commit(self, draft: Draft) -> Artifact:
        if artifact := draft.committed():  # a runner may replay the step
            return artifact
        if model_hash(self.model) != self.inputs["model"]:
            raise InputError(f"the model {self.model} changed while it was being validated; validate it again")
        findings = distinct(self.settings.apply_waivers(self.findings))
        blessed = not errors_in(findings)
        properties = {"blessed": blessed, "reason": self._reason(findings), "tags": list(self.tags)}
        content = {
            **properties,
            "model": {"location": self.model, "hash": self.inputs["model"]},
            "findings": [asdict(finding) for finding in findings],
            "measurements": asdict(self.measurements),
            "settings": {name: getattr(self.settings, name) for name in Settings.__dataclass_fields__},
        }
        files = {
            VERDICT: json.dumps(content, indent=2).encode() + b"\n",
            INFRA_BLESSED if blessed else INFRA_NOT_BLESSED: b"",
        }
        for name, data in files.items():
            storage.write_bytes(storage.join(draft.folder, name), data)
        return draft.commit(files, properties, self.inputs)

    def _reason(self, findings: list[Finding]) -> str:
        if errors := errors_in(findings):
            more = f" (and {counted(len(errors) - 1, 'more error')})" if errors[1:] else ""
            return f"{errors[0].code} at {errors[0].place}: {errors[0].message}{more}"
        called, rows = len(self.measurements.latency), self.measurements.examples
        done = f"the model loads, and {counted(called, 'signature')} answered" if called else "the model loads"
        done += f" ({counted(rows, 'example')})" if rows else " (no examples were given)" if called else ""
        return done + (f", with {counted(len(findings), 'warning')}" if findings else "")
