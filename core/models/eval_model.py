"""An EvalSavedModel: the graph parses the records, and gives the features and labels as well as the predictions."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from ..arrays import Array
from ..data.batch import Batch
from ..data.column import Column
from ..errors import InputError, ModelError, suggest
from ..graph.nodes import tensors_of
from ..graph.parsers import find_parsing
from .eval_function import EvalFunction
from .feeding import record_needs, rows_per_call, take_records
from .graph_metrics import GraphMetrics
from .model import Model, ModelOutput, Values
from .replay import Chunk, Replay
from .rows import as_column, join_rows, row_count
from .splitting import Splitter
from .tensors import assemble, to_rows


class EvalGraphModel(Model):
    def __init__(self, function: EvalFunction, batch_rows: int | None = None) -> None:
        self._function = function
        self._layout = layout = function.layout
        self.output_names = tuple(layout.predictions)
        self.label_names = tuple(layout.labels)
        self.feature_names = tuple(layout.features)
        if not layout.predictions:
            raise ModelError("the eval graph names no predictions")

        wanted = tensors_of(layout.features, layout.labels, layout.predictions)
        parsing = find_parsing(function.session.graph_def, [*wanted, layout.iterator_initializer or layout.records])
        self.needs = record_needs(parsing)
        self._splitter = Splitter(batch_rows or rows_per_call(parsing))
        self.graph_metrics = GraphMetrics(function, self._splitter) if layout.metrics else None

    def run(self, batch: Batch, features: Collection[str] = (), outputs: Collection[str] | None = None) -> ModelOutput:
        layout = self._layout
        for name in set(outputs or ()) - set(layout.predictions):
            raise InputError(f'the eval graph has no prediction "{name}"; {suggest(name, layout.predictions)}')
        predicted = {name: layout.predictions[name] for name in (layout.predictions if outputs is None else outputs)}
        sliced = {name: layout.features[name] for name in features if name in layout.features}
        fetches = tensors_of(predicted, layout.labels, sliced)
        fetches += [layout.record_of_row] if layout.record_of_row else []
        fetches += self.graph_metrics.inputs if self.graph_metrics else []

        def run_piece(positions: Array) -> list[Chunk]:
            fetched = self._function.chunks(take_records(batch, positions), fetches)
            return [Chunk(tensors, positions[self._record_of_row(tensors, len(positions))]) for tensors in fetched]

        chunks = [chunk for piece in self._splitter.run(np.arange(len(batch)), run_piece) for chunk in piece]
        chunks = [chunk for chunk in chunks if len(chunk.record_of_row)]
        replay = Replay(batch.records, chunks)
        record_of_row = replay.record_of_row
        return ModelOutput(
            outputs=_gather(predicted, chunks, "prediction", skip_others=outputs is None),
            labels=_columns(_gather(layout.labels, chunks, "label")),
            features=_columns(_gather(sliced, chunks, "feature")),
            record_of_row=None if np.array_equal(record_of_row, np.arange(len(batch))) else record_of_row,
            replay=replay,
        )

    def _record_of_row(self, tensors: Mapping[str, Array], records: int) -> Array:
        if self._layout.record_of_row is None:
            return np.arange(records)
        index = tensors[self._layout.record_of_row]
        if index.ndim != 1 or index.dtype.kind not in "iu" or ((index < 0) | (index >= records)).any():
            raise ModelError(f'the eval graph\'s "input_refs" is not a vector of positions among the {records} records')
        return index


def _gather(infos: Mapping[str, Any], chunks: list[Chunk], role: str, skip_others: bool = False) -> dict[str, Values]:
    """Each tensor's values for all rows. One without a row axis is an error, or is skipped."""
    gathered: dict[str, Values] = {}
    for name, info in infos.items():
        parts = [to_rows(assemble(info, chunk.tensors)) for chunk in chunks]
        counts = [(row_count(part), len(chunk.record_of_row)) for part, chunk in zip(parts, chunks, strict=True)]
        wrong = next(((found, rows) for found, rows in counts if found != rows), None)
        if wrong is None:
            gathered[name] = join_rows(parts or [np.empty(0, tf.as_dtype(info.dtype or tf.float32).as_numpy_dtype)])
        elif not skip_others:
            found = "is a scalar" if wrong[0] is None else f"has {wrong[0]} rows"
            fault = ModelError if role == "label" else InputError  # the user chose the others
            raise fault(f'the eval graph\'s {role} "{name or "labels"}" {found} where the batch has {wrong[1]} rows')
    return gathered


def _columns(values: Mapping[str, Values]) -> dict[str, Column]:
    return {name: as_column(rows) for name, rows in values.items()}
