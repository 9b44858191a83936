"""The Exporter's work over data: sample the examples, run the source on the sample, write the artifact."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from ...core import storage
from ...core.artifacts import Artifact, Draft
from ...core.data.batch import Batch
from ...core.data.dataset import ReadRequest, Split, open_dataset
from ...core.errors import InputError, ModelError
from ...core.export.sampling import ExampleFacts, sample_split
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
        # The rows with the smallest hashes are a fair sample, and the same one however the input is divided.
        sample = records | "Sample" >> beam.combiners.Top.Smallest(self._job.settings.sample_rows, key=_digest)
        use_storage_of(records.pipeline)
        draft = Draft.begin(self._output, "Model")
        return sample | "Export" >> beam.Map(_export_records, self._job, draft, storage.current_options())


def _digest(record: bytes) -> bytes:
    if not isinstance(record, bytes):
        raise InputError(f"the input holds a {type(record).__name__}; give serialized tf.Examples (bytes)")
    return hashlib.blake2b(record, digest_size=8).digest()


def _export_records(records: list[bytes], job: ExportJob, draft: Draft, options: storage.StorageOptions) -> Artifact:
    storage.configure(options)
    try:
        if not records:
            raise InputError("the input of ExportModel is empty; to export with no examples, use Exporter.run")
        dataset = open_dataset(records)
        facts = ExampleFacts.of(dataset)
        request, rows = job.export(facts).request, job.settings.sample_rows
        sample = [batch for split in dataset.splits(workers=1) for batch in sample_split(split, request, rows)]
        return job.finish(draft, facts, sample)
    except (InputError, ModelError):
        draft.discard()  # no retry can succeed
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

    def run_in_process(self) -> None:
        """Unlike `run_pipeline` with no flags, this keeps the storage options that the user's flags gave."""
        with beam.Pipeline("FnApiRunner", PipelineOptions([])) as pipeline:
            _ = pipeline | self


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
