"""Traces a Python function to a Computation message."""

import hashlib
import inspect
from collections import OrderedDict
from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf
from tensorflow.core.framework.graph_pb2 import GraphDef
from tensorflow.python.ops.resource_variable_ops import ResourceVariable

from .. import computation_pb2
from ..editing import clear_devices
from ..functions import all_nodes
from ..modes import eager_execution, with_autograph
from ..op_kinds import PYTHON_OPS
from . import bindings
from .captures import embed_captures, evaluate


def trace(fn: Callable[..., Any], parameter_type: Any, classes: bindings.NamedTuples) -> computation_pb2.Computation:
    message = computation_pb2.Computation()
    if parameter_type is not None:
        message.parameter.CopyFrom(bindings.bind(parameter_type, classes))
    # The graph of a tf.function would hide the tables that it makes in a nested call.
    fn = getattr(fn, "python_function", fn)
    variables: list[tf.Variable] = []  # a traced function holds its variables weakly

    def create_variable(_: Any, initial_value: Any = None, **settings: Any) -> tf.Variable:
        # Made outside the trace, with a value, so that tf.function has no reason to call `fn` a second time.
        if tf.is_symbolic_tensor(initial_value):
            initial_value = evaluate(initial_value.graph, initial_value.name)
        kept = {name: settings.get(name) for name in ("name", "dtype", "shape", "trainable")}
        with tf.init_scope():
            variables.append(ResourceVariable(initial_value, **kept))
        return variables[-1]

    def flat_function(*tensors: tf.Tensor) -> list[tf.Tensor]:
        arguments: list[Any] = []
        keywords: Mapping[str, Any] = {}
        if parameter_type is not None:
            arguments, keywords = _arguments(fn, bindings.assemble(message.parameter, iter(tensors), classes))
        with tf.variable_creator_scope(create_variable):
            result = with_autograph(fn)(*arguments, **keywords)
        message.result.CopyFrom(bindings.bind(_specs(result), classes))
        return bindings.disassemble(message.result, result, "the result")

    specs = [tf.TensorSpec.from_spec(spec, "parameter") for spec in bindings.tensor_specs(message.parameter)]
    with eager_execution():
        function = tf.function(flat_function, autograph=False).get_concrete_function(*specs)
        parameters = [tensor.name for tensor in function.inputs[: len(specs)]]
        results = [tensor.name for tensor in function.outputs]
        graph_def, message.initialize_op = embed_captures(function, parameters + results)
    bindings.name_tensors(message.parameter, parameters)
    bindings.name_tensors(message.result, results)
    _refuse_outside_needs(graph_def)
    clear_devices(graph_def)
    _make_names_unique(graph_def)
    message.graph_def = graph_def.SerializeToString(deterministic=True)
    return message


def _arguments(fn: Callable[..., Any], value: Any) -> tuple[list[Any], Mapping[str, Any]]:
    """A function of one argument gets the value whole. A function of several gets its parts."""
    try:
        inspect.signature(fn).bind(value)
    except TypeError:
        if hasattr(value, "_asdict") or isinstance(value, Mapping):
            return [], value if isinstance(value, Mapping) else value._asdict()
        if isinstance(value, tuple | list):
            return list(value), {}
    return [value], {}


def _specs(value: Any) -> Any:
    """The nest of specs of a function's result. Unlike `tf.nest`, this keeps the order of a dict."""
    if isinstance(value, Mapping):
        return (OrderedDict if isinstance(value, OrderedDict) else dict)((key, _specs(value[key])) for key in value)
    if isinstance(value, tuple | list):
        parts = [_specs(part) for part in value]
        return type(value)(*parts) if hasattr(value, "_fields") else type(value)(parts)
    if not isinstance(value, tf.SparseTensor | tf.RaggedTensor | tf.data.Dataset):
        try:
            value = tf.convert_to_tensor(value)
        except (TypeError, ValueError) as error:
            raise TypeError(f"a computation cannot return {type(value).__name__}; return tensors") from error
    return tf.type_spec_from_value(value)


def _refuse_outside_needs(graph_def: GraphDef) -> None:
    for node in all_nodes(graph_def):
        if node.op in PYTHON_OPS:
            raise ValueError(
                f'"{node.name}" ({node.op}) calls back into Python, so the computation could not run anywhere else; '
                "replace tf.py_function and tf.numpy_function with TensorFlow ops"
            )
        if node.op.startswith("InitializeTableFromTextFile"):
            raise ValueError(
                f'"{node.name}" would read a vocabulary file on every call; make the table outside the nested function'
            )


def _make_names_unique(graph_def: GraphDef) -> None:
    """Marks functions and resources with a digest of the graph.

    A process or session knows both by name alone, and would confuse those of two computations.
    """
    digest = hashlib.sha256(graph_def.SerializeToString(deterministic=True)).hexdigest()[:16]
    renamed = {}
    for function in graph_def.library.function:
        renamed[function.signature.name] = f"{function.signature.name}_{digest}"
        function.signature.name = renamed[function.signature.name]
    graph_def.library.ClearField("gradient")
    for node in all_nodes(graph_def):
        node.op = renamed.get(node.op, node.op)
        for attr in node.attr.values():
            for called in (attr.func, *attr.list.func):
                if called.name in renamed:
                    called.name = renamed[called.name]
    for node in graph_def.node:
        if node.op in ("VarHandleOp", "HashTableV2"):
            node.attr["shared_name"].s = f"computation_{digest}_{node.name}".encode()
