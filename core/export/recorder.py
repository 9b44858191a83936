"""Runs the source on a sample. Its inputs come from the data reader's columns, not from the export's own parser."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from ..data.batch import Batch
from ..errors import BadRowsError, InputError, ModelError
from ..graph.failure import RunError, translate
from ..models.feeding import ColumnInput
from ..models.tensors import to_eager, to_numpy
from .front import Front
from .recording import Recording
from .sampling import spread
from .settings import EXAMPLES_INPUT, EXAMPLES_SIGNATURE, TENSOR_SIGNATURE
from .source import Source


def usable_sample(front: Front, batches: Sequence[Batch], rows: int, place: str) -> tuple[Batch, list[str]]:
    """Rows that the model can take in one call, and notes on any that were left out for a fault."""
    inputs = _column_inputs(front)
    batches = [_without_misfits(batch, inputs) for batch in batches]
    bad_rows = [bad_row for batch in batches for bad_row in batch.bad_rows]
    first_fault = f"; {bad_rows[0].place}: {bad_rows[0].problem}" if bad_rows else ""
    if not any(map(len, batches)):
        raise InputError(f"no sampled row of {place} can be fed to the model{first_fault}")
    sample = Batch.concatenate([batch for batch in batches if len(batch)])
    if lengths := [sample.columns[name].lengths for name, fed in inputs.items() if fed.needs_equal_lengths]:
        _, group, sizes = np.unique(np.stack(lengths, axis=1), axis=0, return_inverse=True, return_counts=True)
        sample = sample.take(np.flatnonzero(group.ravel() == sizes.argmax()))
    chosen = spread(len(sample), front.batch_rows or rows)
    sample = sample.take(np.resize(chosen, front.batch_rows) if front.batch_rows else chosen)
    return sample, [f"left {len(bad_rows)} faulty rows out of the sample{first_fault}"] if bad_rows else []


def signature_inputs(front: Front, sample: Batch) -> dict[str, Any]:
    """The sample as eager tensors for the tensor signature."""
    if front.takes_records:
        return dict.fromkeys(front.specs, sample.records)
    inputs = _column_inputs(front)
    return {name: to_eager(fed.tensor(fed.check(sample.columns[name]))) for name, fed in inputs.items()}


def record(source: Source, front: Front, sample: Batch, place: str) -> Recording:
    inputs = signature_inputs(front, sample)
    try:
        try:
            results = source.call(front.prepare(inputs))
        except (tf.errors.OpError, UnicodeDecodeError) as error:  # the latter if its message quotes a record
            raise translate(error) from error
    except RunError as error:
        fault = InputError if error.in_parser else ModelError
        raise fault(f"the source fails on a sample of {place}: {error}") from error
    dense = {
        name: result for name, result in results.items() if not isinstance(result, tf.SparseTensor | tf.RaggedTensor)
    }
    outputs = {name: to_numpy(tf.convert_to_tensor(result)) for name, result in dense.items()}
    records = () if sample.records is None else tuple(sample.records.numpy())
    if all(isinstance(value, tf.Tensor) for value in inputs.values()):
        signature, feed = TENSOR_SIGNATURE, {name: value.numpy() for name, value in inputs.items()}
    else:
        signature, feed = EXAMPLES_SIGNATURE, {EXAMPLES_INPUT: np.array(records, object)}
    return Recording(signature, feed, outputs, records, EXAMPLES_SIGNATURE if records else "")


def _column_inputs(front: Front) -> dict[str, ColumnInput]:
    return {name: ColumnInput(name, name, reader.spec) for name, reader in front.readers.items()}


def _without_misfits(batch: Batch, inputs: Mapping[str, ColumnInput]) -> Batch:
    for name, fed in inputs.items():
        while len(batch):
            try:
                fed.check(batch.columns[name])
                break
            except BadRowsError as error:
                batch = batch.without(dict.fromkeys(map(int, error.rows), error.problem))
    return batch
