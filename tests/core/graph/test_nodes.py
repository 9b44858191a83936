import pytest
import tensorflow as tf
from google.protobuf import any_pb2

from graphgate.core.errors import ModelError
from graphgate.core.graph import decode_tensor_node, encode_tensor_node

v1 = tf.compat.v1

TENSORS = {
    "dense": lambda: v1.placeholder(tf.float32, [None, 3]),
    "second output": lambda: tf.unique([1, 2])[1],
    "sparse": lambda: v1.sparse_placeholder(tf.string, [None, 4]),
    "ragged": lambda: v1.ragged.placeholder(tf.int64, 1),
    "nested ragged": lambda: v1.ragged.placeholder(tf.float32, 2, [3]),
    "uniform ragged": lambda: tf.RaggedTensor.from_uniform_row_length(v1.ragged.placeholder(tf.int64, 1), 2),
    "int32 splits": lambda: tf.RaggedTensor.from_row_splits([1.0], tf.constant([0, 1], tf.int32)),
}


@pytest.mark.parametrize("make", TENSORS.values(), ids=TENSORS)
def test_decoding_gives_the_very_same_tensors(make):
    with tf.Graph().as_default() as graph:
        tensor = make()
    stored = encode_tensor_node(tensor).SerializeToString()
    decoded = decode_tensor_node(graph, any_pb2.Any.FromString(stored))
    assert type(decoded) is type(tensor)
    assert decoded.shape == tensor.shape
    for got, want in zip(*(tf.nest.flatten(each, expand_composites=True) for each in (decoded, tensor)), strict=True):
        assert got is want


def test_a_node_is_a_tensor_info_that_tensorflow_reads():
    with tf.Graph().as_default() as graph:
        tensor = v1.sparse_placeholder(tf.int64)
        node = encode_tensor_node(tensor)
        assert node.type_url == "type.googleapis.com/tensorflow.TensorInfo"
        found = v1.saved_model.get_tensor_from_tensor_info(v1.TensorInfo.FromString(node.value), graph)
    assert found.values is tensor.values


@pytest.mark.parametrize("value", [lambda: tf.constant(1), lambda: 1, lambda: "x:0"])
def test_only_tensors_of_a_graph_are_encoded(value):
    with pytest.raises(TypeError, match="tensor of a graph"):
        encode_tensor_node(value())


@pytest.mark.parametrize(
    ("message", "value", "problem"),
    [
        ("TensorInfo", v1.TensorInfo(name="gone:0").SerializeToString(), 'no tensor "gone:0"'),
        ("TensorInfo", b"", "names no tensor"),
        ("TensorInfo", b"\xff\xff", "does not parse"),
        ("AssetFileDef", b"", "where a tensorflow.TensorInfo belongs"),
    ],
)
def test_a_damaged_node_is_refused(message, value, problem):
    with pytest.raises(ModelError, match=problem):
        decode_tensor_node(tf.Graph(), any_pb2.Any(type_url=f"type.googleapis.com/tensorflow.{message}", value=value))
