"""Every built-in metric against TFMA's, with unusual arguments. GRAPHGATE_TFMA_PYTHON names TFMA 0.52's interpreter."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from example_files import write_examples
from measuring import metric, spec

from graphgate.components import evaluate, load_evaluation
from graphgate.core.metrics.families import LEFT_OUT
from graphgate.core.metrics.registry import DEFINITIONS

PYTHON = os.environ.get("GRAPHGATE_TFMA_PYTHON")
PYTHON_046 = os.environ.get("GRAPHGATE_TFMA046_PYTHON")
pytestmark = pytest.mark.skipif(not PYTHON, reason="GRAPHGATE_TFMA_PYTHON names no interpreter with TFMA 0.52")

RATES = [name for name, each in DEFINITIONS.items() if each.family == "rates" and "num_thresholds" in each.parameters]
RATES.remove("SelectionRate")
UNWEIGHTED = "example_weights { unweighted: true }"  # TFMA weights neither Keras losses nor some metrics of its own
BOTH_WEIGHTINGS = "example_weights { weighted: true unweighted: true }"
CLASS_WEIGHTS = " ".join(
    f"class_weights {{ key: {key} value: {value} }}" for key, value in {0: 1, 1: 0.5, 3: 2}.items()
)
PLACES = ["slice", "metric", "plot", "model", "output", "class_id", "k", "top_k", "aggregation", "example_weighted"]
PLACES += ["is_diff", "element", "threshold", "actual", "predicted", "bucket_lower"]
GRID = {"num_thresholds": 500}


def columns():
    rng, rows = np.random.default_rng(0), 150
    chance, chances = rng.beta(2, 2, rows), rng.dirichlet(np.ones(4), rows)
    kind = np.array([rng.choice(4, p=row) for row in chances])
    amount, query = (
        rng.gamma(3, 2, rows).round(1) * (rng.random(rows) > 0.05),
        rng.permutation(np.sqrt(np.arange(rows) + 4).astype(int)),
    )
    return {
        "p": chance,
        "old_p": (chance + rng.normal(0, 0.15, rows)).clip(0.01, 0.99),
        "logit": np.log(chance / (1 - chance)),
        "flag": (rng.random(rows) < chance).astype(int),
        "soft": (chance + rng.normal(0, 0.3, rows)).clip(0, 1),
        "chances": chances,
        "old_chances": rng.dirichlet(np.ones(4), rows),
        "logits": np.log(chances) + rng.normal(size=(rows, 1)),
        "kind": kind,
        "one_hot": np.eye(4)[kind],
        "tags": (rng.random((rows, 4)) < chances + 0.2).astype(int),
        "amount": amount,
        "estimate": amount + rng.gamma(2, 1, rows) - 0.5,
        "amounts": rng.gamma(3, 2, (rows, 3)),
        "estimates": rng.gamma(3, 2, (rows, 3)),
        "guess": np.where(rng.random(rows) < 0.6, kind, 0),
        "word": rng.choice(['{"a": 1, "b": 2}', '{"b":2,"a":1}', "[1]"], rows).tolist(),
        "said": rng.choice(['{"a": 1, "b": 2}', '{"b":2,"a":1.0}', "[1]"], rows).tolist(),
        "query": [f"q{each}" for each in query],
        "gain": rng.integers(0, 4, rows) * (rng.random(rows) < 0.4) * 1.0,
        "weight": rng.uniform(0.2, 3, rows),
        "query_weight": 1 + query % 3 * 0.5,
        "group": np.where(query % 2, "odd", "even").tolist(),
    }


def model(label, prediction, more="", weight="weight"):
    return (
        f'model_specs {{ label_key: "{label}" prediction_key: "{prediction}" example_weight_key: "{weight}" {more} }}'
    )


def two_models(label, prediction):
    return model(label, prediction, 'name: "new"') + model(label, f"old_{prediction}", 'name: "old" is_baseline: true')


def variants(class_name, *arguments, module=""):
    return " ".join(metric(class_name, module, name=f"{class_name}_{i}", **each) for i, each in enumerate(arguments))


def loss(class_name, **arguments):
    return metric(class_name, "tf_keras.src.losses", **arguments)


POINTS = [
    metric("SensitivityAtSpecificity", specificity=0.63),
    metric("SpecificityAtSensitivity", sensitivity=0.63),
    metric("PrecisionAtRecall", recall=0.63),
    metric("RecallAtPrecision", precision=0.63),
    metric("RecallAtFalsePositiveRate", false_positive_rate=0.23),
    metric("ThresholdAtRecall", recall=0.63),
]
MEANS = ["MeanLabel", "MeanPrediction", "Calibration"]
ERRORS = ["MeanAbsoluteError", "MeanSquaredError", "MeanSquaredLogarithmicError", "MeanAbsolutePercentageError"]
KERAS_ERRORS = ["RootMeanSquaredError", "LogCoshError", "Poisson", "CosineSimilarity"]
FLIPS = ["SymmetricFlipRate", "NegToNegFlipRate", "NegToPosFlipRate", "PosToNegFlipRate", "PosToPosFlipRate"]
PLOTS = [metric("CalibrationPlot", num_buckets=7), metric("ConfusionMatrixPlot", num_thresholds=9)]
DECISIONS = ["Precision", "Recall", "BinaryAccuracy", "TP", "F1Score"]
OUTPUT_KEYS = " ".join(
    f'label_keys {{ key: "{name}" value: "{label}" }} prediction_keys {{ key: "{name}" value: "{prediction}" }}'
    for name, label, prediction in [("a", "flag", "p"), ("b", "soft", "old_p")]
)

CASES = {
    "rates": model("flag", "p")
    + spec(*RATES, "MaxRecall", "BinaryAccuracy", "ExampleCount", "WeightedExampleCount", BOTH_WEIGHTINGS),
    "rates_at_thresholds": model("soft", "p") + spec(*(metric(name, thresholds=[0.7, 0.2, 0.45]) for name in RATES)),
    "grids": model("flag", "p")
    + spec(
        *POINTS,
        variants(
            "AUC",
            {"num_thresholds": 2},
            {"num_thresholds": 7, "curve": "pr"},
            {"num_thresholds": 10_000},
            {"num_thresholds": 30_000, "summation_method": "MINORING"},
            {"num_thresholds": 13, "curve": "PR", "summation_method": "majoring"},
            {"thresholds": [0.2, 0.4, 0.6, 0.8]},
            {"thresholds": [0.0, 0.5, 1.0], "curve": "PR"},
        ),
        variants("AUCPrecisionRecall", GRID, {"thresholds": [0.3, 0.5, 0.7], "summation_method": "minoring"}),
        variants("Precision", {"num_thresholds": 5}, {"thresholds": 0.3}, {"thresholds": [0.999]}, {"class_id": 0}),
        variants(
            "PrecisionAtRecall", {"recall": [0.2, 0.9]}, {"recall": 0.99, "thresholds": [0.5, 0.6]}, {"recall": 0.0}
        ),
        variants("ThresholdAtRecall", {"recall": [0.0, 0.5, 1.0]}, {"recall": 0.4, "thresholds": [0.1, 0.5, 0.9]}),
        variants("SensitivityAtSpecificity", {"specificity": 1.0, "num_thresholds": 11}, {"specificity": 0.0}),
        variants("RecallAtPrecision", {"precision": 1.0}, {"precision": 0.7, "num_thresholds": 3}),
        variants("ConfusionMatrixAtThresholds", {"thresholds": [0.8, 0.1]}, {"thresholds": [0.123456789]}),
        variants("CalibrationPlot", {"num_buckets": 3, "left": 0.25, "right": 0.7}),
        *PLOTS,
        metric("ScoreDistributionPlot", num_thresholds=6),
    ),
    "binary_losses": model("soft", "p")
    + spec(
        *MEANS,
        "CoefficientOfDiscrimination",
        "RelativeCoefficientOfDiscrimination",
        "KLDivergence",
        variants("BinaryCrossEntropy", {}, {"label_smoothing": 0.2}),
        variants("BinaryCrossentropy", {}, {"label_smoothing": 0.2, "dtype": "float32"}),
    )
    + spec(
        UNWEIGHTED,
        loss("BinaryFocalCrossentropy", gamma=1.5, apply_class_balancing=True),
        metric("Mean", feature_key_path=["features", "amount"]),
        metric("Mean", feature_key_path=["features", "gain"], example_weights_key_path=["features", "weight"]),
    ),
    "logits": model("flag", "logit")
    + spec(
        "Hinge",
        "SquaredHinge",
        variants("BinaryCrossEntropy", {"from_logits": True}),
        variants("BinaryCrossentropy", {"from_logits": True, "label_smoothing": 0.1}),
        metric("Recall", thresholds=[-1.0, 0.0, 1.5]),
        metric("BinaryAccuracy", threshold=0.0),
    ),
    "regression": model("amount", "estimate")
    + spec(*ERRORS, *MEANS, "SquaredPearsonCorrelation", BOTH_WEIGHTINGS)
    + spec("RootMeanSquaredError", "LogCoshError")
    + spec(loss("Huber", delta=1.5), loss("LogCosh"), UNWEIGHTED),
    "vectors": model("amounts", "estimates") + spec(*ERRORS, *KERAS_ERRORS, *MEANS, "SquaredPearsonCorrelation"),
    "class_ids": model("kind", "chances")
    + spec(
        "SparseCategoricalAccuracy",
        "SparseCategoricalCrossentropy",
        variants("SparseTopKCategoricalAccuracy", {"k": 1}, {"k": 3}),
        variants("SparseCategoricalCrossentropy", {"ignore_class": 7}),
        metric("MultiClassConfusionMatrixAtThresholds", thresholds=[0.3, 0.45]),
        variants("Precision", {"top_k": 2}, {"top_k": 2, "class_id": 1}, {"top_k": 2, "thresholds": 0.3}),
        variants("AUC", {"class_id": 2, **GRID}, {"top_k": 2, **GRID}, GRID),
        variants("MaxRecall", {"top_k": 2}),
        *MEANS,
        *PLOTS,
    ),
    "one_hot": model("one_hot", "chances")
    + spec(
        "CategoricalAccuracy",
        "CategoricalHinge",
        metric("TopKCategoricalAccuracy", k=2),
        metric("CategoricalCrossentropy", label_smoothing=0.1),
        metric("MultiClassConfusionMatrixPlot", num_thresholds=4),
    )
    + spec(loss("KLDivergence"), loss("CategoricalFocalCrossentropy"), loss("CosineSimilarity"), UNWEIGHTED),
    "class_logits": model("kind", "logits")
    + spec("SparseCategoricalAccuracy", metric("SparseCategoricalCrossentropy", from_logits=True)),
    "binarized": model("kind", "chances")
    + spec(
        *DECISIONS,
        "ExampleCount",
        metric("AUC", **GRID),
        metric("ConfusionMatrixAtThresholds", thresholds=[0.2, 0.4]),
        "binarize { class_ids { values: [3, 0] } k_list { values: [1, 2] } top_k_list { values: [1, 3] } }",
    )
    + spec(
        *MEANS,
        *PLOTS,
        *POINTS,
        "MeanSquaredError",
        "BinaryCrossentropy",
        "binarize { class_ids { values: [1, 2] } k_list { values: 2 } }",
    ),
    "micro": model("tags", "chances")
    + spec(
        *DECISIONS,
        *MEANS,
        *PLOTS,
        "MeanSquaredError",
        "SquaredPearsonCorrelation",
        "BinaryCrossentropy",
        "RootMeanSquaredError",
        metric("AUC", **GRID),
        f"aggregate {{ micro_average: true {CLASS_WEIGHTS} }}",
    )
    + spec(*DECISIONS, "ExampleCount", "aggregate { micro_average: true top_k_list { values: [1, 2] } }")
    + spec(metric("MultiLabelConfusionMatrixPlot", thresholds=[0.2, 0.4])),
    "macro": model("kind", "chances")
    + spec(
        *DECISIONS,
        *MEANS,
        "ExampleCount",
        "MeanSquaredError",
        metric("AUC", **GRID),
        f"aggregate {{ macro_average: true {CLASS_WEIGHTS} }}",
    ),
    "weighted_macro": model("tags", "chances")
    + spec(*DECISIONS, *MEANS, metric("AUC", **GRID), f"aggregate {{ weighted_macro_average: true {CLASS_WEIGHTS} }}"),
    "outputs": f"model_specs {{ {OUTPUT_KEYS} }}"
    + spec(
        *DECISIONS,
        *MEANS,
        "ExampleCount",
        'output_names: ["a", "b"] output_weights { key: "a" value: 1 } output_weights { key: "b" value: 3 }',
    ),
    "two_models": two_models("flag", "p")
    + spec(
        *FLIPS,
        "SymmetricPredictionDifference",
        "ExampleCount",
        *MEANS,
        *PLOTS,
        *DECISIONS,
        metric("Recall", name="recalls", thresholds=[0.2, 0.6]),
        metric("ConfusionMatrixAtThresholds", thresholds=[0.4]),
    ),
    "two_classifiers": two_models("kind", "chances")
    + spec(
        "ModelCosineSimilarity",
        UNWEIGHTED,
        metric("BooleanFlipRates", threshold=0.3, flip_rate_name="flips"),
        "MultiClassConfusionMatrixAtThresholds",
    ),
    "ids": model("kind", "guess") + spec("Accuracy", "ExactMatch"),
    "text": model("word", "said") + spec(variants("ExactMatch", {}, {"convert_to": "json"})),
    "ranking": model("flag", "p", weight="query_weight")
    + spec(
        metric("NDCG", gain_key="gain", top_k_list=[1, 4, 100]),
        variants("MinLabelPosition", {}, {"label_key": "gain"}),
        metric("QueryStatistics", total_queries_name="queries"),
        BOTH_WEIGHTINGS,
        'query_key: "query"',
    ),
    "top_of_queries": model("flag", "p", weight="query_weight")
    + spec(
        metric("NDCG", gain_key="gain"),
        "Precision",
        "Recall",
        'query_key: "query" binarize { top_k_list { values: [1, 2] } }',
    )
    + spec("ExampleCount", "MeanLabel", BOTH_WEIGHTINGS, 'query_key: "query"'),
}
FAIRNESS = model("flag", "p") + spec(
    metric("FairnessIndicators", thresholds=[0.25, 0.5]), metric("FairnessIndicators", name="all")
)


def run_peer(python, root, cases):
    data = columns()
    for name, text in cases.items():
        write_examples(root / name / "data.tfrecord", data)
        (root / name / "config.pbtxt").write_text(text + 'slicing_specs {} slicing_specs { feature_keys: "group" }')
    script = Path(__file__).with_name("tfma_metrics_runner.py")
    peer = subprocess.run([python, script, *(root / name for name in cases)], text=True, capture_output=True)
    assert peer.returncode == 0, peer.stderr[-3000:]
    return root


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory):
    return run_peer(PYTHON, tmp_path_factory.mktemp("tfma"), CASES)


def by_key(frame):
    """TFMA keys a weighted macro average as a plain one."""
    numbers = [name for name in frame if frame[name].dtype.kind == "f" and name not in PLACES]
    numbers = [name for name in numbers if name not in ("rows", "lower", "upper", "standard_error")]
    keys = frame[[name for name in PLACES if name in frame]].round(6).astype(object).fillna("").to_numpy()
    found = {}
    for key, values in zip(keys, frame[numbers].to_numpy(float), strict=True):
        key = tuple("macro_average" if part == "weighted_macro_average" else part for part in key)
        found |= {(*key, name): value for name, value in zip(numbers, values, strict=True)}
    assert len(found) == len(frame) * len(numbers)
    return found


def assert_same_results(folder):
    assert not (folder / "error.txt").exists(), (folder / "error.txt").read_text()
    ours = evaluate(folder / "data.tfrecord", folder / "ours", config=folder / "config.pbtxt")
    theirs = load_evaluation(folder / "theirs")
    assert len(theirs.metrics)
    for table in ("metrics", "plots"):
        found, expected = by_key(getattr(ours, table)), by_key(getattr(theirs, table))
        assert found.keys() == expected.keys()
        assert found == pytest.approx(expected, rel=2e-5, abs=1e-6, nan_ok=True)  # TFMA sums some in float32


@pytest.mark.parametrize("case", CASES)
def test_values_and_keys_agree(evaluated, case):
    assert_same_results(evaluated / case)


@pytest.mark.skipif(not PYTHON_046, reason="GRAPHGATE_TFMA046_PYTHON names no interpreter with TFMA 0.46")
def test_fairness_indicators_agree_with_the_last_tfma_that_had_them(tmp_path):
    assert_same_results(run_peer(PYTHON_046, tmp_path, {"fairness": FAIRNESS}) / "fairness")


def test_every_class_of_the_peers_is_compared_or_refused_by_name(evaluated):
    classes = set((evaluated / "classes.txt").read_text().split())
    assert len(classes) > 100 and classes <= {*DEFINITIONS, *LEFT_OUT}
    compared = {name for name in classes if f'class_name: "{name}"' in "".join(CASES.values())}
    assert classes - compared - set(LEFT_OUT) == {"CategoricalCrossEntropy"}  # which crashes on stored predictions
