"""Dense, sparse and ragged tensors as NumPy values, and those as rows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from ..arrays import Array
from ..data.column import Column
from ..graph.nodes import component_names, type_spec
from .model import Values

SparseValue = tf.compat.v1.SparseTensorValue
RaggedValue = tf.compat.v1.ragged.RaggedTensorValue


def assemble(info: Any, fetched: Mapping[str, Array]) -> Any:
    """The value of the tensor that a TensorInfo names, from the values of its components."""
    parts = [fetched[name] for name in component_names(info)]
    if info.HasField("name"):
        return parts[0]
    spec = type_spec(info)
    if isinstance(spec, tf.SparseTensorSpec):
        return SparseValue(*parts)
    return _ragged(parts) if isinstance(spec, tf.RaggedTensorSpec) else tuple(parts)


def components(value: Any) -> list[Any]:
    """The dense parts of a value or an eager tensor, in TensorFlow's order."""
    if isinstance(value, SparseValue | tf.SparseTensor):
        return [value.indices, value.values, value.dense_shape]
    if isinstance(value, RaggedValue | tf.RaggedTensor):
        return [value.flat_values, *value.nested_row_splits]
    return [value]


def to_eager(value: Any) -> Any:
    if isinstance(value, SparseValue):
        return tf.SparseTensor(*value)
    if isinstance(value, RaggedValue):
        return tf.RaggedTensor.from_nested_row_splits(value.flat_values, value.nested_row_splits, validate=False)
    return value if tf.is_tensor(value) else tf.convert_to_tensor(value)


def to_numpy(value: Any) -> Any:
    parts = [part.numpy() if isinstance(part, tf.Tensor) else part for part in components(value)]
    if isinstance(value, SparseValue | tf.SparseTensor):
        return SparseValue(*parts)
    return _ragged(parts) if len(parts) > 1 else np.asarray(parts[0], object if isinstance(parts[0], bytes) else None)


def to_rows(value: Any) -> Values:
    """A dense value as it is; any other as a column of each row's values. A scalar has no rows, and stays one."""
    if isinstance(value, SparseValue) and len(value.dense_shape):
        rows = value.indices[:, 0]
        order = np.argsort(rows, kind="stable")
        return Column.from_lengths(value.values[order], np.bincount(rows, minlength=value.dense_shape[0]))
    if isinstance(value, RaggedValue):
        splits, *inner = value.nested_row_splits
        for inner_splits in inner:
            splits = inner_splits[splits]
        width = int(np.prod(value.flat_values.shape[1:]))
        return Column.from_lengths(value.flat_values.reshape(-1), np.diff(splits).astype(np.int64) * width)
    if not isinstance(value, np.ndarray):
        return np.array(None)
    return value.astype(np.float32) if value.dtype.name in ("float16", "bfloat16") else value


def _ragged(parts: Sequence[Array]) -> Any:
    value, *nested_splits = parts
    for splits in reversed(nested_splits):
        value = RaggedValue(value, splits)
    return value
