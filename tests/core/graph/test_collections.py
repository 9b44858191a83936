import pytest
import tensorflow as tf

from graphgate.core.errors import ModelError
from graphgate.core.graph import (
    add_node,
    add_node_map,
    encode_tensor_node,
    get_node_in_graph,
    get_node_map,
    get_node_map_in_graph,
    get_node_wrapped_tensor_info,
)

v1 = tf.compat.v1


@pytest.fixture
def written():
    with tf.Graph().as_default() as graph:
        a, b = tf.constant(1, name="a"), tf.constant(2, name="b")
    meta_graph = v1.MetaGraphDef()
    add_node_map(meta_graph, "pairs", {"größe": {"left": a, "right": b}, ("head", "$"): {"left": b, "right": a}})
    add_node(meta_graph, "single", b)
    return meta_graph, graph, a, b


def test_what_is_written_is_read(written):
    meta_graph, graph, a, b = written
    found = get_node_map_in_graph(meta_graph, "pairs", ["left", "right"], graph)
    assert {key: [id(nodes["left"]), id(nodes["right"])] for key, nodes in found.items()} == {
        "größe": [id(a), id(b)],
        ("head", "$"): [id(b), id(a)],
    }
    assert get_node_map(meta_graph, "pairs", ["right"])["größe"] == {"right": encode_tensor_node(b)}
    assert get_node_wrapped_tensor_info(meta_graph, "single") == encode_tensor_node(b)
    assert get_node_in_graph(meta_graph, "single", graph) is b


def test_collections_added_to_a_graph_survive_its_export():
    with tf.Graph().as_default() as graph:
        add_node_map(graph, "features", {"tags": {"node": v1.sparse_placeholder(tf.string, name="tags")}})
        meta_graph = v1.train.export_meta_graph()
    with tf.Graph().as_default() as loaded:
        v1.train.import_meta_graph(meta_graph)
    assert get_node_map_in_graph(meta_graph, "features", ["node"], loaded)["tags"]["node"].values.graph is loaded


def test_an_absent_map_is_empty_and_stays_absent():
    meta_graph = v1.MetaGraphDef()
    assert get_node_map(meta_graph, "labels", ["node"]) == {}
    with pytest.raises(ModelError, match='no collection "single"'):
        get_node_wrapped_tensor_info(meta_graph, "single")
    assert not meta_graph.collection_def


@pytest.mark.parametrize(
    ("path", "damage", "problem"),
    [
        ("pairs/left", lambda c: c.any_list.value.pop(), 'length is 1, but that of "pairs/key" is 2'),
        ("pairs/left", lambda c: c.node_list.value.append("a"), "kind is node_list"),
        ("pairs/left", lambda c: c.any_list.value[0].Pack(v1.TensorInfo(name="c:0")), 'no tensor "c:0"'),
        ("pairs/key", lambda c: c.bytes_list.value.append(b"plain"), "not an encoded key"),
        ("pairs/key", lambda c: c.bytes_list.value.append(c.bytes_list.value[0]), "a key twice"),
        ("single", lambda c: c.any_list.value.add(), "2 nodes where exactly one"),
        ("single", lambda c: c.any_list.value[0].Clear(), "where a tensorflow.TensorInfo belongs"),
    ],
)
def test_damage_is_blamed_on_its_collection(written, path, damage, problem):
    meta_graph, graph, *_ = written
    damage(meta_graph.collection_def[path])
    with pytest.raises(ModelError, match=f'collection "{path}" is damaged: .*{problem}'):
        get_node_map_in_graph(meta_graph, "pairs", ["left"], graph)
        get_node_in_graph(meta_graph, "single", graph)


def test_a_bad_entry_writes_nothing(written):
    _, _, a, _ = written
    meta_graph = v1.MetaGraphDef()
    with pytest.raises(ValueError, match="same suffixes"):
        add_node_map(meta_graph, "pairs", {"one": {"left": a}, "two": {"right": a}})
    with pytest.raises(TypeError):
        add_node_map(meta_graph, "pairs", {"one": {"left": a}, "two": {"left": 3}})
    assert not meta_graph.collection_def
