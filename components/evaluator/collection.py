"""The Evaluator as a transform in a user's own pipeline."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam

from ...core.artifacts import Draft
from ...core.data.batch import Batch
from ...core.errors import InputError
from ...core.evaluation.plan import Plan
from ...core.evaluation.planning import make_plan, open_examples
from ...core.evaluation.task import Task
from ..batching import Batches, Rows
from ..running.step import Step, use_storage_of
from .evaluator import Evaluator
from .transforms import evaluate_elements


class Evaluate(beam.PTransform):
    """Evaluates a bounded PCollection of serialized records or of Arrow RecordBatches, and gives the one Artifact.

    `settings` are those of `Evaluator`. `workers` is about how many will run, and decides how finely the merging is
    divided. The plan is made inside the pipeline, from one batch, so a fault in the data fails the pipeline.
    """

    def __init__(self, output: str | os.PathLike[str], *, workers: int = 4, **settings: Any) -> None:
        super().__init__("Evaluate")
        self._output, self._workers, self._evaluator = output, workers, Evaluator(None, **settings)

    def expand(self, examples: Any) -> Any:
        batches = examples | Batches()
        use_storage_of(examples.pipeline)
        draft = Draft.begin(self._output, "Evaluation")
        try:
            task = self._evaluator.task()
        except InputError:
            draft.discard()
            raise
        plan = (
            batches
            | "Offer" >> beam.ParDo(_FirstOfBundle()).with_output_types(Any)
            | "Sample" >> beam.CombineGlobally(_longest).with_output_types(Any)
            | "Plan" >> beam.ParDo(_Plan(task, self._workers)).with_output_types(Any)
        )
        return evaluate_elements(batches, _decode, beam.pvalue.AsSingleton(plan), draft, raise_faults=True)


class _FirstOfBundle(beam.DoFn):
    def start_bundle(self) -> None:
        self._offered = False

    def process(self, rows: Any) -> Iterator[Any]:
        if not self._offered:
            self._offered = True
            yield rows


def _longest(batches: Iterable[Any]) -> Any:
    return max(batches, key=len, default=[])


class _Plan(Step):
    def __init__(self, task: Task, workers: int) -> None:
        super().__init__()
        self._task, self._workers = task, workers

    def process(self, rows: Any) -> Iterator[Any]:
        if not len(rows):
            raise InputError("the input has no rows")
        plan = make_plan(self._task, open_examples(self._task, rows), self._workers)
        yield plan.for_unknown_data("the pipeline's input")


def _decode(rows: Rows, plan: Plan) -> Iterator[Batch]:
    size = plan.decoder.request.batch_rows
    for start in range(0, len(rows), size):
        yield plan.decoder(rows[start : start + size])
