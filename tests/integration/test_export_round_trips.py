"""Every kind of source is exported, its files are deleted, and a new process that has only TensorFlow calls it."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from export_sources import (
    FEEDS,
    RECORDS,
    SPECS,
    Scorer,
    build_graph,
    expected_scores,
    keras_model,
    region_table,
    v1,
    write_examples,
    write_vocabulary,
)

from graphgate.components.exporter import Exporter
from graphgate.core.export.recording import read_recording
from graphgate.core.graph import SavedModelWriter, serialize_computation

CHILD = """
import json, sys
import tensorflow as tf

def in_session(folder, tags, signature, feeds, output):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        found = tf.compat.v1.saved_model.load(session, tags, folder).signature_def[signature]
        fed = {found.inputs[name].name: value for name, value in feeds.items() if name in found.inputs}
        return session.run(found.outputs[output].name, fed).tolist()

job = json.load(sys.stdin)
records = {"examples": [bytes.fromhex(record) for record in job["records"]]}
answers = {}
for name, (folder, output) in job["exports"].items():
    serving = folder + "/Format-Serving"
    loaded = tf.saved_model.load(serving)
    answers[name] = {
        "tensors": in_session(serving, ["serve"], "serving_default", job["feeds"], output),
        "records": in_session(serving, ["serve"], "serving_examples", records, output),
        "eval graph": in_session(
            folder + "/Format-TFMA", ["eval"], "eval", {"inputs/examples": records["examples"]}, "predictions/" + output
        ),
        "tf.saved_model.load": loaded.signatures["serving_examples"](tf.constant(records["examples"]))[output]
        .numpy()
        .tolist(),
    }
assert "graphgate" not in sys.modules
json.dump(answers, open(sys.argv[1], "w"))
"""

CASES = {}


def case(build):
    """`build(folder, export)` exports one source, and returns what that source answers on the rows."""
    CASES[build.__name__] = build


def answer_of(model):
    return model({name: tf.constant(value) for name, value in FEEDS.items()}, training=False)["score"].numpy()


def keras_cases(package):
    def live(folder, export):
        model = keras_model(pytest.importorskip(package), write_vocabulary(folder))
        export(model)
        return answer_of(model)

    def file(folder, export):
        model = keras_model(pytest.importorskip(package), write_vocabulary(folder))
        model.save(folder / "model.keras")
        export(folder / "model.keras")
        return answer_of(model)

    CASES.update({f"{package}_model": live, f"{package}_file": file})


keras_cases("keras")
keras_cases("tf_keras")


@case
def text_vectorization(folder, export):
    import keras

    vectorize = keras.layers.TextVectorization(output_mode="multi_hot")
    vectorize.adapt(["north", "south", "south"])
    model = keras.Sequential([keras.Input((), dtype="string", name="region"), vectorize, keras.layers.Dense(1)])
    export(model)
    return model(tf.constant(FEEDS["region"])).numpy()


@case
def module(folder, export):
    export(Scorer(write_vocabulary(folder)))
    return expected_scores()


@case
def session(folder, export):
    with tf.Graph().as_default(), v1.Session() as live:
        inputs, outputs = build_graph(live, write_vocabulary(folder), resource=True)
        export(live, inputs=inputs, outputs=outputs)
    return expected_scores()


@case
def meta_file(folder, export):
    with tf.Graph().as_default(), v1.Session() as live:
        build_graph(live, write_vocabulary(folder))
        v1.train.Saver().save(live, str(folder / "model.ckpt"), global_step=7)
    export(folder / "model.ckpt-7.meta", outputs={"score": "score:0"})
    return expected_scores()


@case
def tf1_saved_model(folder, export):
    with tf.Graph().as_default(), v1.Session() as live:
        inputs, outputs = build_graph(live, write_vocabulary(folder), resource=True)
        SavedModelWriter(folder / "model").with_tags("test").with_signature(inputs, outputs).as_text().export(live)
    export(folder / "model")
    return expected_scores()


@case
def tf2_saved_model(folder, export):
    scorer = Scorer(write_vocabulary(folder))
    tf.saved_model.save(scorer, str(folder / "versions/3"), scorer.__call__)
    export(folder / "versions")
    return expected_scores()


def add_region(folder):
    """Preprocessing that does the scorer's lookup for a model that takes only numbers."""
    table = region_table(write_vocabulary(folder))
    return serialize_computation(lambda region: {"ids": table.lookup(region["region"])}, {"region": SPECS["region"]})


def score_of_ids(x, ids):
    return {"score": tf.sigmoid(x @ [[0.5], [2.0]] + tf.cast(ids[:, None], tf.float32))}


@case
def preprocessed_module(folder, export):
    numeric = tf.Module()
    numeric.serve = tf.function(score_of_ids, [SPECS["x"], tf.TensorSpec([None], tf.int64)])
    export(numeric, preprocessing=add_region(folder))
    return expected_scores()


@case
def preprocessed_session(folder, export):
    with tf.Graph().as_default(), v1.Session() as live:
        x, ids = v1.placeholder(tf.float32, [None, 2], "x"), v1.placeholder(tf.int64, [None], "ids")
        outputs = score_of_ids(x, ids)
        vocabulary = write_vocabulary(folder)
        lookup = serialize_computation(
            lambda given: {"ids": region_table(vocabulary).lookup(given["region"])}, {"region": SPECS["region"]}
        )
        export(live, outputs=outputs, preprocessing=lookup)
    return expected_scores()


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    root = tmp_path_factory.mktemp("round_trips")
    examples = write_examples(root / "examples.tfrecord")
    expected, exports = {}, {}
    for name, build in CASES.items():
        folder = root / "sources" / name
        folder.mkdir(parents=True)

        def export(source, name=name, **settings):
            Exporter(source, examples, label="label", **settings).run(root / "exports [1]" / name)

        expected[name] = build(folder, export)
        exports[name] = [str(root / "moved" / name), "output_0" if name == "text_vectorization" else "score"]
    shutil.rmtree(root / "sources")
    (root / "exports [1]").rename(root / "moved")
    job = {
        "exports": exports,
        "feeds": {name: value.tolist() for name, value in FEEDS.items()},
        "records": [record.hex() for record in RECORDS],
    }
    child = subprocess.run(
        [sys.executable, "-c", CHILD, root / "answers.json"], input=json.dumps(job), text=True, capture_output=True
    )
    assert child.returncode == 0, child.stderr[-3000:]
    return exports, expected, json.loads((root / "answers.json").read_text())


@pytest.mark.parametrize("name", CASES)
def test_a_new_process_gets_the_sources_outputs(outcomes, name):
    exports, expected, answers = outcomes
    assert np.ptp(expected[name]) > 1e-3  # or equal outputs would prove little
    for way, answer in answers[name].items():
        np.testing.assert_allclose(answer, expected[name], atol=1e-6, err_msg=way)
    folder, output = exports[name]
    recording = read_recording(folder)
    assert recording.records == tuple(RECORDS)
    np.testing.assert_allclose(recording.outputs[output], expected[name], atol=1e-6)
