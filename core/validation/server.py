"""A graph loaded in a sandbox: behind the C API it is as it was written, as a server would hold it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import tensorflow as tf
from tensorflow.python.framework.errors_impl import exception_type_from_error_code

from ..arrays import Array
from ..errors import ModelError
from ..graph.checks.findings import Code, Finding
from ..graph.failure import translate
from ..graph.local_folders import local_folder
from ..graph.meta_graph import read_saved_model, select_meta_graph
from ..graph.nodes import tensor_name
from .child.messages import Fetched, TensorFlowError
from .sandbox import Limits, ModelStoppedError, Sandbox


@dataclass(frozen=True)
class Graph:
    """One meta graph of a SavedModel."""

    folder: str
    tags: tuple[str, ...]
    place: str

    def read(self) -> Any:
        return select_meta_graph(read_saved_model(self.folder), self.tags)


class _Op(NamedTuple):
    type: str


class _Tensor(NamedTuple):
    op: _Op
    dtype: Any
    shape: Any


class Server:
    """Has `graph_def`, `tensor` and `run` as a GraphSession has, so that the same signature classes can call it."""

    def __init__(self, graph: Graph, limits: Limits, sandbox: Sandbox) -> None:
        """Takes over the sandbox. Raises ModelStoppedError if the graph does not load."""
        self.sandbox = sandbox
        self.limits = limits
        self.place = f"loading {graph.place}"  # what it is being asked; a crash or a hang is reported there
        self.seconds = 0.0  # spent in TensorFlow, over all calls
        try:
            self.meta_graph = graph.read()
            self.graph_def = self.meta_graph.graph_def
            self.load_seconds: float = self._ask("load", local_folder(graph.folder), graph.tags)
        except BaseException as error:
            self.sandbox.close()
            if isinstance(error, TensorFlowError):
                raise ModelStoppedError(Finding.of(Code.LOAD_FAILED, self.place, error.message)) from None
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.sandbox.close()

    def tensor(self, name: str) -> _Tensor:
        found = self._ask("describe", tensor_name(name))
        if found is None:
            raise ModelError(f'the graph has no tensor "{name}"')
        return _Tensor(_Op(found.op), tf.as_dtype(found.dtype), tf.TensorShape(found.shape))

    def run(self, fetches: Sequence[str], feeds: Mapping[str, Any], targets: Sequence[str] = ()) -> dict[str, Array]:
        fetches = list(dict.fromkeys(fetches))
        serialized = {name: _serialize(value) for name, value in feeds.items()}
        try:
            fetched, seconds = self._ask("run", serialized, fetches, list(targets))
        except TensorFlowError as refusal:
            error = exception_type_from_error_code(refusal.status)(None, None, refusal.message)
            raise translate(error) from error
        self.seconds += seconds
        return dict(zip(fetches, map(_to_array, fetched), strict=True))

    def _ask(self, method: str, *arguments: Any) -> Any:
        return self.sandbox.ask(self.limits, self.place, method, *arguments)


def _serialize(value: Any) -> bytes:
    if tf.is_tensor(value) and value.dtype == tf.string:
        return bytes(tf.io.serialize_tensor(value).numpy())  # the strings never become Python objects
    array = np.asarray(value, object if isinstance(value, bytes) else None)
    return bytes(tf.make_tensor_proto(array, tf.as_dtype(array.dtype)).SerializeToString())


def _to_array(fetched: Fetched) -> Array:
    dtype = tf.as_dtype(fetched.dtype).base_dtype
    if dtype == tf.string:
        return np.asarray(tf.io.parse_tensor(fetched.content, dtype).numpy(), object)
    return np.frombuffer(fetched.content, dtype.as_numpy_dtype).reshape(fetched.shape)
