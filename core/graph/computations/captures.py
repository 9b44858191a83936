"""Puts what a traced function captured (constants, variables, lookup tables) into its graph, by value."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.framework.graph_pb2 import GraphDef
from tensorflow.core.framework.node_def_pb2 import NodeDef

from ..dataflow import data_inputs, node_name
from ..editing import free_name, nodes_by_name, pruned
from ..functions import named_functions
from ..op_kinds import TABLE_INITIALIZER_OPS


def evaluate(graph: Any, target: str) -> Any:
    """Runs, now, a tensor or operation of a function that is being traced. It may not depend on the parameter."""
    whole = graph.as_graph_def()
    for node in whole.node:
        node.input[:] = data_inputs(node)
    part = pruned(whole, [target])
    captured = {inner.op.name: outer for outer, inner in graph.captures}
    fed = [node.name for node in part.node if node.op == "Placeholder"]
    if not captured.keys() >= set(fed):
        raise ValueError(
            f'"{node_name(target)}" initialises a variable or table from the parameter, '
            "but a computation is initialised once, before any call; compute with plain tensors instead"
        )

    def run() -> Any:
        input_map = {name: tf.identity(captured[name]) for name in fed}
        (element,) = tf.graph_util.import_graph_def(part, input_map, [target])
        with tf.control_dependencies([element]):
            return tf.identity(element if tf.is_tensor(element) else 0)

    with tf.init_scope():
        return tf.function(run, autograph=False)()


def embed_captures(function: Any, kept: Sequence[str]) -> tuple[GraphDef, str]:
    """The part of a concrete function's graph that `kept` needs, made whole, and its initialise op ("" for none)."""
    graph_def = function.graph.as_graph_def()
    captured = {inner.op.name: outer for outer, inner in function.graph.captures}
    for node in graph_def.node:
        # A table made inside the function is filled here once, and from then on is like any other captured table.
        if node.op in TABLE_INITIALIZER_OPS and node.input[0] in captured:
            evaluate(function.graph, node.name)
            waits_for = [reference for reference in node.input if reference.startswith("^")]
            node.CopyFrom(NodeDef(name=node.name, op="NoOp", input=waits_for))
    graph_def = pruned(graph_def, kept)

    variables = {id(variable.handle): variable for variable in function.variables}
    needed = {node.name: captured[node.name] for node in graph_def.node if node.name in captured}
    values = {
        name: _read(graph_def, name, tensor, variables.get(id(tensor))) for name, tensor in sorted(needed.items())
    }
    initialize = free_name("initialize", {name.partition("/")[0] for name in nodes_by_name(graph_def)})
    with tf.Graph().as_default() as embedded:
        steps = [_embed(name, value, f"{initialize}/{name}/") for name, value in values.items()]
        if steps := [step for step in steps if step is not None]:
            tf.group(steps, name=initialize)
    body = [node for node in graph_def.node if node.name not in needed]
    whole = GraphDef(node=[*embedded.as_graph_def().node, *body], library=graph_def.library)
    whole.versions.CopyFrom(graph_def.versions)
    return whole, initialize if steps else ""


def _read(graph_def: GraphDef, name: str, tensor: tf.Tensor, variable: Any) -> tuple[str, list[Any]]:
    """What kind of thing a capture is, and its content."""
    if variable is not None:
        return "variable", [tf.make_tensor_proto(variable.numpy(), variable.dtype)]
    if tensor.dtype not in (tf.resource, tf.variant):
        return "constant", [tf.make_tensor_proto(tensor.numpy(), tensor.dtype)]
    uses = list(_uses(graph_def, graph_def.node, name))
    lookups = [use for use in uses if use.op == "LookupTableFindV2"]
    if not lookups or any(use.op not in ("LookupTableFindV2", "LookupTableSizeV2") for use in uses):
        raise TypeError(
            f"the function captures a {tensor.dtype.name} tensor that {sorted({use.op for use in uses})} use, which "
            "cannot be serialized: only constants, variables and tables that it merely looks keys up in can"
        )
    key_type, value_type = lookups[0].attr["Tin"].type, lookups[0].attr["Tout"].type
    keys, values = tf.raw_ops.LookupTableExportV2(table_handle=tensor, Tkeys=key_type, Tvalues=value_type)
    if values.shape.rank != 1:
        raise TypeError("the function captures a table of vectors; look up row numbers, and gather the vectors")
    order = np.argsort(keys.numpy())  # a table lists its entries in any order
    return "table", [tf.make_tensor_proto(part.numpy()[order], part.dtype) for part in (keys, values)]


def _uses(graph_def: GraphDef, nodes: Sequence[NodeDef], name: str) -> Iterable[NodeDef]:
    """The nodes that take the tensor `name`, followed through identities and into the functions it is passed to."""
    for node in nodes:
        inputs = list(map(node_name, data_inputs(node)))
        if name not in inputs:
            continue
        called = set(named_functions(node))
        functions = [function for function in graph_def.library.function if function.signature.name in called]
        if node.op == "Identity":
            yield from _uses(graph_def, nodes, node.name)
        elif not functions:
            yield node
        for function in functions:
            # Captures come last, both among a call's inputs and among its function's arguments.
            from_end, arguments = len(inputs) - inputs.index(name), function.signature.input_arg
            if from_end <= len(arguments):
                yield from _uses(graph_def, function.node_def, arguments[-from_end].name)


def _embed(name: str, value: tuple[str, list[Any]], scope: str) -> tf.Operation | None:
    """Adds the node `name` to the default graph, and returns the operation that initialises it."""
    kind, parts = value
    arrays = [tf.make_ndarray(part) for part in parts]
    if kind == "constant":
        tf.constant(arrays[0], parts[0].dtype, name=name)
        return None
    with tf.name_scope(scope):
        constants = [tf.constant(array, part.dtype) for array, part in zip(arrays, parts, strict=True)]
    if kind == "variable":
        (initial,) = constants
        handle = tf.raw_ops.VarHandleOp(dtype=initial.dtype, shape=initial.shape, shared_name=name, name=name)
        return tf.raw_ops.AssignVariableOp(resource=handle, value=initial, name=f"{scope}assign")
    keys, values = constants
    # Without this flag, `tf.saved_model.load` gives the table a different name in each function that uses it.
    handle = tf.raw_ops.HashTableV2(
        key_dtype=keys.dtype, value_dtype=values.dtype, shared_name=name, use_node_name_sharing=True, name=name
    )
    return tf.raw_ops.LookupTableImportV2(table_handle=handle, keys=keys, values=values, name=f"{scope}import")
