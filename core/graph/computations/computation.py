"""A computation, to call, save and load."""

import itertools
import os
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import tensorflow as tf
from google.protobuf.message import DecodeError
from tensorflow.core.framework.graph_pb2 import GraphDef
from tensorflow.python.eager import context

from ... import storage
from ...errors import InputError
from .. import computation_pb2
from ..dataflow import node_name
from ..editing import nodes_by_name, pruned
from ..functions import all_nodes
from ..op_kinds import PYTHON_OPS
from . import bindings
from .tracing import trace

_instance_numbers = itertools.count()


@dataclass(frozen=True)
class FunctionType:
    """A computation's type, which prints as `(int32 -> int32)`."""

    parameter: str  # empty when it takes nothing
    result: str

    def __str__(self) -> str:
        return f"({self.parameter} -> {self.result})"


class Computation(tf.__internal__.tracking.Trackable):  # type: ignore[misc]
    """A traced function. Call it eagerly, inside a `tf.function` or in a TF1 graph.

    Its tables and variables are initialised before the first call. In a TF1 graph, `tables_initializer()` does that.
    As an attribute of a `tf.Module`, it is saved with the module.
    """

    def __init__(self, proto: computation_pb2.Computation, classes: bindings.NamedTuples | None = None) -> None:
        self.proto = proto
        self._classes = classes or {}
        self._graph_def = self.graph_def
        suffix = f"_{next(_instance_numbers)}".encode()
        for node in self._graph_def.node:
            if node.op in ("VarHandleOp", "HashTableV2"):
                node.attr["shared_name"].s += suffix  # two copies share no state
        # Importing a graph into a tf.function does not tell the eager runtime of the graph's own functions.
        for function in self._graph_def.library.function:
            if not context.context().has_function(function.signature.name):
                context.context().add_function_def(function)
        self._run = tf.function(self._import_body, bindings.tensor_specs(proto.parameter), autograph=False)
        self._initializer = None
        if proto.initialize_op:
            self._initializer = _Initializer(pruned(self._graph_def, [proto.initialize_op]), proto.initialize_op)
            self._track_trackable(self._initializer, "initializer")

    @classmethod
    def from_bytes(cls, data: bytes) -> "Computation":
        try:
            proto = computation_pb2.Computation.FromString(data)
            graph_def = GraphDef.FromString(proto.graph_def)
            if not proto.result.WhichOneof("kind"):
                raise ValueError("it has no result")
            if any(node.op in PYTHON_OPS for node in all_nodes(graph_def)):
                raise ValueError("it calls back into Python")
            if not set(map(node_name, _bound_tensors(proto))) <= nodes_by_name(graph_def).keys():
                raise ValueError("it names a tensor that its graph lacks")
            bindings.specs_of(proto.result, {})
            return cls(proto)
        except (DecodeError, KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"this is not a whole serialized computation ({error}); write one with "
                "serialize_computation(...).to_bytes()"
            ) from error

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Computation":
        path = os.fspath(path)
        if not storage.exists(path) or storage.is_folder(path):
            raise InputError(f"there is no computation file at {path}; write one with Computation.save")
        try:
            return cls.from_bytes(storage.read_bytes(path))
        except InputError as error:
            raise InputError(f"{path}: {error}") from error

    def to_bytes(self) -> bytes:
        return self.proto.SerializeToString(deterministic=True)

    def save(self, path: str | os.PathLike[str]) -> None:
        storage.write_bytes(os.fspath(path), self.to_bytes())

    @property
    def graph_def(self) -> GraphDef:
        """A copy of the graph, for `tf.import_graph_def`. The bindings in `proto` name its tensors."""
        return GraphDef.FromString(self.proto.graph_def)

    @property
    def type(self) -> FunctionType:
        return FunctionType(bindings.describe(self.proto.parameter), bindings.describe(self.proto.result))

    @property
    def parameter_specs(self) -> Any:
        """The parameter's specs: a dict when its parts have names, and None when there is no parameter."""
        return self._specs(self.proto.parameter)

    @property
    def result_specs(self) -> Any:
        """The result's specs: a dict when its parts have names."""
        return self._specs(self.proto.result)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        """The result, as tensors. A parameter with several parts may be given whole, by position or by keyword."""
        if arguments and keywords:
            raise TypeError(f"give the parameter of {self.type} by position or by keyword, not both")
        if self.proto.HasField("parameter") != bool(arguments or keywords):
            raise TypeError(f"{self.type} takes {'no' if arguments or keywords else 'an'} argument")
        tensors = []
        if arguments or keywords:
            value = keywords or (arguments[0] if len(arguments) == 1 else arguments)
            tensors = bindings.disassemble(self.proto.parameter, value, "the argument")
        if self._initializer is not None:
            self._initializer.ensure()
        return bindings.assemble(self.proto.result, iter(self._run(*tensors)), self._classes)

    def __reduce__(self) -> tuple[Any, ...]:
        return Computation.from_bytes, (self.to_bytes(),)

    def __repr__(self) -> str:
        return f"Computation{self.type}"

    def _specs(self, binding: computation_pb2.Binding) -> Any:
        specs = bindings.specs_of(binding, self._classes)
        return specs._asdict() if hasattr(specs, "_asdict") else specs

    def _import_body(self, *tensors: tf.Tensor) -> list[tf.Tensor]:
        parameters, results = bindings.tensor_names(self.proto.parameter), bindings.tensor_names(self.proto.result)
        body = pruned(self._graph_def, parameters + results)
        outputs = tf.graph_util.import_graph_def(body, dict(zip(parameters, tensors, strict=True)), results)
        # Shapes that the traced function merely declared are not in the graph.
        specs = bindings.tensor_specs(self.proto.result)
        return [tf.ensure_shape(output, spec.shape) for output, spec in zip(outputs, specs, strict=True)]


def _bound_tensors(proto: computation_pb2.Computation) -> list[str]:
    return bindings.tensor_names(proto.parameter) + bindings.tensor_names(proto.result)


class _Initializer(tf.saved_model.experimental.TrackableResource):  # type: ignore[misc]
    """Runs an initialise op once in each place that calls the computation: this process, a graph, a SavedModel."""

    def __init__(self, graph_def: GraphDef, op_name: str) -> None:
        super().__init__()

        def initialize() -> tf.Tensor:
            with tf.control_dependencies(tf.graph_util.import_graph_def(graph_def, return_elements=[op_name])):
                return tf.identity(0)

        self._initialize_function = tf.function(initialize, [], autograph=False)
        self._lock = threading.Lock()
        self._ran_eagerly = False
        self._graphs: weakref.WeakSet[tf.Graph] = weakref.WeakSet()

    def ensure(self) -> None:
        with self._lock, tf.init_scope():
            if tf.executing_eagerly():
                if not self._ran_eagerly:
                    self._initialize()
                    self._ran_eagerly = True
            elif (graph := tf.compat.v1.get_default_graph()) not in self._graphs:
                graph.add_to_collection(tf.compat.v1.GraphKeys.TABLE_INITIALIZERS, self._initialize().op)
                self._graphs.add(graph)

    def _create_resource(self) -> tf.Tensor:
        # The real resources are found by name. A SavedModel only initialises objects that have a handle.
        return tf.raw_ops.VarHandleOp(dtype=tf.int32, shape=[], shared_name="computation_initializer")

    def _initialize(self) -> tf.Tensor:
        return self._initialize_function()


def serialize_computation(fn: Callable[..., Any], parameter_type: Any = None) -> Computation:
    """Traces `fn` on a parameter of this type: a spec, a nest of specs, a `tf.data.DatasetSpec`, or None for none.

    The constants, variables and lookup tables that `fn` makes or captures are stored by value.
    """
    classes: bindings.NamedTuples = {}
    return Computation(trace(fn, parameter_type, classes), classes)
