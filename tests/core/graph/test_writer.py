import contextlib
import shutil

import numpy as np
import pytest
import tensorflow as tf

from graphgate.core.errors import InputError, ModelError
from graphgate.core.graph import SavedModelWriter, read_saved_model
from graphgate.core.graph.functions import all_nodes, missing_functions

v1 = tf.compat.v1


@contextlib.contextmanager
def new_session():
    with tf.Graph().as_default(), v1.Session() as session:
        yield session


def call(path, inputs, signature="serving_default", tags=("serve",)):
    """Calls a signature through TensorFlow's own loader."""
    with new_session() as session:
        definition = v1.saved_model.load(session, tags, str(path)).signature_def[signature]
        fetches = {name: v1.saved_model.get_tensor_from_tensor_info(info) for name, info in definition.outputs.items()}
        return session.run(fetches, {definition.inputs[name].name: value for name, value in inputs.items()})


def add_variable(session, value=5.0, resource=True):
    x = v1.placeholder(tf.float32, [None], name="x")
    y = v1.get_variable("y", initializer=0.0, use_resource=resource)
    session.run(y.assign(value))
    return x, tf.add(x, y, name="z")


@pytest.mark.parametrize("text", [False, True])
@pytest.mark.parametrize("resource", [False, True])
def test_a_graph_without_a_saver_round_trips(tmp_path, resource, text):
    with new_session() as session:
        x, z = add_variable(session, resource=resource)
        writer = SavedModelWriter(tmp_path).with_signature({"input": x}, {"sum": z})
        (writer.as_text() if text else writer).export(session)
        assert not v1.get_collection(v1.GraphKeys.SAVERS)
    assert [path.name for path in tmp_path.glob("saved_model.*")] == ["saved_model.pbtxt" if text else "saved_model.pb"]
    (meta_graph,) = read_saved_model(str(tmp_path)).meta_graphs
    assert meta_graph.signature_def["serving_default"].method_name == "tensorflow/serving/predict"
    assert call(tmp_path, {"input": [1, 2]})["sum"].tolist() == [6, 7]


def test_tags_and_several_signatures(tmp_path):
    with new_session() as session:
        x, z = add_variable(session)
        words = tf.strings.split(tf.strings.as_string(z), ".")
        writer = SavedModelWriter(tmp_path).with_tags("test", "cpu").with_signature({"input": "x"}, {"sum": "z:0"})
        writer.with_signature({"x": x}, {"sparse": words.to_sparse(), "ragged": words}, name="parts").export(session)
    assert call(tmp_path, {"input": [1]}, tags=["cpu", "test"]) == {"sum": 6}
    parts = call(tmp_path, {"x": [1]}, "parts", ["cpu", "test"])
    assert parts["sparse"].values[0] == parts["ragged"].values[0] == b"6"


def test_a_saver_of_some_variables_is_not_used(tmp_path):
    with new_session() as session:
        x, z = add_variable(session)
        v1.add_to_collection(v1.GraphKeys.SAVERS, v1.train.Saver())
        later = v1.Variable(100.0)
        session.run(later.initializer)
        SavedModelWriter(tmp_path).with_signature({"input": x}, {"sum": z + later}).export(session)
    assert call(tmp_path, {"input": [1]}) == {"sum": 106}


@pytest.mark.parametrize("registered", [False, True])
def test_a_finalized_graph_stays_so_and_keeps_its_checkpoints(tmp_path, registered):
    with new_session() as session:
        x, z = add_variable(session)
        saver = v1.train.Saver(max_to_keep=1)
        saver.save(session, str(tmp_path / "training/step"))
        if registered:
            v1.add_to_collection(v1.GraphKeys.SAVERS, saver)
        size = len(session.graph.get_operations())
        session.graph.finalize()
        SavedModelWriter(tmp_path / "model").with_signature({"input": x}, {"sum": z}).export(session)
        assert session.graph.finalized
        assert (len(session.graph.get_operations()) == size) == registered
    assert (tmp_path / "training/step.index").exists()
    assert call(tmp_path / "model", {"input": [1]}) == {"sum": 6}


@pytest.mark.parametrize("resource", [False, True])
def test_a_graph_imported_without_collections_keeps_its_state(tmp_path, resource):
    with new_session() as session:
        x, z = add_variable(session, resource=resource)
        table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [10.0]), 0.0)
        tf.add(z, table.lookup(tf.constant("a")), name="total")
        v1.assign(v1.global_variables()[0], 7.0, name="train")
        graph_def = session.graph.as_graph_def()
    with new_session() as session:
        tf.import_graph_def(graph_def, name="")
        session.run("train")
        SavedModelWriter(tmp_path).with_signature({"input": x.name}, {"sum": "total:0"}).export(session)
    assert call(tmp_path, {"input": [1]}) == {"sum": 18}


def test_mutable_tables_and_local_variables(tmp_path):
    with new_session() as session:
        keys = v1.placeholder(tf.string, [None])
        table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
        session.run(table.insert(tf.constant(["a"]), tf.constant([3], tf.int64)))
        local = v1.Variable(np.int64(10), collections=[v1.GraphKeys.LOCAL_VARIABLES])
        SavedModelWriter(tmp_path).with_signature({"keys": keys}, {"id": table.lookup(keys) + local}).export(session)
    assert call(tmp_path, {"keys": ["a", "b"]})["id"].tolist() == [13, 9]


def test_devices_are_cleared_in_functions_too(tmp_path):
    @tf.function
    def double(x):
        with tf.device("/job:ps/task:3"):
            return x * 2

    with new_session() as session:
        with tf.device("/job:worker/task:1"):
            x = v1.placeholder(tf.float32, [None])
            writer = SavedModelWriter(tmp_path / "cleared").with_signature({"x": x}, {"y": double(x)})
        writer.export(session)
        SavedModelWriter(tmp_path / "kept").with_devices().export(session)
    assert call(tmp_path / "cleared", {"x": [2]}) == {"y": 4}
    for name, devices in ("cleared", set()), ("kept", {"/job:ps/task:3", "/job:worker/task:1"}):
        graph_def = read_saved_model(str(tmp_path / name)).meta_graphs[0].graph_def
        assert {node.device for node in all_nodes(graph_def)} - {""} == devices


@pytest.mark.parametrize("text", [False, True])
def test_the_function_library_survives(tmp_path, text):
    with new_session() as session:
        x, z = add_variable(session)
        squares = tf.data.Dataset.from_tensor_slices(z).map(lambda value: value * value).batch(100)
        writer = SavedModelWriter(tmp_path).with_signature({"x": x}, {"y": squares.get_single_element()})
        (writer.as_text() if text else writer).export(session)
    graph_def = read_saved_model(str(tmp_path)).meta_graphs[0].graph_def
    assert graph_def.library.function and not missing_functions(graph_def)
    assert call(tmp_path, {"x": [1, 2]})["y"].tolist() == [36, 49]


def test_assets_survive_deleting_their_sources_and_moving_the_export(tmp_path):
    files = [tmp_path / "sources" / folder / "words.txt" for folder in ("first", "second", "third")]
    for file, content in zip(files, ["a\nb\n", "b\na\n", "hello"], strict=True):
        file.parent.mkdir(parents=True)
        file.write_text(content)
    with new_session() as session:
        words, greeting = v1.placeholder(tf.string, [None]), tf.constant(str(files[2]))
        outputs = {"greeting": tf.io.read_file(greeting)}
        for file in files[:2]:
            lines = tf.lookup.TextFileInitializer(str(file), tf.string, -2, tf.int64, -1)
            outputs[file.parent.name] = tf.lookup.StaticHashTable(lines, -1).lookup(words)
        writer = SavedModelWriter(tmp_path / "model").with_signature({"words": words, "file": greeting}, outputs)
        writer.with_assets(greeting).export(session)
    shutil.rmtree(tmp_path / "sources")
    moved = (tmp_path / "model").rename(tmp_path / "moved")
    assert sorted(file.read_text() for file in (moved / "assets").iterdir()) == ["a\nb\n", "b\na\n", "hello"]
    outputs = call(moved, {"words": ["a"], "file": str(moved / "assets/words.txt")})
    assert outputs == {"first": 0, "second": 1, "greeting": b"hello"}


def test_mistakes_are_named_and_write_nothing(tmp_path):
    writer = SavedModelWriter(tmp_path / "model")
    with new_session():
        foreign = tf.constant(1.0)
    with new_session() as session:
        x, z = add_variable(session)
        for inputs, outputs, message in [
            ({}, {"sum": z}, 'need the placeholder "x"'),
            ({"x": x}, {"sum": foreign}, 'output "sum" of signature "serving_default" is not in the session'),
            ({"x": "nothing:0"}, {"sum": z}, 'input "x" of signature'),
            ({"x": x}, {}, "non-empty dict"),
        ]:
            with pytest.raises(InputError, match=message):
                writer.with_signature(inputs, outputs).export(session)
        with pytest.raises(InputError, match="already a signature"):
            writer.with_signature({"x": x}, {"z": z}).with_signature({"x": x}, {"z": z})
        with pytest.raises(ModelError, match=r"gone\.txt"):
            writer.with_assets(tf.constant(str(tmp_path / "gone.txt"))).export(session)
        v1.Variable(1.0, name="forgotten")
        with pytest.raises(ModelError, match="forgotten"):
            writer.export(session)
        assert not list(tmp_path.iterdir())
        (tmp_path / "notes.txt").write_text("mine")
        with pytest.raises(InputError, match="not an empty folder"):
            SavedModelWriter(tmp_path).export(session)
