"""Adds nodes to a MetaGraphDef, and leaves those that it has as they are."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import tensorflow as tf
from tensorflow.core.protobuf.meta_graph_pb2 import MetaGraphDef, SignatureDef, TensorInfo
from tensorflow.python.framework.meta_graph import strip_graph_default_valued_attrs

from ..errors import InputError, ModelError
from ..graph.dataflow import node_name
from ..graph.editing import ancestors, free_name, nodes_by_name
from ..graph.nodes import component_names, tensor_name, tensors_of
from ..graph.writer import PREDICT_METHOD, add_init_steps

_Keys = tf.compat.v1.GraphKeys


def free_scope(meta_graph: MetaGraphDef, name: str) -> str:
    return free_name(name, {node.name.partition("/")[0] for node in meta_graph.graph_def.node})


@contextmanager
def extending(meta_graph: MetaGraphDef, scope: str) -> Iterator[tf.Graph]:
    """A default graph that starts as a copy. Its new nodes, functions and initialisers go back to the meta graph."""
    graph_def = meta_graph.graph_def
    with tf.Graph().as_default() as graph:
        try:
            tf.graph_util.import_graph_def(graph_def, name="")
        except (ValueError, tf.errors.OpError) as error:
            raise ModelError(f"the model's graph does not import: {error}") from error
        with graph.name_scope(free_scope(meta_graph, scope)):
            yield graph
    extended = graph.as_graph_def()
    nodes, functions = set(nodes_by_name(graph_def)), {each.signature.name for each in graph_def.library.function}
    graph_def.node.extend(node for node in extended.node if node.name not in nodes)
    graph_def.library.function.extend(
        each for each in extended.library.function if each.signature.name not in functions
    )
    steps = graph.get_collection(_Keys.TABLE_INITIALIZERS)
    steps += [variable.initializer for variable in graph.get_collection(_Keys.LOCAL_VARIABLES)]
    add_init_steps(meta_graph, [step.name for step in steps])
    strip_graph_default_valued_attrs(meta_graph)  # an older server rejects attributes that it does not know


def rewire(
    meta_graph: MetaGraphDef,
    signature: SignatureDef,
    inputs: Mapping[str, TensorInfo],
    feeds: Mapping[str, TensorInfo],
    scope: str,
) -> SignatureDef:
    """A signature with these `inputs`, which computes what `signature` does when it is given the tensors `feeds`.

    A tensor has one producer, so the nodes between the old inputs and outputs are copied. Nodes without inputs, which
    are the variables, tables and constants, are shared.
    """
    replaced: dict[str, str] = {}
    for name, info in feeds.items():
        replaced.update(zip(component_names(signature.inputs[name]), component_names(info), strict=True))
    targets = tensors_of(signature.outputs)
    copied = {name: node for name, node in ancestors(meta_graph.graph_def, targets, replaced).items() if node.input}
    scope = free_scope(meta_graph, scope)

    def redirect(reference: str) -> str:
        is_control = reference.startswith("^")
        bare = reference.removeprefix("^")
        if tensor_name(bare) in replaced:
            bare = replaced[tensor_name(bare)]
        elif node_name(bare) in copied:
            bare = f"{scope}/{bare}"
        return f"^{node_name(bare)}" if is_control else bare

    for name in sorted(copied):
        node = meta_graph.graph_def.node.add()
        node.CopyFrom(copied[name])
        node.name = f"{scope}/{name}"
        node.input[:] = [redirect(reference) for reference in node.input]
        node.attr.pop("_class", None)
        if "frame_name" in node.attr:  # a TF1 while loop is known by it
            node.attr["frame_name"].s = f"{scope}/".encode() + node.attr["frame_name"].s

    rewired = SignatureDef(inputs=inputs, outputs=signature.outputs, method_name=PREDICT_METHOD)
    for info in rewired.outputs.values():
        for part in info.composite_tensor.components or [info]:
            if part.HasField("name"):
                part.name = tensor_name(redirect(part.name))
        if info.HasField("coo_sparse"):
            for field, name in info.coo_sparse.ListFields():
                setattr(info.coo_sparse, field.name, tensor_name(redirect(name)))
    return rewired


def placeholder_for(spec: Any) -> Any:
    if isinstance(spec, tf.SparseTensorSpec):
        return tf.compat.v1.sparse_placeholder(spec.dtype, spec.shape.as_list() if spec.shape.rank else None)
    if spec.shape.rank is None and isinstance(spec, tf.RaggedTensorSpec):
        raise InputError("a ragged input needs a known rank")
    return tf.nest.map_structure(
        lambda part: tf.compat.v1.placeholder(part.dtype, part.shape), spec, expand_composites=True
    )
