import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf
from export_sources import FEEDS, Scorer, expected_scores, write_vocabulary
from serving_models import doubler, editing, save_function, save_graph, v1
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from graphgate.core.errors import InputError, ModelError
from graphgate.core.models import load_model

INIT = "__saved_model_init_op"


def call(path, tags=None, **inputs):
    return load_model(path, tags).signatures["serving_default"](**inputs)


def save_without_running(folder, build):
    with tf.Graph().as_default():
        signature = v1.saved_model.predict_signature_def(*build())
        meta_graph = v1.train.export_meta_graph()
    meta_graph.signature_def["serving_default"].CopyFrom(signature)
    (folder / "saved_model.pb").write_bytes(SavedModel(meta_graphs=[meta_graph]).SerializeToString())
    return folder


@pytest.fixture
def model(tmp_path):
    return save_graph(tmp_path / "model", doubler)


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize("name", ["model", "my model [v1] *? é"])
def test_a_signature_is_a_function_of_named_arrays(tmp_path, name, as_text):
    folder = shutil.move(save_graph(tmp_path / "written", doubler, as_text=as_text), tmp_path / name)
    outputs = call(folder, x=[1, 2])
    assert list(outputs) == ["y"]
    np.testing.assert_array_equal(outputs["y"], np.array([2, 4], np.float32), strict=True)


def test_an_output_does_not_share_memory_with_a_variable(tmp_path):
    def build():
        return {"x": v1.placeholder(tf.int32)}, {"y": v1.Variable([0, 0], use_resource=False).assign_add([1, 2])}

    signature = load_model(save_graph(tmp_path, build)).signatures["serving_default"]
    results = [signature(x=0)["y"] for _ in range(2)]
    assert [result.tolist() for result in results] == [[1, 2], [2, 4]]


def test_threads_share_a_model(model):
    signature = load_model(model).signatures["serving_default"]
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda x: signature(x=tf.constant([float(x)]))["y"].item(), range(40))
    assert list(results) == list(range(0, 80, 2))


def test_tags_choose_the_graph(tmp_path):
    def write(folder, tag_sets):
        builder = v1.saved_model.Builder(str(folder))
        for number, tags in enumerate(tag_sets):
            with tf.Graph().as_default(), v1.Session() as session:
                info = v1.saved_model.build_tensor_info(tf.constant(number))
                signatures = {"serving_default": v1.saved_model.build_signature_def({}, {"y": info})}
                if number:
                    builder.add_meta_graph(tags, signatures)
                else:
                    builder.add_meta_graph_and_variables(session, tags, signatures)
        return builder.save() and folder

    folder = write(tmp_path / "three", [["train"], ["serve", "gpu"], ["serve"]])
    assert [call(folder, tags)["y"] for tags in (None, "gpu, serve", ["train"])] == [2, 1, 0]
    with pytest.raises(InputError, match=r"no graph tagged \{eval\}.*\{train\} and \{gpu, serve\} and \{serve\}"):
        load_model(folder, "eval")
    assert call(write(tmp_path / "hub", [["train"], []]))["y"] == 1


@pytest.mark.parametrize(
    "declared", [[INIT], ["saved_model_main_op"], ["legacy_init_op"], [INIT, "saved_model_main_op", "legacy_init_op"]]
)
def test_tables_and_assets_are_initialised_exactly_once(tmp_path, declared):
    (tmp_path / "words.txt").write_text("north\nsouth\n")

    def build():
        path = tf.constant(str(tmp_path / "words.txt"))
        v1.add_to_collection(v1.GraphKeys.ASSET_FILEPATHS, path)
        table = tf.lookup.StaticHashTable(tf.lookup.TextFileInitializer(path, tf.string, -2, tf.int64, -1), -1)
        starts = v1.get_variable("starts", initializer=10)
        tf.group(starts.assign_add(1), v1.tables_initializer(), name="start")
        word = v1.placeholder(tf.string, [None])
        return {"word": word}, {"id": table.lookup(word), "starts": tf.identity(starts), "text": tf.io.read_file(path)}

    save_graph(tmp_path / "written", build, assets_collection=lambda: v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS))
    with editing(tmp_path / "written") as meta_graph:
        for place in declared:
            if place == INIT:
                meta_graph.signature_def[INIT].outputs[INIT].name = "start"
            else:
                meta_graph.collection_def[place].node_list.value.append("start")
    (tmp_path / "words.txt").unlink()
    folder = shutil.move(tmp_path / "written", tmp_path / "moved [1]")

    loaded = load_model(folder)
    assert list(loaded.signatures) == ["serving_default"]
    for _ in range(2):
        outputs = loaded.signatures["serving_default"](word=["south", "east"])
        assert (outputs["id"].tolist(), outputs["starts"], outputs["text"]) == ([1, -1], 11, b"north\nsouth\n")
    os.remove(folder / "assets" / "words.txt")
    with pytest.raises(ModelError, match=r'asset "assets/words\.txt" is missing'):
        load_model(folder)


def test_a_tf2_model_finds_its_variables_tables_and_assets(tmp_path):
    tf.saved_model.save(Scorer(write_vocabulary(tmp_path / "source")), str(tmp_path / "model"))
    shutil.rmtree(tmp_path / "source")
    np.testing.assert_allclose(call(tmp_path / "model", **FEEDS)["score"], expected_scores(), rtol=1e-6)


def test_sparse_and_ragged_tensors_go_in_and_out(tmp_path):
    def function(sparse, ragged):
        return {"sparse": tf.sparse.map_values(tf.negative, sparse), "ragged": ragged + 1}

    specs = {"sparse": tf.SparseTensorSpec([None, 3], tf.float32), "ragged": tf.RaggedTensorSpec([None] * 2, tf.int64)}
    folder = save_function(tmp_path, function, **specs)
    outputs = call(folder, sparse=tf.sparse.from_dense([[0.0, 2.0, 0.0]]), ragged=[[1, 2], []])
    assert [part.tolist() for part in outputs["sparse"]] == [[[0, 1]], [-2], [1, 3]]
    assert outputs["ragged"].to_list() == [[2, 3], []]
    assert call(folder, **outputs)["ragged"].to_list() == [[3, 4], []]
    with pytest.raises(InputError, match=r'"sparse" .* takes a SparseTensor, not list'):
        call(folder, sparse=[[1.0, 2.0, 3.0]], ragged=[[1]])


def test_tensors_are_addressed_by_name(tmp_path):
    loaded = load_model(save_graph(tmp_path, lambda: doubler() and None, tags=["mine"]))
    assert not loaded.signatures
    assert loaded.function(["x:0"], ["y:0"])(**{"x:0": [3]})["y:0"] == [6]
    assert loaded.function({"given": "x"}, {"twice": "y"})(given=[4])["twice"] == [8]
    with pytest.raises(InputError, match='no tensor "factr:0"; did you mean "factor:0"'):
        loaded.function(["x"], ["factr:0"])


@pytest.mark.parametrize(
    ("inputs", "problem"),
    [
        ({}, 'needs the input "count"'),
        ({"cuont": [[1, 2]]}, 'no input "cuont"; did you mean "count"'),
        ({"count": [1, 2]}, r"takes the shape \(None, 2\), not \(2,\)"),
        ({"count": [[1.5, 2]]}, "int32, which cannot hold 1.5"),
        ({"count": [[2**40, 2]]}, "int32, which cannot hold 1099511627776"),
        ({"count": [["1", "2"]]}, "takes int32, not text"),
    ],
)
def test_a_wrong_input_is_named(tmp_path, inputs, problem):
    def build():
        count = v1.placeholder(tf.int32, [None, 2])
        return {"count": count}, {"y": -count}

    with pytest.raises(InputError, match=problem):
        call(save_graph(tmp_path, build), **inputs)


def test_an_unknown_signature_is_named(model):
    with pytest.raises(KeyError, match='no signature "serving"; did you mean "serving_default"'):
        load_model(model).signatures["serving"]


def test_saver_names_without_an_index_are_repaired(model):
    assert load_model(model).repairs == ()
    with editing(model) as meta_graph:
        saver = meta_graph.saver_def
        saver.filename_tensor_name = saver.filename_tensor_name.removesuffix(":0")
        meta_graph.ClearField("collection_def")
    loaded = load_model(model)
    assert loaded.repairs == ('added ":0" to the SaverDef\'s filename_tensor_name',)
    assert loaded.signatures["serving_default"](x=[1])["y"] == [2]


@pytest.mark.parametrize("in_function", [False, True])
def test_the_removed_bucketize_op_is_replaced(tmp_path, in_function):
    def buckets(x):
        boundaries = [[0.0, 1.0, 9.0], [-5.0, 0.0]]
        first, second = tf.raw_ops.BoostedTreesBucketize(float_values=[x, -x], bucket_boundaries=boundaries)
        return first * 10, second

    def build():
        x = v1.placeholder(tf.float32, [None])
        first, second = (tf.function(buckets, autograph=False) if in_function else buckets)(x)
        return {"x": x}, {"first": first, "second": second}

    loaded = load_model(save_without_running(tmp_path, build))
    assert "BoostedTreesBucketize" in loaded.repairs[0]
    outputs = loaded.signatures["serving_default"](x=[-1, 0, 0.5, 1, 5, 99])
    assert (outputs["first"].tolist(), outputs["second"].tolist()) == ([0, 0, 10, 10, 20, 20], [1, 1, 1, 1, 0, 0])


def test_an_op_whose_kernel_is_gone_is_named(tmp_path):
    def build():
        handle = tf.raw_ops.BoostedTreesEnsembleResourceHandleOp()
        ready = tf.raw_ops.IsBoostedTreesEnsembleInitialized(tree_ensemble_handle=handle)
        return {"x": v1.placeholder(tf.float32)}, {"y": ready}

    save_without_running(tmp_path, build)
    with pytest.raises(ModelError, match="has no kernel for the op BoostedTreesEnsembleResourceHandleOp"):
        call(tmp_path, x=1)


def test_a_missing_op_is_named_with_the_way_out(model):
    with editing(model) as meta_graph:
        meta_graph.graph_def.node.add(name="split", op="WordpieceTokenizeWithOffsets")
    with pytest.raises(ModelError, match=r'op WordpieceTokenizeWithOffsets, .* `op_modules: "tensorflow_text"`'):
        load_model(model)
    with pytest.raises(InputError, match='module "no_such_ops" cannot be imported'):
        load_model(model, op_modules=["no_such_ops"])


def test_a_missing_function_is_named(tmp_path):
    def build():
        x = v1.placeholder(tf.float32, [None])
        return {"x": x}, {"y": tf.data.Dataset.from_tensors(x).map(tf.negative).get_single_element()}

    assert call(save_graph(tmp_path, build), x=[1])["y"] == [-1]
    with editing(tmp_path) as meta_graph:
        name = meta_graph.graph_def.library.function.pop().signature.name
    with pytest.raises(ModelError, match=f"calls the function {name}, which its library does not define"):
        load_model(tmp_path)


def test_python_code_in_a_graph_is_not_called(tmp_path):
    def build():
        x = v1.placeholder(tf.float32, [None])
        return {"x": x}, {"y": tf.numpy_function(np.negative, [x], tf.float32)}

    with pytest.raises(ModelError, match="calls Python code"):
        call(save_graph(tmp_path, build), x=[1])


@pytest.mark.parametrize(
    ("file", "keep", "problem"),
    [
        ("saved_model.pb", 100, "is cut short or is not a SavedModel"),
        ("saved_model.pb", 0, "holds no graph"),
        ("variables/variables.data-00000-of-00001", 1, "variables cannot be restored"),
        ("variables/variables.index", None, r'variables\.index" is missing'),
    ],
)
def test_a_damaged_file_is_the_models_fault(model, file, keep, problem):
    os.remove(f"{model}/{file}") if keep is None else os.truncate(f"{model}/{file}", keep)
    with pytest.raises(ModelError, match=problem):
        load_model(model)
