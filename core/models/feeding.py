"""From the flat columns of a batch to tensors of the shape and type that a model's input declares."""

import math
from typing import Any

import numpy as np
import tensorflow as tf

from ..arrays import Array, splits_of
from ..data.batch import Batch
from ..data.column import Column
from ..data.examples import DTYPES
from ..errors import BadRowsError, InputError
from ..graph.parsers import Parsing
from .casting import cast_numbers
from .model import Needs
from .tensors import RaggedValue, SparseValue

_IMAGE_BATCH_ROWS = 64  # an encoded image says nothing of the memory that it takes once decoded
_VALUES_PER_TENSOR = 16 << 20

_KINDS = {dtype: kind for kind, dtype in DTYPES.items()}


def record_needs(parsing: Parsing) -> Needs:
    kinds = {name: _KINDS[feature.dtype] for name, feature in parsing.features.items()}
    return Needs(records=True, record_kinds=kinds, lines=parsing.format == "csv")


def rows_per_call(parsing: Parsing) -> int | None:
    """A bound that keeps the tensors inside a model small: they can be a thousand times the size of its input."""
    bounds = [_IMAGE_BATCH_ROWS] if parsing.decodes_images else []
    bounds += [max(1, _VALUES_PER_TENSOR // parsing.widest_row)] if parsing.widest_row else []
    return min(bounds, default=None)


def take_records(batch: Batch, rows: Array) -> Any:
    """The records at these positions, which rise, and may repeat at the end."""
    whole = len(rows) == len(batch) and np.array_equal(rows, np.arange(len(rows)))
    return batch.records if whole else tf.gather(batch.records, rows)


class ColumnInput:
    """One input of a model, fed from one feature."""

    def __init__(self, name: str, feature: str, spec: Any) -> None:
        self.feature = feature
        self.dtype = spec.dtype
        self._spec = spec
        self._place = f'the model\'s input "{name}"'
        self._subject = f'the feature "{feature}"'
        self._unbatched = spec.shape.rank == 0
        self._row_shape = None if spec.shape.rank is None else spec.shape.as_list()[1:]
        self._dense = isinstance(spec, tf.TensorSpec)

        known = [size for size in self._row_shape or () if size is not None]
        unknown = 1 if self._row_shape is None else len(self._row_shape) - len(known)
        nested = isinstance(spec, tf.RaggedTensorSpec) and spec.ragged_rank != 1
        if unknown > 1 or nested or (isinstance(spec, tf.SparseTensorSpec) and spec.shape.rank not in (2, None)):
            raise InputError(
                f"{self._place} has the shape {spec.shape}, which the flat values of a feature do not determine; "
                "use a signature that parses serialized examples, or one with fixed sizes"
            )
        self._width = math.prod(known)
        self._any_multiple = unknown == 1
        # Padding could change a prediction, so rows of different lengths are run apart.
        self.needs_equal_lengths = self._dense and self._any_multiple

    def check(self, column: Column) -> Column:
        """The column with the input's type. Raises BadRowsError for rows that do not fit."""
        if column.row_splits is not None or self._width != 1:
            self._check_lengths(column.lengths)
        if not len(column.values):
            return Column(np.empty(0, self.dtype.as_numpy_dtype), column.row_splits)
        if (column.kind == "bytes") != (self.dtype == tf.string):
            held = "text" if column.kind == "bytes" else "numbers"
            problem = f"{self._subject} holds {held}, and {self._place} takes {self.dtype.name}"
            raise BadRowsError(np.flatnonzero(column.lengths), f"{problem}; convert the feature, or choose another")
        if self.dtype == tf.string:
            return column
        values, lost = cast_numbers(column.values, self.dtype.as_numpy_dtype)
        if len(lost):
            rows = np.unique(column.owners[lost])
            problem = f"{self._subject} is {column.values[lost[0]]}, which {self._place} cannot hold"
            raise BadRowsError(rows, f"{problem} in its type, {self.dtype.name}")
        return Column(values, column.row_splits)

    def tensor(self, column: Column) -> Any:
        """The value to feed, from rows of a checked column."""
        rows = len(column)
        if not self._dense:
            return self._composite(column)
        if self._unbatched:
            shape = []
        elif self._row_shape is None:
            shape = [rows] if len(column.values) == rows else [rows, len(column.values) // rows]
        else:
            length = len(column.values) // rows // self._width
            shape = [rows, *(length if size is None else size for size in self._row_shape)]
        if column.vocabulary is not None:
            return tf.gather(tf.constant(column.vocabulary, tf.string), column.values.reshape(shape))
        return column.values.reshape(shape)

    def _composite(self, column: Column) -> Any:
        values, lengths = column.decoded(), column.lengths
        if isinstance(self._spec, tf.RaggedTensorSpec):
            inner = (self._row_shape or [])[1:]
            splits = splits_of(lengths // math.prod(inner)).astype(self._spec.row_splits_dtype.as_numpy_dtype)
            return RaggedValue(values.reshape(-1, *inner), splits)
        rows = column.owners
        indices = np.stack([rows, np.arange(len(rows)) - splits_of(lengths)[rows]], axis=1)
        width = lengths.max() if self._any_multiple else self._width
        return SparseValue(indices, values, np.array([len(column), width], np.int64))

    def _check_lengths(self, lengths: Array) -> None:
        if isinstance(self._spec, tf.SparseTensorSpec):
            wrong, wanted = (lengths > self._width) & (not self._any_multiple), f"at most {self._width}"
        elif self._any_multiple:
            wrong, wanted = lengths % self._width != 0, f"a multiple of {self._width}"
            wrong |= (lengths == 0) & self._dense
        else:
            wrong, wanted = lengths != self._width, str(self._width)
        rows = np.flatnonzero(wrong)
        if len(rows) and lengths[rows[0]] == 0:
            raise BadRowsError(rows, f"{self._subject} is missing, and {self._place} needs it; fill it in")
        if len(rows):
            problem = f"{self._subject} has {lengths[rows[0]]} values, and {self._place} takes {wanted}"
            raise BadRowsError(rows, f"{problem} (its shape is {self._spec.shape})")
