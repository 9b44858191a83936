"""The Evaluator as a transform in a user's own pipeline."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import DirectOptions

from ...core.artifacts import Draft
from ...core.data.batch import Batch
from ...core.errors import InputError
from ...core.evaluation.finishing import Receipt
from ...core.evaluation.plan import Plan
from ...core.evaluation.planning import make_plan, open_examples
from ...core.evaluation.task import Task
from ..batching import Batches, Rows
from ..running import rare_collections
from ..running.flags import runs_in_process
from ..running.shelf import Shelf
from ..running.step import Step, use_storage_of
from .evaluator import Evaluator
from .transforms import conclusion, receipts_of


class Evaluate(beam.PTransform):
    """Evaluates a bounded PCollection of serialized records or of Arrow RecordBatches, and gives the one Artifact.

    `settings` are those of `Evaluator`. `workers` is about how many will run, and decides how finely the merging is
    divided. `sample` is rows like the input's, in any form that `Evaluator` takes; the plan is made from it at once.
    With none, the plan is made inside the pipeline, and a runner with several workers must store the whole input until
    it is ready. A fault in the data, or an empty input, fails the pipeline.
    """

    def __init__(
        self, output: str | os.PathLike[str], *, sample: Any = None, workers: int = 4, **settings: Any
    ) -> None:
        super().__init__("Evaluate")
        self._output, self._workers, self._evaluator = output, workers, Evaluator(sample, **settings)

    def expand(self, examples: Any) -> Any:
        batches = examples | Batches()
        use_storage_of(examples.pipeline)
        draft = Draft.begin(self._output, "Evaluation")
        try:
            batches, plan = self._planned(batches)
        except BaseException:
            draft.discard()
            raise
        # With no element at all, no step would run, and the pipeline would succeed with no verdict.
        blank = examples.pipeline | "Blank" >> beam.Create([(0, Receipt())]).with_output_types(tuple[int, Any])
        receipts = (receipts_of(batches, _decode, plan, draft), blank) | beam.Flatten()
        return conclusion(receipts, plan, draft, raise_faults=True)

    def _planned(self, batches: Any) -> tuple[Any, Any]:
        task, sample = self._evaluator.task(), self._evaluator.examples
        if sample is not None:
            return batches, _plan_from(sample, task, self._workers)
        options = batches.pipeline.options.view_as(DirectOptions)
        if runs_in_process(batches.pipeline.runner, options) and options.direct_num_workers == 1:
            # This runner would hold the whole input in memory while it waited for a side input.
            self._shelf = Shelf()
            planning = beam.Map(_shelve_plan, self._shelf, task, self._workers).with_output_types(Any)
            return batches | "Plan" >> planning, self._shelf
        return batches, beam.pvalue.AsSingleton(
            batches
            | "Offer" >> beam.ParDo(_FirstOfBundle()).with_output_types(Any)
            | "Sample" >> beam.CombineGlobally(_longest).with_output_types(Any)
            | "Plan" >> beam.ParDo(_Plan(task, self._workers)).with_output_types(Any)
        )


def _shelve_plan(rows: Any, shelf: Shelf, task: Task, workers: int) -> Any:
    shelf.value = shelf.value or _plan_from(rows, task, workers)
    return rows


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
        yield _plan_from(rows, self._task, self._workers)


@rare_collections()
def _plan_from(sample: Any, task: Task, workers: int) -> Plan:
    return make_plan(task, open_examples(task, sample), workers).for_unknown_data("the pipeline's input")


def _decode(rows: Rows, plan: Plan) -> Iterator[Batch]:
    size = plan.decoder.request.batch_rows
    for start in range(0, len(rows), size):
        yield plan.decoder(rows[start : start + size])
