"""Each kind of model, from the command line to its metrics."""

import shutil

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from example_files import write_examples
from known_cases import BINARY, at_least, by_slice
from serving_models import save_function, save_graph, v1

from graphgate.components import load_evaluation
from graphgate.core.graph import serialize_computation
from graphgate.pipelines.cli import main

ACCURACY = {"Overall": 0.75, "region=north": 1.0, "region=south": 0.5}
RECORDS = tf.TensorSpec([None], tf.string, "examples")


@pytest.fixture
def accuracy(tmp_path, out):
    """Gates a model on its accuracy, and gives that by slice."""

    def evaluate(model, examples, spec="", label="label", by="region"):
        (tmp_path / "config.pbtxt").write_text(f"model_specs {{ {spec} }} {at_least('BinaryAccuracy', 0.5)}")
        paths = ["--examples", examples, "--model", model, "--output", out, "--config", tmp_path / "config.pbtxt"]
        assert main(["evaluate", *paths, "--label", label, "--slice", by]) == 0
        return pytest.approx(by_slice(load_evaluation(out), "binary_accuracy"))

    return evaluate


def parse(examples, **types):
    return tf.io.parse_example(examples, {name: tf.io.FixedLenFeature([], dtype) for name, dtype in types.items()})


def echo_graph():
    p = v1.placeholder(tf.float32, [None, 1], "probability")
    return {"p": p}, {"score": tf.multiply(p, v1.get_variable("one", initializer=1.0), "score")}


def test_paths_may_hold_spaces_and_glob_characters(tmp_path, binary, accuracy):
    folder = tmp_path / "my runs [2024] *?"
    folder.mkdir()
    shutil.move(save_graph(tmp_path / "model", echo_graph), folder / "7")
    assert accuracy(folder, binary) == ACCURACY


def test_a_graph_without_signatures_is_addressed_by_tensor_name(tmp_path, binary, accuracy):
    model = save_graph(tmp_path / "model", lambda: echo_graph() and None, tags=["mine"], as_text=True)
    spec = 'input_tensors { key: "p" value: "probability:0" } output_tensors { key: "score" value: "score:0" }'
    assert accuracy(model, binary, spec) == ACCURACY


def test_flat_pixels_feed_an_image_model(tmp_path, accuracy):
    images = np.zeros((8, 4, 5, 3), int)
    images[:, 2, 3, 1] = np.array(BINARY["p"]) * 255
    spec = tf.TensorSpec([None, 4, 5, 3], tf.uint8)
    model = save_function(tmp_path / "model", lambda image: {"score": image[:, 2, 3, 1] / 255}, image=spec)
    assert accuracy(model, write_examples(tmp_path / "data.tfrecord", BINARY | {"image": images})) == ACCURACY


def test_encoded_images_feed_a_model_that_decodes_them(tmp_path, accuracy):
    def brightness(png):
        return tf.cast(tf.reduce_max(tf.io.decode_png(png)), tf.float32) / 255

    def function(image):
        return {"score": tf.map_fn(brightness, image, fn_output_signature=tf.float32)}

    pngs = [tf.io.encode_png(np.full((n + 1, 2, 1), p * 255, np.uint8)).numpy() for n, p in enumerate(BINARY["p"])]
    model = save_function(tmp_path / "model", function, image=tf.TensorSpec([None], tf.string))
    assert accuracy(model, write_examples(tmp_path / "data.tfrecord", BINARY | {"image": pngs})) == ACCURACY


@pytest.mark.parametrize("form", ["file", "export"])
def test_a_keras_text_model(tmp_path, accuracy, form):
    import keras

    counts = keras.layers.TextVectorization(output_mode="count", vocabulary=["good"])
    model = keras.Sequential([keras.Input((1,), dtype="string", name="review"), counts, keras.layers.Dense(1)])
    model.layers[-1].set_weights([np.array([[0.0], [0.1]]), np.zeros(1)])
    path = tmp_path / ("text model.keras" if form == "file" else "export")
    model.save(path) if form == "file" else model.export(path, verbose=False)
    reviews = ["Très " + "Good! " * round(p * 10) for p in BINARY["p"]]
    assert accuracy(path, write_examples(tmp_path / "data.tfrecord", BINARY | {"review": reviews})) == ACCURACY


def test_a_keras_file_with_python_code_is_not_loaded(tmp_path, binary, out, capsys):
    import keras

    keras.Sequential([keras.Input((1,), name="p"), keras.layers.Lambda(lambda p: p)]).save(tmp_path / "model.keras")
    paths = ["--examples", binary, "--model", tmp_path / "model.keras", "--output", out]
    assert main(["evaluate", *paths, "--label", "label"]) == 2
    assert "Lambda" in capsys.readouterr().err


def test_a_python_function_is_gated_on_a_table(tmp_path, monkeypatch, accuracy):
    (tmp_path / "tabular_model.py").write_text("def predict(p, region):\n    return p * (region != 'nowhere')\n")
    monkeypatch.syspath_prepend(tmp_path)
    pd.DataFrame(BINARY).to_csv(tmp_path / "data.csv", index=False)
    assert accuracy("tabular_model:predict", tmp_path / "data.csv") == ACCURACY


def test_op_modules_are_imported_before_the_model_loads(tmp_path, monkeypatch, binary, accuracy):
    (tmp_path / "declared_ops.py").write_text(f"open({str(tmp_path / 'imported')!r}, 'w').close()\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert accuracy(save_graph(tmp_path / "model", echo_graph), binary, 'op_modules: "declared_ops"') == ACCURACY
    assert (tmp_path / "imported").exists()


def derive(features):
    return {
        "liked": tf.cast(features["answer"] == "yes", tf.int64),
        "initial": tf.strings.substr(features["region"], 0, 1),
    }


@pytest.mark.parametrize("way", ["signature", "transformed_features", "attribute", "computation"])
def test_derived_features_serve_as_labels_and_slices(tmp_path, accuracy, way):
    columns = BINARY | {"answer": ["yes" if label else "no" for label in BINARY["label"]]}
    specs = {name: tf.TensorSpec([None], tf.string) for name in ("answer", "region")}
    module = tf.Module()
    module.serve = tf.function(lambda e: {"score": parse(e, p=tf.float32)["p"]}, [RECORDS], autograph=False)
    module.parse = tf.function(
        lambda e: derive(parse(e, answer=tf.string, region=tf.string)), [RECORDS], autograph=False
    )
    module.attribute = tf.function(derive, [specs], autograph=False)
    signatures = {"serving_default": module.serve, way if way == "transformed_features" else "signature": module.parse}
    tf.saved_model.save(module, str(tmp_path / "model"), signatures)
    (tmp_path / "derive").write_bytes(serialize_computation(derive, specs).to_bytes())
    spec = {"transformed_features": "", "computation": f'computations: "{tmp_path / "derive"}"'}
    found = accuracy(
        tmp_path / "model",
        write_examples(tmp_path / "data.tfrecord", columns),
        spec.get(way, f'preprocessing_function_names: "{way}"'),
        label="liked",
        by="initial",
    )
    assert found == {"Overall": 0.75, "initial=n": 1.0, "initial=s": 0.5}
