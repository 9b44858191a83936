"""Runs a gate for an orchestrator, in which a refusal must not look like a task that failed and is worth retrying."""

from collections.abc import Sequence
from typing import NamedTuple

from ...components.evaluator import Evaluator
from ...components.validator import Validator
from ...core.artifacts import Artifact
from ...core.errors import ModelError


class Judgement(NamedTuple):
    blessed: bool
    reason: str
    artifact: Artifact | None  # None if the model was too broken to give results


def judge(gate: Evaluator | Validator, output: str, beam_args: Sequence[str]) -> Judgement:
    """As in `graphgate run`, a broken model is refused, and any other fault is raised."""
    try:
        artifact = gate.run(output, beam_args)
    except ModelError as error:
        return Judgement(False, str(error), None)
    return Judgement(artifact.blessed, artifact.reason, artifact)
