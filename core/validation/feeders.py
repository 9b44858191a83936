"""From the rows of a batch to an endpoint's answer for each."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from ..arrays import Array
from ..data.batch import Batch
from ..data.column import Column
from ..errors import BadRowsError, ModelError
from ..graph.checks.findings import Code
from ..graph.failure import RunError
from ..models.feeding import record_needs, rows_per_call, take_records
from ..models.model import Needs
from ..models.rows import as_column
from ..models.splitting import Splitter
from ..models.tensor_model import TensorModel
from ..models.tensors import to_numpy
from .answers import Answer, as_one_row, by_first_axis
from .endpoint import CLASSIFY, REGRESS, Endpoint, EvalEndpoint, SignatureEndpoint


class CallFailedError(Exception):
    def __init__(self, place: str, error: ModelError, unparsed: BadRowsError | None = None) -> None:
        super().__init__(f"it fails on {place}: {error}")
        self.unparsed = unparsed  # the rows that it fails on, if its parser is what refuses them
        self.depends_on_input = isinstance(error, RunError)


class Feeder(ABC):
    endpoint: Endpoint
    needs = Needs()
    has_rows = True  # the inputs' first axis counts the batch's rows

    def answer(self, batch: Batch) -> Answer:
        """Raises CallFailedError, or BadRowsError for rows from which no request can be made."""
        endpoint = self.endpoint
        endpoint.failure = None
        try:
            by_row = self._run(batch)
        except (BadRowsError, ModelError) as error:
            if endpoint.failure is None and isinstance(error, BadRowsError):
                raise
            if isinstance(error, BadRowsError):
                unparsed = error if getattr(endpoint.failure, "in_parser", False) else None
                raise CallFailedError(batch.place(error.rows[0]), RunError(error.problem), unparsed) from error
            raise CallFailedError(batch.place(0), endpoint.failure or error) from error
        if endpoint.failure is not None:
            message = f"it takes each of {len(batch)} rows, but not all in one call: {endpoint.failure}"
            is_served = isinstance(endpoint, SignatureEndpoint)  # the Evaluator finds the size that an eval graph takes
            endpoint.notes.add(Code.BATCH_REFUSED, endpoint.place, message, "error" if is_served else "warning")
        whole = {key: as_one_row(value) for key, value in endpoint.last_reply.items() if key not in by_row}
        if self.has_rows and isinstance(endpoint, SignatureEndpoint):
            strict = endpoint.definition.method_name in (CLASSIFY, REGRESS)  # TF Serving itself counts their rows
            for key in whole:
                message = "it does not have a row for each row of input"
                endpoint.notes.add(
                    Code.OUTPUT_ROWS, endpoint.output_place(key), message, "error" if strict else "warning"
                )
        return Answer(by_row, whole)

    @abstractmethod
    def _run(self, batch: Batch) -> Mapping[str, Column]:
        """The outputs that have a row for each of the batch's."""


class SignatureFeeder(Feeder):
    """Feeds a signature as the Evaluator does. Raises InputError if features cannot make its inputs."""

    def __init__(self, endpoint: SignatureEndpoint, features: Collection[str], renames: Mapping[str, str]) -> None:
        self.endpoint = endpoint
        # Signatures share the names of inputs, and one that takes only records has no use for a feature.
        only_records = endpoint.parsing.format == "proto" and len(endpoint.input_specs) == 1
        renames = {key: renames[key] for key in endpoint.input_specs if key in renames and not only_records}
        self._model = TensorModel(endpoint, renames, features)
        self.needs = self._model.needs

    def _run(self, batch: Batch) -> Mapping[str, Column]:
        return {key: as_column(values) for key, values in self._model.run(batch).outputs.items()}


class EvalFeeder(Feeder):
    """A record may give any number of rows; its answer is the values of all of them."""

    endpoint: EvalEndpoint

    def __init__(self, endpoint: EvalEndpoint) -> None:
        self.endpoint = endpoint
        self.needs = record_needs(endpoint.parsing)
        self._splitter = Splitter(rows_per_call(endpoint.parsing))

    def _run(self, batch: Batch) -> Mapping[str, Column]:
        return _join(self._splitter.run(np.arange(len(batch)), lambda rows: self._call(batch, rows)))

    def _call(self, batch: Batch, rows: Array) -> dict[str, Column]:
        chunks = self.endpoint.call(take_records(batch, rows))
        owners = [owner for _, owner in chunks if owner is not None]
        records = np.concatenate(owners) if owners else np.arange(len(rows) if chunks else 0)
        if len(records) and not 0 <= records.min() <= records.max() < len(rows):
            raise ModelError(f"its input_refs run from {records.min()} to {records.max()} for {len(rows)} records")
        by_record = {}
        for key, spec in self.endpoint.output_specs.items():
            column = Column.concatenate([by_first_axis(reply[key]) for reply, _ in chunks] or [Column(np.empty(0))])
            if len(column) == len(records) and spec.shape.rank != 0:
                ordered = column.take(np.argsort(records, kind="stable"))
                lengths = np.bincount(records, column.lengths, len(rows)).astype(np.int64)
                by_record[key] = Column.from_lengths(ordered.values, lengths, ordered.vocabulary)
        return by_record


class TensorFeeder(Feeder):
    """Feeds given tensors. A batch says, by its positions, which of their rows."""

    endpoint: SignatureEndpoint

    def __init__(self, endpoint: SignatureEndpoint, tensors: Mapping[str, Any]) -> None:
        self.endpoint = endpoint
        self._tensors = tensors
        self._splitter = Splitter(rows_per_call(endpoint.parsing))
        declared = [endpoint.input_specs[key].shape for key in tensors if tensors[key].shape.rank]
        sizes = {int(_shape(tensor)[0]) for tensor in tensors.values() if tensor.shape.rank}
        # An axis of fixed size, or an input of any rank, need not be about rows at all.
        self.has_rows = len(sizes) == 1 and all(shape.rank and shape[0] is None for shape in declared)
        self.rows = sizes.pop() if self.has_rows else 1

    def _run(self, batch: Batch) -> Mapping[str, Column]:
        if not self.has_rows:
            self._send(self._tensors)
            return {}
        return _join(self._splitter.run(np.arange(len(batch)), lambda rows: self._call(batch.positions[rows])))

    def _call(self, rows: Array) -> dict[str, Column]:
        reply = self._send({key: _gather(tensor, rows) for key, tensor in self._tensors.items()})
        columns = {key: by_first_axis(value) for key, value in reply.items() if getattr(value, "ndim", 1)}
        return {key: column for key, column in columns.items() if len(column) == len(rows)}

    def _send(self, tensors: Mapping[str, Any]) -> dict[str, Any]:
        return self.endpoint.call(
            {key: to_numpy(tensor) for key, tensor in tensors.items()}, self.endpoint.output_names
        )


def feeder_for(endpoint: Endpoint, features: Collection[str] = (), renames: Mapping[str, str] | None = None) -> Feeder:
    """With no features, a signature's one string input takes the records."""
    if isinstance(endpoint, SignatureEndpoint):
        return SignatureFeeder(endpoint, features, renames or {})
    assert isinstance(endpoint, EvalEndpoint)
    return EvalFeeder(endpoint)


def _join(pieces: list[dict[str, Column]]) -> dict[str, Column]:
    keys = [key for key in pieces[0] if all(key in piece for piece in pieces)]
    return {key: Column.concatenate([piece[key] for piece in pieces]) for key in keys}


def _shape(tensor: Any) -> Any:
    return tensor.bounding_shape() if isinstance(tensor, tf.RaggedTensor) else tf.shape(tensor)


def _gather(tensor: Any, rows: Array) -> Any:
    if isinstance(tensor, tf.SparseTensor):
        parts = tf.sparse.split(tensor, int(tensor.dense_shape[0]), axis=0)
        return tf.sparse.concat(0, [parts[row] for row in rows])
    return tf.gather(tensor, rows) if tensor.shape.rank else tensor
