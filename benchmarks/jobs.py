"""The benchmarks. Each is a function that gives its contestants; times are compared with the first one's."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from workloads import CORPUS, METRICS, WORK, config, corpus_taxi_records, data, image_model, taxi_model

CONTESTANTS = Path(__file__).resolve().parent / "contestants"
SCRATCH = WORK / "scratch"  # emptied before every run
MILLION = 1_000_000
STORED = 'label_key: "label" prediction_key: "score"'
HUNDRED_SLICES = """
slicing_specs {} slicing_specs { feature_keys: "hour" } slicing_specs { feature_keys: "country" }
slicing_specs { feature_keys: ["device", "day"] }
"""
JACKKNIFE = "options { compute_confidence_intervals { value: true } }"


@dataclass(frozen=True)
class Contestant:
    name: str
    rows: int
    command: list
    status: int = 0
    slow: bool = False  # run once, however many repeats are asked for


def graphgate(name, rows, *arguments, status=0):
    return Contestant(name, rows, [Path(sys.executable).with_name("graphgate"), *arguments], status)


def evaluate(rows, folder, settings, *arguments, name="graphgate"):
    return graphgate(
        name, rows, "evaluate", "--examples", folder, "--config", settings, "--output", SCRATCH, *arguments
    )


def script(name, rows, file, *arguments):
    return Contestant(name, rows, [sys.executable, CONTESTANTS / file, *arguments])


def floor(rows, folder, *models, batch_rows=8192):
    return script("floor", rows, "floor.py", folder, batch_rows, *models)


def tfma(rows, folder, settings, *model, workers=1, version="0.52"):
    """None unless the interpreter of a venv that has TFMA is named in the environment."""
    python = os.environ.get("GRAPHGATE_TFMA_PYTHON" if version == "0.52" else "GRAPHGATE_TFMA046_PYTHON")
    command = [python, CONTESTANTS / "with_tfma.py", folder, settings, SCRATCH, workers, *model]
    return python and Contestant(f"TFMA {version}" + f", {workers} processes" * (workers > 1), rows, command, slow=True)


def _taxi(rows, file_format="tfrecord", shards=8, signature="records"):
    folder, model = data("taxi", rows, file_format, shards), taxi_model(1) / signature
    return [floor(rows, folder, model), evaluate(rows, folder, config("main"), "--model", model)]


def _tuned_floor(rows):
    """With the command line's garbage collector settings, which save any script that imports TensorFlow seconds."""
    arguments = data("taxi", rows, "tfrecord", 8), 8192, taxi_model(1) / "records"
    return script("floor, collector tuned", rows, "tuned.py", CONTESTANTS / "floor.py", *arguments)


def _taxi_with_tfma(rows, workers):
    folder = data("taxi", rows, "tfrecord", 8)
    return [
        *_taxi(rows),
        _tuned_floor(rows),
        tfma(rows, folder, config("main"), taxi_model(1) / "records", workers=workers),
    ]


def main():
    return _taxi_with_tfma(MILLION, workers=2)


def main_small():
    return _taxi_with_tfma(5000, workers=1)


def main_large():
    return [*_taxi(10 * MILLION), _tuned_floor(10 * MILLION)]


def gzip_shards():
    return _taxi(MILLION, "tfrecord.gz")


def single_file():
    return _taxi(MILLION, shards=1)


def named_inputs():
    return _taxi(MILLION, signature="named")


def parquet():
    return _taxi(MILLION, "parquet", signature="named")


def csv():
    return _taxi(MILLION, "csv", signature="named")


def intervals():
    folder, model = data("taxi", MILLION, "tfrecord", 8), taxi_model(1) / "records"
    return [
        evaluate(MILLION, folder, config("main"), "--model", model, name="without intervals"),
        evaluate(MILLION, folder, config("intervals", more=JACKKNIFE), "--model", model, name="with intervals"),
    ]


def two_models():
    folder, first, second = data("taxi", MILLION, "tfrecord", 8), taxi_model(1) / "records", taxi_model(2) / "records"
    settings = config("intervals", more=JACKKNIFE)
    return [
        floor(MILLION, folder, first, second),
        evaluate(MILLION, folder, settings, "--model", first, "--baseline", second),
    ]


def _interfaces(rows):
    records, table, model = data("taxi", rows, "tfrecord", 8), data("taxi", rows, "parquet", 8), taxi_model(1)

    def from_python(name, interface, folder, signature):
        return script(name, rows, "from_python.py", interface, folder, config("main"), SCRATCH, model / signature)

    return [
        evaluate(rows, records, config("main"), "--model", model / "records", name="command line"),
        from_python("evaluate()", "call", records, "records"),
        from_python("Evaluate on records", "records", records, "records"),
        from_python("Evaluate on records, with no sample", "records alone", records, "records"),
        from_python("Evaluate on RecordBatches", "batches", table, "named"),
    ]


def interfaces():
    return _interfaces(MILLION)


def interfaces_small():
    return _interfaces(5000)


def stored():
    rows = 10 * MILLION
    folder = data("stored", rows, "parquet", 8)
    settings = config("stored", model_spec=STORED, slices=HUNDRED_SLICES, metrics=METRICS)
    return [script("pandas and scikit-learn", rows, "with_pandas.py", folder), evaluate(rows, folder, settings)]


def _scaling(kind, rows, tfma_rows, settings, arguments=lambda rows: ()):
    """A tenth of the size, the full size, and TFMA at a size that it finishes."""
    folders = {size: data(kind, size, "tfrecord", 8, *arguments(size)) for size in (rows // 10, rows, tfma_rows)}
    ours = [evaluate(size, folders[size], settings) for size in (rows // 10, rows)]
    return [*ours, tfma(tfma_rows, folders[tfma_rows], settings)]


def many_slices():
    by_store = 'slicing_specs {} slicing_specs { feature_keys: "store" }'
    settings = config("stores", model_spec=STORED, slices=by_store, metrics=METRICS)
    few = evaluate(MILLION, data("store", MILLION, "tfrecord", 8, 100), settings, name="graphgate, 100 slices")
    return [few, *_scaling("store", MILLION, 5000, settings, lambda rows: [rows // 10])]


def many_classes():
    weights = " ".join(f"class_weights {{ key: {index} value: 1 }}" for index in range(1000))
    averaged = f"""metrics_specs {{ metrics {{ class_name: "Precision" }} metrics {{ class_name: "Recall" }}
      binarize {{ top_k_list {{ values: [1, 5] }} }} }}
    metrics_specs {{ metrics {{ class_name: "Recall" }} metrics {{ class_name: "AUC" }}
      aggregate {{ macro_average: true {weights} }} }}"""
    metrics = ["ExampleCount", "SparseCategoricalAccuracy", "SparseCategoricalCrossentropy"]
    settings = config("classes", model_spec=STORED, slices="slicing_specs {}", metrics=metrics, more=averaged)
    return _scaling("class", 100_000, 80, settings)


def ranking():
    ranked = r"""metrics_specs { query_key: "query" metrics { class_name: "MinLabelPosition" }
      metrics { class_name: "NDCG" config: '"gain_key": "gain", "top_k_list": [1, 5]' } }"""
    by_day = 'slicing_specs {} slicing_specs { feature_keys: "day" }'
    settings = config("ranking", model_spec=STORED, slices=by_day, metrics=["ExampleCount"], more=ranked)
    return _scaling("query", MILLION, 50_000, settings, lambda rows: [rows // 10])


def multivalent():
    by_tag = (
        'slicing_specs {} slicing_specs { feature_keys: "tags" } slicing_specs { feature_keys: ["tags", "device"] }'
    )
    return _scaling("stored", MILLION, 20_000, config("tags", model_spec=STORED, slices=by_tag, metrics=METRICS))


def discovery():
    folder = data("wide", MILLION, "tfrecord", 8)
    settings = config("stored", model_spec=STORED, slices=HUNDRED_SLICES, metrics=METRICS)
    return [evaluate(MILLION, folder, settings), evaluate(MILLION, folder, settings, "--discover", name="--discover")]


def images():
    rows = 50_000
    folder, metrics = data("image", rows, "tfrecord", 8), ["ExampleCount", "SparseCategoricalAccuracy"]
    settings = config("images", slices='slicing_specs {} slicing_specs { feature_keys: "day" }', metrics=metrics)
    return [
        floor(rows, folder, image_model(), batch_rows=128),
        evaluate(rows, folder, settings, "--model", image_model()),
    ]


def eval_graph():
    """The runs of 1,000 rows measure start-up."""
    if not CORPUS.exists():
        return []
    model = CORPUS / "taxi_eval" / "model"
    slices = """slicing_specs {} slicing_specs { feature_keys: "trip_start_hour" }
      slicing_specs { feature_keys: ["payment_type", "trip_start_day"] }"""
    settings = config("eval_graph", model_spec='signature_name: "eval"', slices=slices, metrics=["ExampleCount"])
    folders = {rows: corpus_taxi_records(rows) for rows in (1000, 200_000)}
    return [
        *(evaluate(rows, folder, settings, "--model", model) for rows, folder in folders.items()),
        *(tfma(rows, folder, settings, model, version="0.46") for rows, folder in folders.items()),
    ]


def start_up():
    mistake = config("mistake", metrics=["Precison"])
    model = taxi_model(1) / "records"
    faulty = ["--examples", WORK, "--config", mistake, "--model", model, "--output", SCRATCH]
    return [
        graphgate("--help", 0, "--help"),
        graphgate("a config mistake", 0, "evaluate", *faulty, status=2),
        graphgate("inspect", 0, "inspect", model),
    ]


def _components(rows):
    """Each step reads what the one before it wrote."""
    examples, steps = data("taxi", rows, "tfrecord", 8), WORK / "steps"
    model, validation, evaluation = steps / "model", steps / "validation", steps / "evaluation"
    given = ["--examples", examples]
    return [
        graphgate(
            "export", rows, "export", taxi_model(1) / "network.keras", *given, "--label", "label", "--output", model
        ),
        graphgate("validate", rows, "validate", model, *given, "--output", validation),
        graphgate(
            "evaluate", rows, "evaluate", "--model", model, *given, "--config", config("main"), "--output", evaluation
        ),
        graphgate(
            "push", 0, "push", model, "--blessing", validation, "--blessing", evaluation, "--destination", SCRATCH
        ),
        graphgate("report", 0, "report", evaluation, "--output", SCRATCH / "report.html"),
    ]


def components():
    return _components(MILLION)


def components_small():
    return _components(5000)


JOBS = {
    job.__name__: job
    for job in (
        *(main, main_small, main_large, gzip_shards, single_file, named_inputs, parquet, csv, intervals, two_models),
        *(interfaces, interfaces_small, stored, many_slices, many_classes, ranking, multivalent, discovery, images),
        *(eval_graph, start_up, components, components_small),
    )
}
