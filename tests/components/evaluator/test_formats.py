"""Every kind of input feeds every kind of model, and the same rows give the same results."""

import bz2
import gzip
import lzma
import zlib
from functools import partial
from pathlib import Path

import apache_beam as beam
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import tensorflow as tf
from eval_graphs import EvalGraph, write_eval_graph
from example_files import feature_of, serialize_examples, write_examples, write_records
from known_cases import BINARY, by_slice, config
from serving_models import save_function

from graphgate.components import Evaluate, evaluate, load_evaluation
from graphgate.core.errors import InputError

COLUMNS = BINARY | {
    "zip": ["02134", "10001"] * 4,
    "share": [0.1, 0.7] * 4,  # neither is a float32
    "id": [2**53, 2**53 + 1] * 4,  # one float64
    "codes": [[1, 2], [1], [2, 3], [3]] * 2,
}
SLICES = ["region", "zip", "share", "id", "codes"]
LIKE_THE_WHOLE = f"Overall zip=02134 zip=10001 share=0.1 share=0.7 id={2**53} id={2**53 + 1} codes=1 codes=2 codes=3"
ACCURACY = dict.fromkeys(LIKE_THE_WHOLE.split(), 0.75) | {"region=north": 1, "region=south": 0.5}
RECORDS = tf.TensorSpec([None], tf.string, "examples")
COMPRESSORS = {
    "": bytes,
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
    ".zz": zlib.compress,
    ".zst": lambda data: pa.compress(data, "zstd", asbytes=True),
    ".lz4": lambda data: pa.compress(data, "lz4", asbytes=True),
}


def sequence_records():
    records = []
    for row in pd.DataFrame(COLUMNS).to_dict("records"):
        steps = {"codes": {"feature": [feature_of(code) for code in row.pop("codes")]}}
        context = {"feature": {name: feature_of(value) for name, value in row.items()}}
        records.append(tf.train.SequenceExample(context=context, feature_lists={"feature_list": steps}))
    return [record.SerializeToString() for record in records]


def saved(folder, form):
    frame, (kind, dot, compression) = pd.DataFrame(COLUMNS), form.partition(".")
    match kind:
        case "frame":
            return frame
        case "arrow":
            return pa.table(COLUMNS)
        case "records":
            return serialize_examples(COLUMNS)
        case "sequences":
            return write_records(folder / "data.tfrecord", sequence_records())
        case "tfxio":
            tfxio = pytest.importorskip("tfx_bsl.public.tfxio")
            return tfxio.TFExampleRecord(write_examples(folder / "data.gz", COLUMNS), telemetry_descriptors=["test"])
        case "tfrecord":
            content = Path(write_examples(folder / "plain", COLUMNS)).read_bytes()
        case "parquet":
            content = frame.to_parquet()
        case "jsonl":
            content = frame.to_json(orient="records", lines=True).encode()
        case _:
            content = frame.to_csv(sep="\t" if kind == "tsv" else ",").encode()
    (folder / f"data.{form}").write_bytes(COMPRESSORS[dot + compression](content))
    return folder / f"data.{form}"


def parse(records):
    types = {"p": tf.float32, "label": tf.int64}
    return tf.io.parse_example(records, {name: tf.io.FixedLenFeature([], dtype) for name, dtype in types.items()})


def parsing_graph(records):
    features = parse(records)
    return EvalGraph({"p": features["p"]}, features["label"], features["p"], {})


def python_model(p, codes):
    assert all(1 <= len(row) <= 2 for row in codes)
    return p


def named_inputs(p, zip, codes):
    """Gives `p` only if the other inputs arrive as they were written."""
    intact = tf.strings.regex_full_match(zip, "02134|10001") & (tf.reduce_min(codes, axis=1) > 0)
    return {"score": tf.where(intact, p, 1 - p)}


@pytest.fixture(scope="module")
def models(tmp_path_factory, echo):
    folder = tmp_path_factory.mktemp("models")
    specs = {"p": ([None], tf.float32), "zip": ([None], tf.string), "codes": ([None, None], tf.int64)}
    specs = {name: tf.TensorSpec(*spec) for name, spec in specs.items()}
    write_eval_graph(folder / "eval", parsing_graph)
    return {
        "stored": {"prediction": "p"},
        "records": {"model": echo},
        "named": {"model": save_function(folder / "named", named_inputs, **specs)},
        "eval graph": {"model": folder / "eval"},
        "python": {"model": f"{__name__}:python_model"},
    }


def settings():
    return {"label": "label", "slices": SLICES, "config": config(metrics=["BinaryAccuracy", "MeanPrediction"])}


def assert_known(result):
    assert by_slice(result, "binary_accuracy") == ACCURACY
    assert by_slice(result, "mean_prediction")["zip=02134"] == pytest.approx(0.55)


@pytest.mark.parametrize("model", ["stored", "records", "named", "eval graph", "python"])
@pytest.mark.parametrize("form", ["tfrecord", "sequences", "parquet", "csv", "jsonl", "frame"])
def test_each_format_into_each_kind_of_model(models, tmp_path, out, form, model):
    if model in ("records", "eval graph") and form not in ("tfrecord", "sequences"):
        pytest.importorskip("tfx_bsl")
    assert_known(evaluate(saved(tmp_path, form), out, **models[model], **settings()))


@pytest.mark.parametrize(
    "form",
    [
        "tfrecord.gz",
        "tfrecord.zz",
        "parquet.gz",
        "csv.zst",
        "csv.lz4",
        "tsv.bz2",
        "jsonl.xz",
        "arrow",
        "records",
        "tfxio",
    ],
)
def test_compressed_files_and_other_containers(models, tmp_path, out, form):
    assert_known(evaluate(saved(tmp_path, form), out, **models["named"], **settings()))


@pytest.mark.parametrize("elements", ["sequences", "batches", "tfxio"])
def test_a_pcollection(models, tmp_path, out, elements):
    if elements == "tfxio":
        source = saved(tmp_path, "tfxio").BeamSource(batch_size=3)
    else:
        source = beam.Create(sequence_records() if elements == "sequences" else pa.table(COLUMNS).to_batches(3))
    with beam.Pipeline("FnApiRunner") as pipeline:
        pipeline | source | Evaluate(out, **models["named"], **settings())
    assert_known(load_evaluation(out))


def test_a_schema_declares_what_the_cells_do_not_show(tmp_path, out):
    (tmp_path / "schema.pbtxt").write_text('feature { name: "version" type: BYTES }')
    pd.DataFrame(BINARY | {"version": ["1.1", "1.10"] * 4}).to_csv(tmp_path / "data.csv")
    declared = config(f'input {{ schema: "{tmp_path / "schema.pbtxt"}" }}', ["ExampleCount"])
    result = evaluate(tmp_path / "data.csv", out, prediction="p", slices=["version"], config=declared)
    assert by_slice(result, "example_count") == {"Overall": 8, "version=1.1": 4, "version=1.10": 4}


@pytest.mark.parametrize("name", ["data.csv", "data.parquet", "data.jsonl"])
def test_stored_predictions_may_be_words(tmp_path, out, name):
    frame = pd.DataFrame({"label": ["cat", "dog", "owl", "cat"], "answer": ["cat", "dog", "dog", "cat"]})
    writers = {
        ".csv": frame.to_csv,
        ".parquet": frame.to_parquet,
        ".jsonl": partial(frame.to_json, orient="records", lines=True),
    }
    writers[Path(name).suffix](tmp_path / name)
    result = evaluate(tmp_path / name, out, prediction="answer", label="label", config=config(metrics=["ExactMatch"]))
    assert by_slice(result, "exact_match") == {"Overall": 0.75}


def test_scores_with_a_unit_are_not_taken_for_words(tmp_path, out):
    (tmp_path / "data.csv").write_text("label,p\ncat,12%\ndog,80%\n")
    with pytest.raises(InputError, match="12%"):
        evaluate(tmp_path / "data.csv", out, prediction="p", label="label", config=config(metrics=["AUC"]))


def split_line(lines):
    return dict(zip(BINARY, tf.io.decode_csv(lines, [[0.0], [0], [""]]), strict=True))


@pytest.mark.parametrize("model", ["eval graph", "serving"])
@pytest.mark.parametrize("name", ["data.tfrecord", "data.txt", "data.txt.gz", "data.csv"])
def test_raw_records_and_lines_go_to_a_model_that_parses_them(tmp_path, out, name, model):
    lines = pd.DataFrame(BINARY).to_csv(header=False, index=False).encode()
    if name.endswith("tfrecord"):
        write_records(tmp_path / name, lines.splitlines())
    else:
        (tmp_path / name).write_bytes(gzip.compress(lines) if name.endswith("gz") else lines)
    if model == "serving":
        module = tf.Module()
        module.serve = tf.function(lambda lines: {"score": split_line(lines)["p"]}, [RECORDS], autograph=False)
        module.split = tf.function(split_line, [RECORDS], autograph=False)
        signatures = {"serving_default": module.serve, "transformed_features": module.split}
        tf.saved_model.save(module, str(tmp_path / "model"), signatures)
    else:
        write_eval_graph(
            tmp_path / "model", lambda lines: EvalGraph(row := split_line(lines), row["label"], row["p"], {})
        )
    result = evaluate(tmp_path / name, out, model=tmp_path / "model", **settings() | {"slices": ["region"]})
    assert by_slice(result, "binary_accuracy") == {"Overall": 0.75, "region=north": 1, "region=south": 0.5}


def test_a_model_that_reads_the_steps_of_sequence_examples(tmp_path, out):
    def serve(examples):
        context, steps, _ = tf.io.parse_sequence_example(
            examples,
            {"p": tf.io.FixedLenFeature([], tf.float32)},
            {"codes": tf.io.FixedLenSequenceFeature([], tf.int64)},
        )
        return {"score": tf.where(steps["codes"][:, 0] > 0, context["p"], 0.0)}

    model = save_function(tmp_path / "model", serve, examples=RECORDS)
    assert_known(evaluate(saved(tmp_path, "sequences"), out, model=model, **settings()))


@pytest.mark.parametrize("batch_rows", [1, 2])
def test_padding_of_token_labels_is_never_scored(tmp_path, out, batch_rows):
    def serve(examples):
        tokens = tf.io.parse_example(examples, {"guess": tf.io.VarLenFeature(tf.int64)})["guess"]
        return {"score": tf.one_hot(tf.sparse.to_dense(tokens), 5)}

    examples = write_examples(tmp_path / "data.tfrecord", {"label": [[1, 2, 3], [4]], "guess": [[1, 2, 0], [4]]})
    spec = f"model_specs {{ inference_batch_size: {batch_rows} padding_options {{ label_int_padding: -1 }} }}"
    model = save_function(tmp_path / "model", serve, examples=RECORDS)
    metrics = ["SparseCategoricalAccuracy", "ExampleCount"]
    result = evaluate(examples, out, model=model, label="label", config=config(spec, metrics))
    assert dict(zip(result.metrics["metric"], result.metrics["value"], strict=True)) == {
        "sparse_categorical_accuracy": 0.75,
        "example_count": 2,
    }


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_vectors_of_predictions_in_text_files(tmp_path, out, form):
    vectors = np.array([[0.7, 0.2, 0.1], [0.1, 0.8, 0.1], [0.2, 0.2, 0.6], [0.6, 0.3, 0.1]])
    frame, path = pd.DataFrame({"p": list(vectors), "y": [0, 1, 2, 1]}), tmp_path / f"data.{form}"
    path.write_text(frame.to_csv() if form == "csv" else frame.to_json(orient="records", lines=True))
    result = evaluate(path, out, label="y", prediction="p", config=config(metrics=["SparseCategoricalAccuracy"]))
    assert result.metrics["value"].tolist() == [0.75]
