"""Dense, sparse and ragged tensors as TensorInfo messages, and those wrapped as the nodes of a collection.

TensorFlow is imported only by what handles tensors, so that a graph's file can be read without it.
"""

from collections.abc import Mapping
from typing import Any

from google.protobuf import any_pb2
from google.protobuf.message import DecodeError

from ..errors import ModelError
from .installed import message_class


def encode_tensor_node(tensor: Any) -> any_pb2.Any:
    """A message that names a dense, sparse or ragged tensor of a graph."""
    node = any_pb2.Any()
    node.Pack(tensor_info(tensor))
    return node


def decode_tensor_node(graph: Any, node: any_pb2.Any) -> Any:
    """The tensor of `graph` that the node names."""
    return find_tensor(graph, unwrap_node(node))


def unwrap_node(node: any_pb2.Any) -> Any:
    """The TensorInfo inside a node."""
    info = message_class("TensorInfo")()
    try:
        if not node.Unpack(info):
            raise ModelError(f'a node holds "{node.type_url}" where a tensorflow.TensorInfo belongs')
    except DecodeError as error:
        raise ModelError(f"a node does not parse as a TensorInfo: {error}") from error
    if not component_names(info):
        raise ModelError("a node names no tensor")
    return info


def tensor_info(tensor: Any) -> Any:
    """The TensorInfo of a dense, sparse or ragged tensor of a graph."""
    import tensorflow as tf
    from tensorflow.python.saved_model import nested_structure_coder

    if isinstance(tensor, tf.Variable):
        tensor = tf.convert_to_tensor(tensor)
    parts = tf.nest.flatten(tensor, expand_composites=True)
    if not tf.is_tensor(tensor) or not all(map(tf.is_symbolic_tensor, parts)):
        raise TypeError(f"expected a dense, sparse or ragged tensor of a graph, not {type(tensor).__name__}")
    info = tf.compat.v1.TensorInfo(dtype=tensor.dtype.as_datatype_enum, tensor_shape=tensor.shape.as_proto())
    if isinstance(tensor, tf.Tensor):
        info.name = tensor.name
    elif isinstance(tensor, tf.SparseTensor):
        info.coo_sparse.indices_tensor_name = tensor.indices.name
        info.coo_sparse.values_tensor_name = tensor.values.name
        info.coo_sparse.dense_shape_tensor_name = tensor.dense_shape.name
    else:
        spec = nested_structure_coder.encode_structure(tf.type_spec_from_value(tensor))
        info.composite_tensor.type_spec.CopyFrom(spec.type_spec_value)
        info.composite_tensor.components.extend(map(tensor_info, parts))
    return info


def find_tensor(graph: Any, info: Any) -> Any:
    """The tensor of `graph` that a TensorInfo names."""
    import tensorflow as tf

    parts = []
    for name in component_names(info):
        try:
            parts.append(graph.get_tensor_by_name(name))
        except (KeyError, ValueError) as error:
            raise ModelError(f'the graph has no tensor "{name}"') from error
    if info.HasField("name"):
        return parts[0]
    with graph.as_default():
        if info.HasField("coo_sparse"):
            sparse = tf.SparseTensor(*parts)
            if sparse.shape.is_compatible_with(declared := _declared_shape(info)):
                sparse.set_shape(declared)  # its components do not hold the static sizes
            return sparse
        return tf.nest.pack_sequence_as(type_spec(info), parts, expand_composites=True)


def component_names(info: Any) -> list[str]:
    """The dense tensors behind a TensorInfo, in the order of `tf.nest.flatten(..., expand_composites=True)`."""
    if info.HasField("coo_sparse"):
        sparse = info.coo_sparse
        names = [sparse.indices_tensor_name, sparse.values_tensor_name, sparse.dense_shape_tensor_name]
    elif info.HasField("composite_tensor"):
        names = [part.name for part in info.composite_tensor.components]
    else:
        names = [info.name] if info.name else []
    return [tensor_name(name) for name in names]


def tensors_of(*sides: Mapping[str, Any]) -> list[str]:
    """The dense tensors behind the TensorInfos of these mappings, such as a signature's inputs. Each is named once."""
    return list(dict.fromkeys(name for infos in sides for info in infos.values() for name in component_names(info)))


def tensor_name(name: str) -> str:
    """An op's bare name stands for its first output."""
    return name if ":" in name else f"{name}:0"


def type_spec(info: Any) -> Any:
    """The TensorSpec, SparseTensorSpec or RaggedTensorSpec that a TensorInfo declares."""
    import tensorflow as tf
    from tensorflow.python.saved_model import nested_structure_coder

    if info.HasField("composite_tensor"):
        encoded = message_class("StructuredValue")(type_spec_value=info.composite_tensor.type_spec)
        return nested_structure_coder.decode_proto(encoded)
    kind = tf.SparseTensorSpec if info.HasField("coo_sparse") else tf.TensorSpec
    return kind(_declared_shape(info), tf.as_dtype(info.dtype).base_dtype)


def _declared_shape(info: Any) -> Any:
    import tensorflow as tf

    # Early exporters left the shape out, which is not to say that the tensor is a scalar.
    return tf.TensorShape(info.tensor_shape if info.HasField("tensor_shape") else None)
