"""The Evaluator's benchmarks. Each runs at every one of its sizes, through every interface."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from commands import FLOOR, MILLION, PEER, PYTHON, SCRATCH, SMALL, TRANSFORM, graphgate, script, tfma
from networks import click_model, image_model, taxi_model
from workloads import CORPUS, METRICS, config, corpus_taxi_records, data


@dataclass(frozen=True)
class Evaluation:
    name: str
    examples: Callable  # from a number of rows to a folder
    settings: dict = field(default_factory=dict)  # for `config`
    models: Callable = lambda: ()  # the candidate, then any baseline
    sizes: tuple = (SMALL, MILLION)
    floor_batch_rows: int = 8192  # 0: there is no floor
    tfma_workers: dict = field(default_factory=lambda: {SMALL: 1})  # by size
    tfma_version: str = "0.52"

    def contestants(self, rows):
        folder, models, settings = self.examples(rows), self.models(), config(self.name, **self.settings)
        flags = [part for pair in zip(["--model", "--baseline"], models, strict=False) for part in pair]
        return [
            models and self.floor_batch_rows and script(FLOOR, "floor.py", folder, self.floor_batch_rows, *models),
            graphgate("evaluate", "--examples", folder, "--config", settings, "--output", SCRATCH, *flags),
            *self.from_python(folder, settings, SCRATCH, *models),
            self.peer(rows, folder, settings, models),
        ]

    def from_python(self, *arguments):
        yield script(PYTHON, "evaluating.py", "call", *arguments)
        yield script(TRANSFORM, "evaluating.py", "transform", *arguments)

    def peer(self, rows, folder, settings, models):
        return rows in self.tfma_workers and tfma(folder, settings, models, self.tfma_workers[rows], self.tfma_version)


class BesidePandas(Evaluation):
    def peer(self, rows, folder, settings, models):
        return script(PEER, "with_pandas.py", folder)


class HandedOver(Evaluation):
    """Python gives a DataFrame in place of the files, and the transform gets no `sample`."""

    def from_python(self, *arguments):
        if ".tfrecord" not in next(arguments[0].iterdir()).name:
            yield script(PYTHON, "evaluating.py", "frame", *arguments)
        yield script(TRANSFORM, "evaluating.py", "transform alone", *arguments)


def rows_of(kind, file_format="tfrecord", shards=8, arguments=lambda rows: ()):
    return lambda rows: data(kind, rows, file_format, shards, *arguments(rows))


def taxi(*forms):
    return lambda: [taxi_model(seed) / form for seed, form in enumerate(forms, 1)]


def slices(*crosses):
    return "slicing_specs {} " + " ".join(f"slicing_specs {{ feature_keys: {cross.split()} }}" for cross in crosses)


def stored(**settings):
    hundred = slices("hour", "country", "device day")
    return {
        "model_spec": 'label_key: "label" prediction_key: "score"',
        "slices": hundred,
        "metrics": METRICS,
    } | settings


def custom(name):
    return stored(more=f'metrics_specs {{ metrics {{ module: "own_code" class_name: "{name}" }} }}')


JACKKNIFE = "options { compute_confidence_intervals { value: true } }"
EVERY_CLASS = " ".join(f"class_weights {{ key: {index} value: 1 }}" for index in range(1000))
CLASS_AVERAGES = f"""
metrics_specs {{ metrics {{ class_name: "Precision" }} metrics {{ class_name: "Recall" }}
  binarize {{ top_k_list {{ values: [1, 5] }} }} }}
metrics_specs {{ metrics {{ class_name: "Recall" }} metrics {{ class_name: "AUC" }}
  aggregate {{ macro_average: true {EVERY_CLASS} }} }}"""
CLASS_METRICS = ["ExampleCount", "SparseCategoricalAccuracy", "SparseCategoricalCrossentropy"]
RANKING = """metrics_specs { query_key: "query" metrics { class_name: "MinLabelPosition" }
  metrics { class_name: "NDCG" config: '"gain_key": "gain", "top_k_list": [1, 5]' } }"""
FAIRNESS = """cross_slicing_specs { baseline_spec {} slicing_specs { feature_keys: "country" } }
metrics_specs { metrics { class_name: "FairnessIndicators" }
  metrics { class_name: "MeanAbsoluteError"
    threshold { value_threshold { upper_bound { value: 0.5 } confidence: 0.95 } } }
  disparities { metric: "equalized_odds" slicing_spec { feature_keys: "country" }
    threshold { value_threshold { upper_bound { value: 0.9 } confidence: 0.95 } } } }"""
TWO_HEADS = {
    "model_spec": """label_keys { key: "score" value: "label" } label_keys { key: "spend" value: "spent" }
      example_weight_keys { key: "score" value: "weight" } example_weight_keys { key: "spend" value: "weight" }""",
    "slices": slices("id3", "id9", "id0 id1"),
    "metrics": (),
    "more": """metrics_specs { output_names: "score" metrics { class_name: "AUC" } metrics { class_name: "Calibration" }
        metrics { class_name: "BinaryCrossentropy" } metrics { class_name: "CalibrationPlot" } }
      metrics_specs { output_names: "spend" metrics { class_name: "MeanAbsoluteError" }
        metrics { class_name: "MeanSquaredError" } metrics { class_name: "MeanPrediction" } }""",
}
SCALED = (SMALL, MILLION // 10, MILLION)
NO_TFMA = {"tfma_workers": {}}

MAIN = Evaluation("main", rows_of("taxi"), models=taxi("records"))
NAMED = replace(MAIN, models=taxi("named"), **NO_TFMA)
EVALUATIONS = [
    replace(MAIN, sizes=(SMALL, MILLION, 10 * MILLION), tfma_workers={SMALL: 1, MILLION: 2}),
    replace(MAIN, name="intervals", settings={"more": JACKKNIFE}),
    replace(MAIN, name="two_models", settings={"more": JACKKNIFE}, models=taxi("records", "records"), **NO_TFMA),
    replace(MAIN, name="gzip_shards", examples=rows_of("taxi", "tfrecord.gz")),
    replace(MAIN, name="single_file", examples=rows_of("taxi", shards=1)),
    replace(NAMED, name="named_inputs", tfma_workers={SMALL: 1}),
    replace(NAMED, name="parquet", examples=rows_of("taxi", "parquet")),
    replace(NAMED, name="csv", examples=rows_of("taxi", "csv"), sizes=(SMALL, MILLION, 10 * MILLION)),
    replace(NAMED, name="json_lines", examples=rows_of("taxi", "jsonl")),
    replace(MAIN, name="table_as_records", examples=rows_of("taxi", "parquet"), **NO_TFMA),
    replace(NAMED, name="keras_file", models=taxi("network.keras")),
    replace(NAMED, name="callable", examples=rows_of("taxi", "parquet"), models=lambda: ["own_code:predict"]),
    HandedOver("handed_table", rows_of("taxi", "parquet"), models=taxi("named"), **NO_TFMA),
    HandedOver("handed_records", rows_of("taxi"), models=taxi("records"), **NO_TFMA),
    Evaluation("two_heads", rows_of("click"), TWO_HEADS, lambda: [click_model()]),
    Evaluation(
        "images",
        rows_of("image"),
        {"slices": slices("day"), "metrics": CLASS_METRICS[:2]},
        lambda: [image_model()],
        sizes=(SMALL, 50_000),
        floor_batch_rows=128,
    ),
    BesidePandas("stored", rows_of("stored", "parquet"), stored(), sizes=(SMALL, 10 * MILLION)),
    Evaluation("few_slices", rows_of("store", arguments=lambda rows: [100]), stored(slices=slices("store"))),
    Evaluation(
        "many_slices",
        rows_of("store", arguments=lambda rows: [rows // 10]),
        stored(slices=slices("store")),
        sizes=SCALED,
    ),
    Evaluation(
        "many_classes",
        rows_of("class"),
        stored(slices=slices(), metrics=CLASS_METRICS, more=CLASS_AVERAGES),
        sizes=(80, 10_000, 100_000),
        tfma_workers={80: 1},
    ),
    Evaluation(
        "ranking",
        rows_of("query", arguments=lambda rows: [rows // 10]),
        stored(slices=slices("day"), metrics=["ExampleCount"], more=RANKING),
        sizes=SCALED,
        tfma_workers={SMALL: 1, MILLION // 10: 1},
    ),
    Evaluation("multivalent", rows_of("stored"), stored(slices=slices("tags", "tags device")), sizes=SCALED),
    Evaluation("fairness", rows_of("stored"), stored(more=FAIRNESS), **NO_TFMA),
    Evaluation("discovery", rows_of("wide"), stored(more="discovery {}"), **NO_TFMA),
    Evaluation("own_function", rows_of("stored"), custom("is_close"), **NO_TFMA),
    Evaluation("own_class", rows_of("stored"), custom("LargestError"), **NO_TFMA),
    Evaluation("own_keras_metric", rows_of("stored"), custom("SquaredError"), **NO_TFMA),
]
if CORPUS.exists():
    EVALUATIONS.append(
        Evaluation(
            "eval_graph",
            corpus_taxi_records,
            {
                "model_spec": 'signature_name: "eval"',
                "slices": slices("trip_start_hour", "payment_type trip_start_day"),
                "metrics": ["ExampleCount"],
            },
            lambda: [CORPUS / "taxi_eval" / "model"],
            sizes=(SMALL, 200_000, MILLION),
            floor_batch_rows=0,
            tfma_workers={SMALL: 1, 200_000: 1},
            tfma_version="0.46",
        )
    )
