"""A model as `load_model` opens it, which is how the Evaluator and Python clients will run it."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import tensorflow as tf
from tensorflow.core.framework.tensor_pb2 import TensorProto

from ...arrays import Array
from ...errors import ModelError
from ...models.loading import load_model
from .messages import UNKNOWN, Description, Fetched, TensorFlowError


class Runtime:
    """Has the methods of the C runtime."""

    def __init__(self, op_libraries: Sequence[str]) -> None:
        for path in op_libraries:
            tf.load_op_library(path)

    def load(self, folder: str, tags: Sequence[str]) -> float:
        start = time.perf_counter()
        with _blaming_the_model():
            self._session = load_model(folder, tags).session
        return time.perf_counter() - start

    def describe(self, name: str) -> Description | None:
        try:
            tensor = self._session.tensor(name)
        except ModelError:
            return None
        shape = None if tensor.shape.rank is None else tuple(tensor.shape)
        return Description(tensor.op.type, tensor.dtype.as_datatype_enum, shape)

    def run(
        self, feeds: Mapping[str, bytes], fetches: Sequence[str], targets: Sequence[str]
    ) -> tuple[list[Fetched], float]:
        arrays = {name: tf.make_ndarray(TensorProto.FromString(proto)) for name, proto in feeds.items()}
        start = time.perf_counter()
        with _blaming_the_model():
            results = self._session.run(fetches, arrays, targets)
        seconds = time.perf_counter() - start
        return [_fetched(results[name]) for name in fetches], seconds


@contextmanager
def _blaming_the_model() -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        raise TensorFlowError(getattr(error.__cause__, "error_code", UNKNOWN), str(error)) from None


def _fetched(array: Array) -> Fetched:
    dtype = tf.as_dtype(array.dtype)
    content = tf.make_tensor_proto(array, dtype).SerializeToString() if dtype == tf.string else array.tobytes()
    return Fetched(dtype.as_datatype_enum, array.shape, content)
