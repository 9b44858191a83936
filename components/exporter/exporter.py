"""The step that makes a Model artifact from a trained model."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol, get_args

from ...core import storage
from ...core.artifacts import Artifact, Draft
from ...core.config.input_pb2 import InputOptions
from ...core.data.column import Kind
from ...core.errors import InputError
from ...core.export.settings import ExportSettings, SourceSettings, is_meta_file
from ...core.models.locating import find_saved_model, is_keras_file
from ..running import Execution, prepare, rare_collections

if TYPE_CHECKING:
    from .job import ExportJob


class _Serializable(Protocol):
    """A Computation, whose module imports TensorFlow."""

    def to_bytes(self) -> bytes: ...


@dataclass(frozen=True)
class Exporter:
    """Writes `Format-Serving/` and `Format-TFMA/`, and with examples records what the source answers on a sample.

    `source` is a Keras model, a tf.Module, a session, or the path of a `.keras` file, a `.meta` file or a SavedModel.
    """

    source: Any
    examples: Any = None  # anything that `open_dataset` takes
    label: str | Mapping[str, str] | None = None  # a feature, or a feature for each of several outputs
    label_type: Kind | None = None  # needed only when there are no examples to show it
    signature: str | None = None  # which signature of a SavedModel, or which method of a tf.Module
    inputs: Mapping[str, Any] | None = None  # TensorSpecs for Keras and tf.Module; tensors or their names for a graph
    outputs: Mapping[str, Any] | None = None  # tensors of a graph, or their names
    input_features: Mapping[str, str] = field(default_factory=dict)  # input -> feature, where the names differ
    preprocessing: str | os.PathLike[str] | _Serializable | None = None  # a Computation, or its file
    tags: str | Sequence[str] | None = None
    checkpoint: str | os.PathLike[str] | None = None
    op_modules: Sequence[str] = ()
    sample_rows: int = 200
    input_options: InputOptions | None = None

    @rare_collections()
    def run(self, output: str | os.PathLike[str], beam_args: Sequence[str] = ()) -> Artifact:
        """Raises InputError for a wrong setting or unusable examples, and ModelError for a source that is broken."""
        from ...core.data.dataset import open_dataset
        from ...core.export.sampling import ExampleFacts, sampled_splits

        is_live = not isinstance(self.source, str | os.PathLike)
        has_job = self.examples is not None and not is_live
        execution = prepare(beam_args, [output, self.source, self.checkpoint, self.examples] if has_job else [])
        job = self.plan(output)
        from ...core.graph.modes import eager_execution

        with eager_execution():
            dataset = None if self.examples is None else open_dataset(self.examples, self.input_options)
            facts = None if dataset is None else ExampleFacts.of(dataset)
            request = job.export(facts).request
            with Draft.begin(output, "Model") as draft:
                if dataset is None or facts is None:
                    return job.finish(draft, None, ())
                from .transforms import ExportDataset

                if is_live and not execution.in_process:
                    execution = Execution()  # a live model cannot be sent to workers, and the sample is small
                execution.run(ExportDataset(job, draft, sampled_splits(dataset), facts, request))
                return draft.outcome()

    def plan(self, output: str | os.PathLike[str]) -> "ExportJob":
        """Checks what can be checked without loading the source."""
        source = self._source_location(storage.absolute(os.fspath(output)))
        labels = {"": self.label} if isinstance(self.label, str) else dict(self.label or {})
        self._check(labels)
        preprocessing = self.preprocessing
        if isinstance(preprocessing, str | os.PathLike):
            from ...core.graph import Computation

            preprocessing = Computation.load(preprocessing)
        elif preprocessing is not None and not hasattr(preprocessing, "to_bytes"):
            raise InputError(
                "preprocessing must be a computation or the path of one; trace it with serialize_computation"
            )
        settings = ExportSettings(
            labels,
            self.label_type,
            dict(self.input_features),
            None if preprocessing is None else preprocessing.to_bytes(),
            self.sample_rows,
        )
        tags = self.tags.split(",") if isinstance(self.tags, str) else self.tags or ()
        source_settings = SourceSettings(
            self.signature,
            self.inputs,
            self.outputs,
            tuple(tag.strip() for tag in tags),
            None if self.checkpoint is None else storage.absolute(os.fspath(self.checkpoint)),
            (self.op_modules,) if isinstance(self.op_modules, str) else tuple(self.op_modules),
        )
        from .job import ExportJob

        return ExportJob(source, source_settings, settings)

    def _source_location(self, output: str) -> Any:
        if not isinstance(self.source, str | os.PathLike):
            return self.source
        path = storage.absolute(os.fspath(self.source))
        if not storage.exists(path):
            raise InputError(f"the source {os.fspath(self.source)} does not exist")
        if not is_keras_file(path) and not is_meta_file(path):
            path = find_saved_model(path)  # once, since a folder of versions may gain one during the job
        real_source, real_output = (
            each if storage.is_remote(each) else os.path.realpath(each) for each in (path, output)
        )
        if f"{real_source}/".startswith(f"{real_output}/") or real_output.startswith(f"{real_source}/"):
            raise InputError(f"the output {output} overlaps the source {path}; export to a folder of its own")
        return path

    def _check(self, labels: Mapping[str, str]) -> None:
        if not all(isinstance(feature, str) and feature for feature in labels.values()) or (
            "" in labels and len(labels) > 1
        ):
            raise InputError("label must be one feature's name, or one for each output: OUTPUT=FEATURE")
        if self.label_type is not None and (self.label_type not in get_args(Kind) or not labels):
            raise InputError(f"label_type goes with a label, and is one of {', '.join(get_args(Kind))}")
        if not isinstance(self.sample_rows, int) or self.sample_rows < 1:
            raise InputError(f"sample_rows must be a positive whole number, not {self.sample_rows!r}")
        if self.input_options is not None and self.examples is None:
            raise InputError("input_options say how to read the examples, and there are none")
