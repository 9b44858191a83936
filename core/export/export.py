"""One export: planned from the source and the examples' types, then written with a sample of their rows."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import tensorflow as tf

from ..data.batch import Batch
from ..data.column import Kind
from ..data.features import KIND_WORDS, FeatureType, find_column
from ..data.request import ReadRequest
from ..errors import InputError, suggest
from ..models.feeding import record_needs
from ..models.loading import LoadedModel, load_model
from ..models.locating import EVAL_FOLDER, SERVING_FOLDER
from ..models.tensor_model import TensorModel
from .eval_graph import Label, row_outputs, write_eval_graph
from .eval_metrics import choose_task
from .front import Front
from .recorder import record, usable_sample
from .recording import Recording, write_recording
from .sampling import ExampleFacts
from .settings import EXAMPLES_SIGNATURE, ExportSettings
from .source import Source
from .warmup import write_warmup

_SAMPLED_BYTES = 4 << 20  # from each file


class Export:
    """Making one checks the settings against the source and the examples."""

    def __init__(self, source: Source, settings: ExportSettings, examples: ExampleFacts | None) -> None:
        self._source, self._settings, self._examples = source, settings, examples
        front = Front.plan(source.specs, source.parsing is not None, settings)
        if front.obstacle and (examples or settings.labels):
            raise InputError(
                f"examples cannot feed this model: {front.obstacle}. Attach a preprocessing computation that makes "
                "its inputs from features, or export it with no examples and no label"
            )
        self._types: dict[str, FeatureType] = dict(examples.types) if examples else {}
        # The features that the serving graph parses, whose kinds the eval graph must agree with.
        self._parsed: dict[str, Kind] = {}
        if source.parsing and front.takes_records:
            self._parsed = dict(record_needs(source.parsing).record_kinds)
        if examples:
            front = self._fit(front, examples)
        self._front = front
        self._parsed |= {name: reader.kind for name, reader in front.readers.items()}
        self._label_kinds = {feature: self._label_kind(feature) for feature in settings.labels.values()}

    def _fit(self, front: Front, examples: ExampleFacts) -> Front:
        # A tf-keras Sequential model names its input after its first layer, with `_input` added.
        plain = {name: name.removesuffix("_input") for name in front.readers if name not in self._types}
        if renames := {name: new for name, new in plain.items() if new in self._types and name in front.features}:
            settings = replace(self._settings, input_features={**renames, **self._settings.input_features})
            front = Front.plan(self._source.specs, False, settings)
        if examples.is_table:  # a column is known by the name that the model or the user has for it
            for name in (*front.readers, *self._parsed, *self._settings.labels.values()):
                if column := find_column(name, self._types):
                    self._types[name] = self._types.pop(column)
        return front.fitted(self._types, is_table=examples.is_table, place=examples.description)

    def _label_kind(self, feature: str) -> Kind:
        wanted, found = self._settings.label_type, self._types.get(feature)
        known = self._parsed.get(feature)
        if self._examples:
            if found is None:
                problem = f"is not in {self._examples.description}; {suggest(feature, self._types)}"
                raise InputError(f'label "{feature}" {problem}')
            if self._examples.is_table:  # a column of whole numbers may go on to hold a fraction
                known = known or wanted or ("bytes" if found.kind == "bytes" else "float")
            elif found.seen:
                known = found.kind
        if wanted and known and wanted != known:
            raise InputError(f'the label "{feature}" holds {KIND_WORDS[known]}, but its type is given as {wanted}')
        return known or wanted or "int"

    @property
    def request(self) -> ReadRequest:
        """How to read the sample."""
        front, kinds = self._front, {**self._label_kinds, **self._parsed}
        columns = tuple(dict.fromkeys([*front.readers, *self._label_kinds]))
        is_dense = all(isinstance(spec, tf.TensorSpec) for spec in front.specs.values())
        return ReadRequest(
            columns,
            records=bool(self._examples and self._examples.are_tf_examples) or front.takes_records or not is_dense,
            batch_rows=max(self._settings.sample_rows, 8192),
            batch_bytes=_SAMPLED_BYTES,
            text_columns=tuple(name for name in columns if kinds[name] == "bytes"),
            number_columns=tuple(name for name in columns if kinds[name] != "bytes"),
            record_kinds=self._parsed,
        )

    def write(self, folder: str, batches: Sequence[Batch] = ()) -> dict[str, Any]:
        """Fills a local folder, and returns the artifact's properties."""
        source, front = self._source, self._front
        serving = os.path.join(folder, SERVING_FOLDER)
        source.write(front, serving)  # before the source runs, which may change its state
        model = load_model(serving)
        notes = list(source.notes)
        sample = recording = None
        if self._examples:
            place = self._examples.description
            sample, faults = usable_sample(front, batches, self._settings.sample_rows, place)
            recording = record(source, front, sample, place)
            notes += faults
            if recording.outputs:
                write_recording(folder, recording)
            else:
                notes.append("recorded nothing, as the model has no dense output")
        notes += write_warmup(serving, model, front, sample)

        metrics: list[str] = []
        served = model.meta_graph.signature_def.get(EXAMPLES_SIGNATURE)
        if front.obstacle or served is None:
            notes.append(f"wrote no {EXAMPLES_SIGNATURE} signature and no {EVAL_FOLDER}: {front.obstacle}")
        elif not row_outputs(served):
            notes.append(f"wrote no {EVAL_FOLDER}: the model has no dense output with a value for each row")
        else:
            labels = [self._label(name, model, sample, recording, notes) for name in self._settings.labels]
            features = {name: found.kind for name, found in self._types.items() if found.seen}
            features |= self._parsed | self._label_kinds
            metrics = write_eval_graph(serving, os.path.join(folder, EVAL_FOLDER), features, labels)
        return {
            "source": source.kind,
            "signatures": sorted(model.signatures),
            "labels": dict(self._settings.labels),
            "eval_graph": os.path.isdir(os.path.join(folder, EVAL_FOLDER)),
            "metrics": metrics,
            "recorded_rows": len(sample) if sample and recording and recording.outputs else 0,
            "notes": notes,
        }

    def _label(
        self, name: str, model: LoadedModel, sample: Batch | None, recording: Recording | None, notes: list[str]
    ) -> Label:
        signature, feature = model.signatures[EXAMPLES_SIGNATURE], self._settings.labels[name]
        outputs = row_outputs(model.meta_graph.signature_def[EXAMPLES_SIGNATURE])
        output = name or TensorModel(signature, {}, None).default_output
        if output is None:
            raise InputError(
                f'the model has several outputs ({", ".join(outputs)}), and the label "{feature}" does not say which '
                f"it is for; write it as OUTPUT={feature}"
            )
        if output not in outputs:
            raise InputError(f'the label "{feature}" is for "{output}", which is no output; {suggest(output, outputs)}')
        kind, spec = self._label_kinds[feature], signature.output_specs[output]
        has_numbers = kind != "bytes" and spec.dtype != tf.string
        if sample is None or recording is None:
            if not self._settings.label_type and feature not in self._parsed:
                notes.append(f'took the label "{feature}" to be one integer a row; give --examples or --label-type')
            width = None if spec.shape.rank is None else spec.shape[1:].num_elements()
            return Label(name, feature, kind, 1, output, choose_task(width, None, None) if has_numbers else None)

        column = sample.columns[feature]
        labelled = column.lengths > 0
        if not labelled.any():
            raise InputError(f'the label "{feature}" has no value in any sampled row')
        width = int(column.lengths.max())
        if (column.lengths[labelled] != width).any():
            return Label(name, feature, kind, None, output, None)
        task = None
        if has_numbers and len(recording.outputs[output]) == len(sample):
            predictions = recording.outputs[output].reshape(len(sample), -1)
            task = choose_task(predictions.shape[1], column.values.reshape(-1, width), predictions)
        return Label(name, feature, kind, width, output, task)
