"""The Exporter's work over data: sample the examples, run the source on the sample, write the artifact."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam

from ...core.artifacts import Artifact, Draft
from ...core.data.batch import Batch
from ...core.data.dataset import ReadRequest, open_dataset
from ...core.data.splits import Split
from ...core.errors import InputError, ModelError
from ...core.export.sampling import ExampleFacts, sample_records, sample_split
from ..batching import Batches
from ..running.distributing import Distribute
from ..running.step import Step, use_storage_of
from .exporter import Exporter
from .job import ExportJob

_Sampled = tuple[int, list[Batch] | InputError]  # a split's rank, and its rows or its fault


class ExportModel(beam.PTransform):
    """From a PCollection of serialized tf.Examples to a PCollection of one Model artifact, written at `output`.

    The exporter gives the source and the settings. A live source needs a runner that works in this process.
    """

    def __init__(self, exporter: Exporter, output: str | os.PathLike[str]) -> None:
        super().__init__()
        if exporter.examples is not None:
            raise InputError("ExportModel takes its examples from its input; give it an Exporter that has none")
        self._job, self._output = exporter.plan(output), output
        self._job.export(None)

    def expand(self, records: Any) -> Any:
        batches = records | Batches()
        use_storage_of(records.pipeline)
        draft, rows = Draft.begin(self._output, "Model"), self._job.settings.sample_rows
        return (
            batches
            | "Offer" >> beam.Map(_sample_records, rows).with_output_types(Any)
            | "Sample" >> beam.CombineGlobally(_join_samples, rows).with_output_types(Any)
            | "Export" >> beam.ParDo(_ExportRecords(self._job, draft)).with_output_types(Any)
        )


def _sample_records(records: Any, rows: int) -> list[bytes]:
    if not isinstance(records, list) or not isinstance(records[0], bytes):
        held = type(records[0]).__name__ if isinstance(records, list) else "RecordBatch"
        raise InputError(f"the input holds a {held}; give serialized tf.Examples (bytes)")
    return sample_records(records, rows)


def _join_samples(samples: Iterable[Any], rows: int) -> list[bytes]:
    return sample_records([record for sample in samples for record in sample], rows)


class _ExportRecords(Step):
    def __init__(self, job: ExportJob, draft: Draft) -> None:
        super().__init__()
        self._job, self._draft = job, draft

    def process(self, records: Any) -> Iterator[Artifact]:
        try:
            if not records:
                raise InputError("the input of ExportModel is empty; to export with no examples, use Exporter.run")
            dataset = open_dataset(records)
            facts = ExampleFacts.of(dataset)
            request, rows = self._job.export(facts).request, self._job.settings.sample_rows
            sample = [batch for split in dataset.splits(workers=1) for batch in sample_split(split, request, rows)]
            yield self._job.finish(self._draft, facts, sample)
        except (InputError, ModelError):
            self._draft.discard()  # no retry can succeed
            raise


class ExportDataset(beam.PTransform):
    """The Exporter's own job: one chain, from the splits to be sampled to the draft's commit or fault."""

    def __init__(
        self, job: ExportJob, draft: Draft, splits: list[Split], facts: ExampleFacts, request: ReadRequest
    ) -> None:
        super().__init__()
        self._splits = splits
        self._sample = _SampleSplit(request, job.settings.sample_rows)
        self._finish = _Finish(job, draft, facts)

    def expand(self, pipeline: Any) -> Any:
        sampled = pipeline | Distribute(enumerate(self._splits)) | "Sample" >> beam.ParDo(self._sample)
        return sampled | "Gather" >> beam.GroupByKey() | "Export" >> beam.ParDo(self._finish)


class _SampleSplit(Step):
    def __init__(self, request: ReadRequest, rows: int) -> None:
        super().__init__()
        self._request, self._rows = request, rows

    def process(self, numbered: tuple[int, Split]) -> Iterator[tuple[int, Any]]:
        rank, split = numbered
        try:
            yield 0, (rank, sample_split(split, self._request, self._rows))
        except InputError as error:
            yield 0, (rank, error)


class _Finish(Step):
    def __init__(self, job: ExportJob, draft: Draft, facts: ExampleFacts) -> None:
        super().__init__()
        self._job, self._draft, self._facts = job, draft, facts

    def process(self, gathered: tuple[int, Iterable[Any]]) -> None:
        parts: list[_Sampled] = sorted(gathered[1], key=lambda part: part[0])
        try:
            sample: list[Batch] = []
            for _, batches in parts:
                if isinstance(batches, InputError):
                    raise batches
                sample += batches
            self._job.finish(self._draft, self._facts, sample)
        except (InputError, ModelError) as error:
            self._draft.fail(error)
