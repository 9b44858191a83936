"""The ops that turn serialized tf.Examples into the tensors that a signature takes."""

from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from ..data.column import Kind
from ..data.examples import DTYPES


def natural_kind(dtype: tf.DType) -> Kind | None:
    """How a tf.Example stores values of this type, if it can."""
    if dtype == tf.string:
        return "bytes"
    if dtype.is_floating:
        return "float"
    return "int" if dtype.is_integer or dtype.is_bool else None


def obstacle(spec: Any) -> str | None:
    """Why one feature of a tf.Example cannot fill this input."""
    if natural_kind(spec.dtype) is None:
        return f"its type is {spec.dtype.name}"
    if spec.shape.rank is None:
        return None
    if spec.shape.rank == 0:
        return "it has no batch axis"
    if not isinstance(spec, tf.TensorSpec):
        return None if spec.shape.rank == 2 else f"it is sparse or ragged, of rank {spec.shape.rank}"
    if not spec.shape[2:].is_fully_defined():
        return f"a flat list of values does not say how to fill the shape {spec.shape}"
    return None


@dataclass(frozen=True)
class FeatureReader:
    """Reads one input from the feature of the same name."""

    spec: Any
    kind: Kind
    is_list: bool = False  # decides the shape of an input that declares none

    @property
    def row_shape(self) -> list[int | None]:
        if self.spec.shape.rank is None:
            return [None] if self.is_list else []
        return list(self.spec.shape[1:])

    @property
    def feature(self) -> Any:
        """A fixed-size feature has no default: a request that lacks it fails, and is not scored on a made-up value."""
        dtype, shape = DTYPES[self.kind], self.row_shape
        if isinstance(self.spec, tf.SparseTensorSpec):
            return tf.io.VarLenFeature(dtype)
        if isinstance(self.spec, tf.RaggedTensorSpec):
            return tf.io.RaggedFeature(dtype, row_splits_dtype=self.spec.row_splits_dtype)
        if shape[:1] == [None]:
            return tf.io.RaggedFeature(dtype)
        return tf.io.FixedLenFeature(shape, dtype)

    def convert(self, name: str, parsed: Any) -> Any:
        if not isinstance(self.spec, tf.TensorSpec):
            if isinstance(parsed, tf.SparseTensor) and self.row_shape not in ([], [None]):
                parsed = tf.sparse.reset_shape(parsed, tf.stack([parsed.dense_shape[0], *self.row_shape]))
            return parsed.with_values(_cast(name, parsed.values, self.spec.dtype))
        if isinstance(parsed, tf.RaggedTensor):
            # Padding could change a prediction, and by an amount that depends on the other rows of the request.
            lengths = parsed.row_lengths()
            problem = f'the feature "{name}" must have values, and as many in each example of a request'
            values = checked(parsed.values, (lengths == tf.reduce_max(lengths)) & (lengths > 0), problem)
            parsed = tf.reshape(values, [tf.size(lengths), -1, *self.row_shape[1:]])
        return _cast(name, parsed, self.spec.dtype)


def _cast(name: str, values: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    if values.dtype == dtype:
        return values
    cast = tf.cast(values, dtype)
    if dtype.is_floating:
        return cast
    exact = tf.equal(tf.cast(cast, values.dtype), values)
    return checked(cast, exact, f'the feature "{name}" holds a value that {dtype.name} cannot')


def checked(value: tf.Tensor, condition: tf.Tensor, problem: str) -> tf.Tensor:
    """`value`, or an InvalidArgumentError unless the condition holds everywhere."""
    with tf.control_dependencies([tf.raw_ops.Assert(condition=tf.reduce_all(condition), data=[problem])]):
        return tf.identity(value)
