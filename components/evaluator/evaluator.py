"""The Evaluator as a pipeline step, over files or a table in memory."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ...core.artifacts import Artifact, Draft
from ...core.config.loading import ConfigSource, load_config
from ...core.evaluation.task import Task, apply_shortcuts
from ...core.storage import Location
from ..running import prepare, rare_collections
from .progress import Progress, watching

if TYPE_CHECKING:
    from ...core.results.loading import Evaluation

Models = Location | Mapping[str, Location] | None


@dataclass(frozen=True)
class Evaluator:
    """Evaluates models, or predictions stored in the examples, and blesses or refuses the candidate.

    `label`, `prediction`, `weight`, `slices` and `discover` are shortcuts for fields of the config. An entry of
    `slices` is a feature, or a cross given as a list or as "a,b".
    """

    examples: Any
    config: ConfigSource = None
    model: Models = None
    baseline: Location | None = None
    label: str | None = None
    prediction: str | None = None
    weight: str | None = None
    slices: Sequence[str | Sequence[str]] = ()
    discover: bool = False

    @rare_collections()
    def run(self, output: Location, beam_args: Sequence[str] = (), progress: Progress | None = None) -> Artifact:
        """Writes the evaluation to `output`. A refusal is an artifact whose `blessed` is false, not an exception."""
        execution = prepare(beam_args, [output, self.examples, self.model, self.baseline])
        # Before anything can fail, so that a failed rerun leaves no blessing behind.
        with Draft.begin(output, "Evaluation") as draft:
            task = self.task()

            from ...core.data.splits import gather_small
            from ...core.evaluation.planning import make_plan, open_examples

            dataset = open_examples(task, self.examples)
            plan = make_plan(task, dataset, execution.workers)
            splits = gather_small(dataset.splits(execution.workers), execution.workers)

            from .transforms import EvaluateSplits

            with watching(draft.run, progress, dataset.size_bytes if execution.in_process else 0):
                execution.run(EvaluateSplits(splits, plan, draft))
            return draft.outcome()

    def task(self) -> Task:
        """Checks all that can be checked without opening a model or the data."""
        config = load_config(self.config)
        apply_shortcuts(
            config,
            label=self.label,
            prediction=self.prediction,
            weight=self.weight,
            slices=self.slices,
            discover=self.discover,
        )
        return Task.settle(config, _by_name(self.model), None if self.baseline is None else os.fspath(self.baseline))


def evaluate(examples: Any, output: Location, *, beam_args: Sequence[str] = (), **settings: Any) -> "Evaluation":
    """Runs `Evaluator(examples, **settings)`, and gives its results as DataFrames."""
    from ...core.results.loading import load_evaluation

    return load_evaluation(Evaluator(examples, **settings).run(output, beam_args))


def _by_name(models: Models) -> dict[str, str]:
    if isinstance(models, Mapping):
        return {name: os.fspath(location) for name, location in models.items()}
    return {} if models is None else {"": os.fspath(models)}
