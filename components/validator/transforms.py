"""The checks over the examples, as Beam transforms.

    check a bundle -> | merge | -> conclude

Each is one chain whose elements are files or batches. A worker never runs the model itself: it feeds a process of the
model's own, so a crash or a hang on some row is a finding, and not a bundle that is retried for ever.
"""

import os
from collections.abc import Iterator, Sequence
from typing import Any

import apache_beam as beam
from apache_beam.transforms.window import GlobalWindows

from ...core.artifacts import Draft
from ...core.data.batch import Batch
from ...core.data.dataset import Dataset, open_dataset
from ...core.data.request import ReadRequest
from ...core.errors import InputError
from ...core.graph.checks.findings import Finding, distinct
from ...core.validation.candidate import Candidate, check_candidate, locate
from ...core.validation.examination import Features
from ...core.validation.passes import Outcome, Pass
from ...core.validation.settings import Settings
from ...core.validation.verdict import Verdict
from ..batching import Batches
from ..running.distributing import Distribute
from ..running.step import Step, use_storage_of


class CheckExamples(beam.PTransform):
    """Checks a model on a bounded PCollection of serialized records or Arrow RecordBatches, and gives its Findings.

    `settings` are those of `Validator`, but for the budgets. The static checks are made as the pipeline is built, and
    a model that fails them is not run. A fault in the data fails the pipeline.
    """

    def __init__(self, model: str | os.PathLike[str], tags: str | Sequence[str] | None = None, **settings: Any) -> None:
        super().__init__("CheckExamples")
        for name in (name for name in settings if name.startswith("max_")):
            raise InputError(f"{name} is a budget, which only Validator measures; remove it")
        self._model, self._tags, self._settings = os.fspath(model), tags, Settings(**settings)

    def expand(self, examples: Any) -> Any:
        batches = examples | Batches()
        use_storage_of(examples.pipeline)
        candidate, findings = check_candidate(self._model, locate(self._model, self._tags), self._tags, self._settings)
        check = beam.ParDo(_CheckRows(candidate)) if candidate else beam.FlatMap(lambda _: ())
        return (
            batches
            | "Check" >> check.with_output_types(Any)
            | "Merge" >> beam.CombineGlobally(Outcome.merge).with_output_types(Any)
            | "Report" >> beam.FlatMap(_report, findings, candidate).with_output_types(Any)
        )


class ValidateDataset(beam.PTransform):
    """The Validator's job. It commits the draft, or leaves a fault in it for the launcher to raise."""

    def __init__(self, candidate: Candidate, dataset: Dataset, workers: int, verdict: Verdict, draft: Draft) -> None:
        super().__init__("Validate")
        self._splits = dataset.splits(workers)
        self._check = _CheckSplits(candidate, Features.of(dataset))
        self._conclude = _Conclude(verdict, draft)

    def expand(self, pipeline: Any) -> Any:
        return (
            pipeline
            | "Splits" >> Distribute(self._splits)
            | "Check" >> beam.ParDo(self._check).with_output_types(Any)
            | "OneKey" >> beam.Map(lambda outcome: (0, outcome)).with_output_types(tuple[int, Any])
            | "Gather" >> beam.GroupByKey()
            | "Conclude" >> beam.ParDo(self._conclude).with_output_types(Any)
        )


class _Check(Step):
    """A bundle has a fresh copy of the model, which is gone when the bundle ends."""

    def __init__(self, candidate: Candidate) -> None:
        super().__init__()
        self._candidate = candidate
        self._pass: Pass | None = None

    def start_bundle(self) -> None:
        self.teardown()
        self._pass = Pass(self._candidate)
        self._dataset: Dataset | None = None

    def finish_bundle(self) -> Iterator[Any]:
        assert self._pass
        yield GlobalWindows.windowed_value(self._pass.finish())

    def teardown(self) -> None:
        if self._pass:
            self._pass.close()


class _CheckSplits(_Check):
    def __init__(self, candidate: Candidate, features: Features) -> None:
        super().__init__(candidate)
        self._features = features

    def process(self, split: Any) -> None:
        assert self._pass
        self._pass.add(lambda: self._features, split.read)


class _CheckRows(_Check):
    def process(self, rows: Any) -> None:
        assert self._pass
        dataset = self._dataset = self._dataset or open_dataset(rows)

        def read(request: ReadRequest) -> list[Batch]:
            return [dataset.decoder(request)(rows)]

        self._pass.add(lambda: Features.of(dataset), read)


class _Conclude(Step):
    def __init__(self, verdict: Verdict, draft: Draft) -> None:
        super().__init__()
        self._verdict, self._draft = verdict, draft

    def process(self, group: Any) -> None:
        outcome = Outcome.merge(group[1])
        try:
            if outcome.fault:
                raise InputError(outcome.fault)
            self._verdict.with_examples(outcome.findings, outcome.rows).commit(self._draft)
        except InputError as fault:
            self._draft.fail(fault)


def _report(outcome: Outcome, static: list[Finding], candidate: Candidate | None) -> list[Finding]:
    if outcome.fault:
        raise InputError(outcome.fault)
    if candidate is None:
        return static
    if not outcome.rows and not outcome.findings:  # no findings would read as a pass
        raise InputError("the input has no rows")
    return distinct([*static, *candidate.settings.apply_waivers(outcome.findings)])
