"""The step that proves a model works as a server would run it."""

import contextlib
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from ...core.artifacts import Artifact, Draft
from ...core.config.input_pb2 import InputOptions
from ...core.errors import InputError
from ...core.models.locating import find_saved_model
from ...core.validation.sandbox import Sandbox
from ...core.validation.settings import Settings
from ..running import prepare, rare_collections


@dataclass(frozen=True)
class Validator(Settings):
    """Checks a model's files, runs it in processes of its own, and blesses it unless it finds an error."""

    model: str | os.PathLike[str]
    examples: Any = None  # whatever `open_dataset` takes, or a Dataset
    tags: str | Sequence[str] | None = None
    baseline: str | os.PathLike[str] | None = None  # the model whose clients must go on working
    input_options: InputOptions | None = None

    @rare_collections()
    def run(self, output: str | os.PathLike[str], beam_args: Sequence[str] = ()) -> Artifact:
        """A refusal is an artifact whose `blessed` is False. A fault of the machine is a ChildProcessError."""
        for name in ("input_features", "input_options") if self.examples is None else ():
            if getattr(self, name):
                raise InputError(f"{name} says how to read the examples, and there are none")
        execution = prepare(beam_args, [] if self.examples is None else [output, self.model, self.examples])
        with Draft.begin(output, "Validation") as draft:
            # Mistakes in the arguments are found before TensorFlow is imported.
            model = os.fspath(self.model)
            find_saved_model(model)
            baseline = None if self.baseline is None else _existing_baseline(self.baseline)
            settings = Settings(**{field.name: getattr(self, field.name) for field in fields(Settings)})
            # This process and that one each take seconds to import TensorFlow, and can do so side by side.
            ahead = "tensorflow" not in sys.modules
            with Sandbox("python_runtime", settings.libraries()) if ahead else contextlib.nullcontext() as python:
                dataset = None if self.examples is None else _open(self.examples, self.input_options)

                from ...core.validation.planning import plan_validation

                plan = plan_validation(model, self.tags, dataset, baseline, settings, python)
            if plan.remaining is None:
                return plan.verdict.commit(draft)

            from .transforms import ValidateDataset

            execution.run(ValidateDataset(*plan.remaining, execution.workers, plan.verdict, draft))
            return draft.outcome()


def _existing_baseline(path: str | os.PathLike[str]) -> str:
    try:
        find_saved_model(path)
    except InputError as error:
        raise InputError(f"the baseline cannot be used: {error}") from None
    return os.fspath(path)


def _open(examples: Any, options: InputOptions | None) -> Any:
    from ...core.data.dataset import Dataset, open_dataset

    return examples if isinstance(examples, Dataset) else open_dataset(examples, options)
