import dataclasses
import pickle
import sys

import apache_beam as beam
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from apache_beam.testing.util import assert_that, equal_to
from export_sources import (
    FEEDS,
    RECORDS,
    ROWS,
    SPECS,
    Scorer,
    build_graph,
    example,
    expected_scores,
    v1,
    write_examples,
    write_vocabulary,
)

from graphgate.components.exporter import Exporter, ExportModel
from graphgate.components.exporter.job import _open_sources
from graphgate.core.artifacts import Artifact
from graphgate.core.errors import InputError, ModelError
from graphgate.core.export.recording import read_recording
from graphgate.core.export.traced_sources import TracedSource
from graphgate.core.graph import SavedModelWriter, serialize_computation
from graphgate.core.models import load_model, model_hash
from graphgate.pipelines.cli import main

NUMBERS = tf.TensorSpec([None], tf.float32)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """The scorer as a TF2 SavedModel, with a second signature."""
    folder = tmp_path_factory.mktemp("source")
    scorer = Scorer(write_vocabulary(folder))
    ids = tf.function(lambda region: {"id": scorer.table.lookup(region)}).get_concrete_function(SPECS["region"])
    tf.saved_model.save(scorer, str(folder / "model"), {"serving_default": scorer.__call__, "ids": ids})
    (folder / "model/assets.extra").mkdir()
    (folder / "model/assets.extra/licence.txt").write_text("mine")
    return folder / "model"


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    return write_examples(tmp_path_factory.mktemp("data") / "examples.tfrecord")


@pytest.fixture(scope="module")
def exported(saved, examples, tmp_path_factory):
    flags = ["--runner=FnApiRunner", "--direct_runner_bundle_repeat=1"]  # as a retry would, it runs each step twice
    return Exporter(saved, examples, "label").run(tmp_path_factory.mktemp("export"), flags)


def module_of(fn, **specs):
    module = tf.Module()
    module.serve = tf.function(lambda inputs: fn(**inputs), [specs])
    return module


def from_records(artifact, *rows):
    return load_model(artifact).signatures["serving_examples"](examples=[example(row) for row in rows])


def warmup_requests(artifact):
    logs = pytest.importorskip("tensorflow_serving.apis.prediction_log_pb2")
    file = f"{artifact}/Format-Serving/assets.extra/tf_serving_warmup_requests"
    requests = [logs.PredictionLog.FromString(log.numpy()).predict_log.request for log in tf.data.TFRecordDataset(file)]
    return {
        request.model_spec.signature_name: {name: tf.make_ndarray(value) for name, value in request.inputs.items()}
        for request in requests
    }


def test_the_artifact(exported, saved):
    artifact = Artifact.open(exported, "Model")
    artifact.verify()
    assert artifact.inputs["source"] == model_hash(saved)
    assert artifact.properties["signatures"] == ["ids", "serving_default", "serving_examples"]
    assert (artifact.properties["recorded_rows"], artifact.properties["notes"]) == (12, [])
    assert "Format-Serving/assets.extra/licence.txt" in artifact.files
    assert load_model(exported).signatures["ids"](region=["south"])["id"].tolist() == [1]


def test_warmup_requests_run_and_hold_only_what_the_model_reads(exported):
    requests, model = warmup_requests(exported), load_model(exported)
    assert requests.keys() == {"serving_default", "serving_examples"}
    for name, inputs in requests.items():
        np.testing.assert_allclose(model.signatures[name](**inputs)["score"], expected_scores()[:4], atol=1e-6)
    for record in requests["serving_examples"]["examples"]:
        assert set(tf.train.Example.FromString(record).features.feature) == {"x", "region"}


def test_a_warmup_request_that_would_fail_is_left_out(tmp_path):
    artifact = Exporter(module_of(lambda text: tf.strings.to_number(text), text=SPECS["region"])).run(tmp_path)
    assert not [name for name in artifact.files if "warmup" in name]
    assert 'no warm-up request for "serving_default"' in artifact.properties["notes"][0]


def test_with_no_examples_and_no_tfx_bsl(saved, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        for name in [*(name for name in sys.modules if name.startswith(("tfx_bsl", "tensorflow_serving"))), "tfx_bsl"]:
            patch.setitem(sys.modules, name, None)
        patch.setitem(sys.modules, "tensorflow_serving", None)
        bare = Exporter(saved, label="label").run(tmp_path / "bare")
        from_table = Exporter(saved, pd.DataFrame(ROWS), "label").run(tmp_path / "table")
    assert read_recording(bare) is None
    assert "one integer a row" in bare.properties["notes"][0]
    assert warmup_requests(bare)["serving_default"]["x"].tolist() == [[0, 0]]
    recording = read_recording(from_table)
    assert (recording.signature, recording.records) == ("serving_default", ())
    assert recording.inputs["x"].tolist() == FEEDS["x"].tolist()
    np.testing.assert_allclose(recording.outputs["score"], expected_scores(), atol=1e-6)


def test_the_recording_is_the_sources_even_if_the_export_is_wrong(examples, tmp_path, monkeypatch):
    scorer, write = Scorer(write_vocabulary(tmp_path)), TracedSource.write

    def write_wrongly(self, front, folder):
        scorer.weights.assign_add([[1.0], [0.0]])
        write(self, front, folder)
        scorer.weights.assign_sub([[1.0], [0.0]])

    monkeypatch.setattr(TracedSource, "write", write_wrongly)
    artifact = Exporter(scorer, examples).run(tmp_path / "export")
    recording = read_recording(artifact)
    np.testing.assert_allclose(recording.outputs["score"], expected_scores(), atol=1e-6)
    served = load_model(artifact).signatures[recording.signature](**recording.inputs)
    assert np.abs(served["score"] - recording.outputs["score"]).max() > 0.05


def test_the_sample_is_spread_over_files_and_skips_faulty_rows(tmp_path):
    for shard in range(3):
        write_examples(tmp_path / f"part-{shard}.tfrecord", [{"n": 100.0 * shard + n} for n in range(50)])
    write_examples(tmp_path / "part-3.tfrecord", [{"other": 1}])
    source = module_of(lambda n: n, n=NUMBERS)
    artifact = Exporter(source, tmp_path / "part-*", sample_rows=6).run(tmp_path / "export")
    assert (read_recording(artifact).inputs["n"] // 100).tolist() == [0, 0, 1, 1, 2, 2]
    assert 'part-3.tfrecord, row 1: the feature "n" is missing' in artifact.properties["notes"][0]


def test_features_are_cast_only_without_loss_and_never_made_up(tmp_path):
    source = module_of(lambda n, byte: n + tf.cast(byte, tf.float32), n=NUMBERS, byte=tf.TensorSpec([None], tf.uint8))
    artifact = Exporter(source, [example({"n": 1, "byte": 2})]).run(tmp_path)
    assert from_records(artifact, {"n": 3, "byte": 255}) == {"output_0": 258}
    with pytest.raises(ModelError, match="uint8 cannot"):
        from_records(artifact, {"n": 3, "byte": 256})
    with pytest.raises(ModelError, match='"n" is missing'):
        from_records(artifact, {"byte": 1})


def test_rows_of_unequal_length_are_never_padded(tmp_path):
    source = module_of(lambda n: tf.reduce_mean(n, axis=1), n=tf.TensorSpec([None, None], tf.float32))
    rows = [{"n": [1.0, 3.0]}, {"n": [5.0]}, {"n": [4.0, 6.0]}]
    artifact = Exporter(source, list(map(example, rows))).run(tmp_path)
    assert read_recording(artifact).outputs["output_0"].tolist() == [2, 5]
    assert from_records(artifact, rows[0], rows[2])["output_0"].tolist() == [2, 5]
    with pytest.raises(ModelError, match="as many in each example"):
        from_records(artifact, *rows)


def test_ragged_and_sparse_inputs(tmp_path):
    source = module_of(
        lambda r, s: tf.reduce_sum(r, axis=1) + tf.sparse.reduce_sum(s, axis=1),
        r=tf.RaggedTensorSpec([None, None], tf.float32),
        s=tf.SparseTensorSpec([None, None], tf.float32),
    )
    rows = [{"r": [1.0, 2.0], "s": [10.0]}, {"s": [1.0, 1.0]}]
    first = Exporter(source, list(map(example, rows))).run(tmp_path / "first")
    for artifact in first, Exporter(first, list(map(example, rows))).run(tmp_path / "again"):
        assert load_model(artifact).signatures["serving_default"].input_specs.keys() == {"r", "s"}
        assert from_records(artifact, *rows)["output_0"].tolist() == [13, 2]
        assert read_recording(artifact).outputs["output_0"].tolist() == [13, 2]


def test_a_fixed_batch_size(tmp_path):
    source = module_of(lambda n: 2 * n, n=tf.TensorSpec([3], tf.float32))
    artifact = Exporter(source, [example({"n": 1.0}), example({"n": 2.0})]).run(tmp_path)
    assert read_recording(artifact).outputs["output_0"].tolist() == [2, 4, 2]
    assert artifact.properties["notes"] == []


@pytest.mark.parametrize("feature", ["Trip Miles", "image/width", "größe", "1st", "class"])
def test_inputs_take_any_features_name(tmp_path, feature):
    exporter = Exporter(module_of(lambda n: 2 * n, n=NUMBERS), input_features={"n": feature})
    first = exporter.run(tmp_path / "first")
    for artifact in first, Exporter(first).run(tmp_path / "again"):
        assert load_model(artifact).signatures["serving_default"](**{feature: [2]}) == {"output_0": 4}
        assert from_records(artifact, {feature: 3.0}) == {"output_0": 6}


def test_a_model_that_examples_cannot_feed_is_exported_for_tensors_only(examples, tmp_path):
    exporter = Exporter(module_of(lambda n: n + 1, n=tf.TensorSpec([None, None, None], tf.float32)))
    artifact = exporter.run(tmp_path)
    assert (artifact.properties["signatures"], artifact.properties["eval_graph"]) == (["serving_default"], False)
    assert 'no feature can fill the input "n"' in artifact.properties["notes"][0]
    with pytest.raises(InputError, match="examples cannot feed this model"):
        dataclasses.replace(exporter, examples=examples).run(tmp_path)
    Artifact.open(tmp_path).verify()  # a mistake found by planning leaves the earlier export alone


def test_a_model_with_its_own_parser(examples, tmp_path):
    def serve(records):
        return tf.io.parse_example(records, {"x": tf.io.FixedLenFeature([2], tf.float32)})["x"][:, 0]

    live = Exporter(module_of(serve, records=SPECS["region"]), examples, "label").run(tmp_path / "live")
    for artifact in live, Exporter(live, examples, "label").run(tmp_path / "again"):
        assert from_records(artifact, ROWS[4]) == {"output_0": 0.5}
        assert read_recording(artifact).outputs["output_0"].tolist() == FEEDS["x"][:, 0].tolist()
    with pytest.raises(InputError, match=r"fails on a sample.*x. is missing"):
        Exporter(live, [example({"y": 1})]).run(tmp_path / "wrong data")


def test_a_tf1_graph_with_a_loop_a_dataset_a_switch_and_other_signatures(tmp_path):
    with tf.Graph().as_default(), v1.Session() as session:
        n, scale = v1.placeholder(tf.float32, [None]), v1.placeholder_with_default(1.0, [])
        factor = v1.Variable(2.0, use_resource=False)
        session.run(factor.initializer)
        v1.disable_control_flow_v2()
        try:
            _, grown = tf.while_loop(lambda i, _: i < 3, lambda i, value: (i + 1, value * factor), (0, n))
        finally:
            v1.enable_control_flow_v2()
        mapped = tf.data.Dataset.from_tensors(grown * scale).map(lambda value: value + 1).get_single_element()
        writer = SavedModelWriter(tmp_path / "model").with_signature({"n": n}, {"same": n})
        writer.with_signature({"n": n, "scale": scale}, {"grown": mapped}, name="grow").export(session)
    artifact = Exporter(tmp_path / "model", signature="grow").run(tmp_path / "export")
    signatures = load_model(artifact).signatures
    assert from_records(artifact, {"n": 1.0}) == signatures["serving_default"](n=[1]) == {"grown": 9}
    assert signatures["grow"](n=[1], scale=2) == {"grown": 17}
    assert signatures["source_serving_default"](n=[1]) == {"same": 1}


def test_keras_models_without_named_inputs(tmp_path):
    import keras

    class Subclassed(keras.Model):
        def __init__(self):
            super().__init__()
            self.dense = keras.layers.Dense(1)

        def call(self, inputs):
            return self.dense(inputs)

    vectorize = keras.layers.TextVectorization(vocabulary=["north", "south"], output_mode="multi_hot")
    text, given = keras.Sequential([vectorize, keras.layers.Dense(1)]), keras.Input((2,))
    heads = keras.Model(given, [keras.layers.Dense(1, name=name)(given) for name in ("buy", "click")])
    for model, feature, outputs in (Subclassed(), "x", 1), (text, "region", 1), (heads, "x", ["buy", "click"]):
        expected = tf.nest.flatten(model(tf.constant(FEEDS[feature])))
        artifact = Exporter(model).run(tmp_path)
        signature = load_model(artifact).signatures["serving_default"]
        (name,) = signature.input_specs
        assert list(signature.output_names) == (["output_0"] if outputs == 1 else outputs)
        np.testing.assert_allclose(list(signature(**{name: FEEDS[feature]}).values()), expected, atol=1e-6)


def test_a_keras_file_that_needs_the_users_code_says_how_to_give_it(tmp_path):
    import keras

    class Doubled(keras.layers.Layer):
        def call(self, inputs):
            return 2 * inputs

    for layer, message in (
        (keras.layers.Lambda(lambda x: 2 * x), "holds Python code"),
        (Doubled(), '"Doubled".*--op-mod'),
    ):
        keras.Sequential([keras.Input((1,)), layer]).save(tmp_path / "model.keras")
        with pytest.raises(InputError, match=message):
            Exporter(tmp_path / "model.keras").run(tmp_path / "export")


def test_a_keras_mask_survives(tmp_path):
    import keras

    layers = [keras.layers.Embedding(5, 2, mask_zero=True), keras.layers.GlobalAveragePooling1D()]
    model = keras.Sequential([keras.Input((None,), dtype="int32", name="ids"), *layers])
    served = load_model(Exporter(model).run(tmp_path)).signatures["serving_default"](ids=[[3, 0, 0]])
    np.testing.assert_allclose(served["output_0"], model.get_weights()[0][[3]], atol=1e-7)


def test_a_worker_opens_the_source_again_but_a_live_one_cannot_travel(saved, tmp_path):
    jobs = [Exporter(source).plan(tmp_path) for source in (saved, module_of(lambda n: n, n=NUMBERS))]
    by_path, live = pickle.loads(pickle.dumps(jobs))
    _open_sources.clear()
    assert by_path.export(None).request.columns == ("region", "x")
    with pytest.raises(InputError, match="cannot be sent to another process"):
        live.export(None)


def test_a_live_source_is_exported_whatever_the_runner(examples, tmp_path):
    flags = ["--direct_running_mode=multi_processing", "--direct_num_workers=2"]
    artifact = Exporter(Scorer(write_vocabulary(tmp_path)), examples).run(tmp_path / "export", flags)
    assert artifact.properties["recorded_rows"] == 12


def test_the_transform_samples_the_same_rows_in_any_order(saved, tmp_path):
    with beam.Pipeline("FnApiRunner") as pipeline:
        for name, records in ("forward", RECORDS), ("backward", RECORDS[::-1]):
            export = ExportModel(Exporter(saved, label="label", sample_rows=5), tmp_path / name)
            artifacts = pipeline | f"read {name}" >> beam.Create(records) | name >> export
            assert_that(artifacts | f"path {name}" >> beam.Map(str), equal_to([str(tmp_path / name)]), f"is {name}")
    forward, backward = read_recording(tmp_path / "forward"), read_recording(tmp_path / "backward")
    assert len(forward.records) == 5 and forward.records == backward.records
    rows = [RECORDS.index(record) for record in forward.records]
    np.testing.assert_allclose(forward.outputs["score"], expected_scores()[rows], atol=1e-6)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"label": "labl"}, r'label "labl" is not in .*did you mean "label"'),
        ({"label": {"scor": "label"}}, 'did you mean "score"'),
        ({"label": "label", "label_type": "bytes"}, "holds integers"),
        ({"label_type": "int"}, "goes with a label"),
        ({"signature": "id"}, 'no signature "id"; did you mean "ids"'),
        ({"input_features": {"x": "y"}}, 'input "y" is not a feature'),
        ({"input_features": {"z": "x"}}, 'no input "z"'),
        ({"input_features": {"x": "secret"}}, "takes float32, but .* holds text"),
        ({"checkpoint": "run/model"}, "`checkpoint` means nothing for a SavedModel"),
        ({"tags": "train"}, "no graph tagged {train}"),
        ({"preprocessing": abs}, "trace it with serialize_computation"),
        ({"sample_rows": 0}, "positive"),
        ({"source": 3}, "int cannot be exported"),
        ({"source": "nothing.keras"}, "does not exist"),
    ],
)
def test_a_wrong_setting_is_named_and_leaves_nothing(saved, examples, tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        Exporter(**{"source": saved, "examples": examples, **settings}).run(tmp_path / "export")
    assert not list(tmp_path.iterdir())


def test_preprocessing_must_fit_the_model(saved, tmp_path):
    for result, message in ("y", 'returns "y", which is no input'), ("x", r"takes float32 \(None, 2\)"):
        computation = serialize_computation(lambda given, result=result: {result: given["n"]}, {"n": NUMBERS})
        with pytest.raises(InputError, match=message):
            Exporter(saved, preprocessing=computation).run(tmp_path)


def test_the_source_is_never_the_output(exported):
    with pytest.raises(InputError, match="overlaps the source"):
        Exporter(exported).run(exported)
    Artifact.open(exported).verify()


def test_the_command(examples, tmp_path, capsys):
    with tf.Graph().as_default(), v1.Session() as session:
        build_graph(session, write_vocabulary(tmp_path))
        saver = v1.train.Saver()
        saver.export_meta_graph(str(tmp_path / "graph.meta"))
        saver.save(session, str(tmp_path / "run/weights"), write_meta_graph=False)
    spread = serialize_computation(lambda given: {"x": given["n"][:, None] * [1.0, 0.0]}, {"n": NUMBERS})
    spread.save(tmp_path / "spread.pb")
    command = ["export", tmp_path / "graph.meta", "--output", tmp_path / "out [x]", "--output-tensor", "p=score:0"]
    assert main(command) == 2
    assert "give its prefix with --checkpoint" in capsys.readouterr().err

    command += ["--checkpoint", tmp_path / "run/weights", "--examples", examples, "--label", "label"]
    assert main([*command, "--preprocessing", tmp_path / "spread.pb", "--feature", "n=label"]) == 0
    assert "on 12 rows" in capsys.readouterr().out
    served = from_records(tmp_path / "out [x]", {"label": 1, "region": "north"})
    np.testing.assert_allclose(served["p"], [[1 / (1 + np.exp(-0.5))]], atol=1e-6)

    (tmp_path / "regions.txt").unlink()
    assert main(command) == 3
    assert "regions.txt" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["model.keras", "model.meta"])
@pytest.mark.parametrize("content", [b"", b"not a model"])
def test_a_damaged_file_is_refused(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ModelError, match=name):
        Exporter(tmp_path / name).run(tmp_path / "export")


def test_a_copy_without_its_asset_is_refused(saved, tmp_path):
    artifact = Exporter(saved).run(tmp_path / "first")
    (tmp_path / "first/Format-Serving/assets/regions.txt").unlink()
    with pytest.raises(ModelError, match=r"regions\.txt"):
        Exporter(artifact).run(tmp_path / "second")
