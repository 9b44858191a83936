"""Metrics against scikit-learn on random rows, and against values worked out by hand."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from known_cases import BINARY
from measuring import TWO_MODELS, head, measure, metric, one, overall, scored, spec
from sklearn import metrics as sk

from graphgate.core.metrics.scored import Scored

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
B = scored(BINARY["label"], BINARY["p"])
C = np.array([[0.7, 0.2, 0.1], [0.1, 0.8, 0.1], [0.2, 0.2, 0.6], [0.6, 0.3, 0.1]])


def on_random_rows(test):
    return settings(max_examples=10)(given(seed=st.integers(0, 2**32), weighted=st.booleans())(test))


def assert_agrees(oracles, labels, predictions, weights, rng, more=" "):
    slices = rng.integers(0, 2, len(labels))
    rows = scored(labels, predictions, weights)
    for text, oracle in oracles.items():
        [scalar] = measure(spec(text, more), rows, slices).scalars.values()
        for position, inside in enumerate([slices >= 0, slices == 0, slices == 1]):
            expected = oracle(
                labels[inside], predictions[inside], sample_weight=None if weights is None else weights[inside]
            )
            assert scalar.value[position] == pytest.approx(expected, rel=1e-8, abs=1e-12), text


def decided(oracle, decide=lambda scores: scores > 0.5, **options):
    return lambda labels, scores, sample_weight: oracle(labels, decide(scores), sample_weight=sample_weight, **options)


def best_recall(labels, scores, sample_weight):
    fall_out, recall, _ = sk.roc_curve(labels, scores, sample_weight=sample_weight, drop_intermediate=False)
    return recall[fall_out <= 0.3137].max()


def best_precision(labels, scores, sample_weight):
    precision, recall, _ = sk.precision_recall_curve(labels, scores, sample_weight=sample_weight)
    return precision[recall >= 0.7137].max()


@on_random_rows
def test_binary_metrics(seed, weighted):
    rng = np.random.default_rng(seed)
    scores = rng.uniform(0.01, 0.99, 200).round(rng.choice([2, 12]))
    labels, weights = (rng.random(200) < scores) * 1, rng.choice([0, 0.3, 1, 7], 200) if weighted else None
    curves = {
        "AUC": sk.roc_auc_score,
        "AveragePrecision": sk.average_precision_score,
        metric("RecallAtFalsePositiveRate", false_positive_rate=0.3137): best_recall,
        metric("PrecisionAtRecall", recall=0.7137): best_precision,
    }
    oracles = {
        "BinaryAccuracy": decided(sk.accuracy_score),
        "BalancedAccuracy": decided(sk.balanced_accuracy_score),
        "Precision": decided(sk.precision_score),
        "NPV": decided(sk.precision_score, pos_label=0),
        "Recall": decided(sk.recall_score),
        "Specificity": decided(sk.recall_score, pos_label=0),
        "F1Score": decided(sk.f1_score),
        metric("FBetaScore", beta=2, threshold=0.5): decided(sk.fbeta_score, beta=2),
        "ThreatScore": decided(sk.jaccard_score),
        "MatthewsCorrelationCoefficient": decided(sk.matthews_corrcoef),
        "BinaryCrossentropy": sk.log_loss,
    }
    assert_agrees(oracles, labels, scores, weights, rng)
    assert_agrees(curves, labels, np.log(scores / (1 - scores)), weights, rng)


@on_random_rows
def test_regression_metrics(seed, weighted):
    rng = np.random.default_rng(seed)
    labels, predictions = rng.gamma(2, 3, (2, 60, rng.choice([1, 3])))
    oracles = {
        "MeanAbsoluteError": sk.mean_absolute_error,
        "MeanSquaredError": sk.mean_squared_error,
        "MeanSquaredLogarithmicError": sk.mean_squared_log_error,
        "MeanAbsolutePercentageError": lambda *both, **weights: (
            100 * sk.mean_absolute_percentage_error(*both, **weights)
        ),
        "RootMeanSquaredError": lambda *both, **weights: sk.mean_squared_error(*both, **weights) ** 0.5,
        "R2Score": sk.r2_score,
        metric("R2Score", class_aggregation="variance_weighted_average"): decided(
            sk.r2_score, np.array, multioutput="variance_weighted"
        ),
    }
    assert_agrees(oracles, labels, predictions, rng.random(60) if weighted else None, rng)


@on_random_rows
def test_metrics_of_several_classes(seed, weighted):
    rng = np.random.default_rng(seed)
    scores, labels, weights = (
        rng.dirichlet(np.ones(4), 200),
        rng.integers(0, 4, 200),
        rng.random(200) if weighted else None,
    )
    top = {"decide": lambda table: table.argmax(axis=1)}
    oracles = {
        "SparseCategoricalAccuracy": decided(sk.accuracy_score, **top),
        metric("SparseTopKCategoricalAccuracy", k=2): sk.top_k_accuracy_score,
        metric("Recall", top_k=2): sk.top_k_accuracy_score,
        "SparseCategoricalCrossentropy": sk.log_loss,
        metric("FBetaScore", average="weighted", beta=0.5): decided(
            sk.fbeta_score, **top, beta=0.5, average="weighted"
        ),
    }
    assert_agrees(oracles, labels, scores, weights, rng)
    for average, option in {"micro": "micro", "macro": "macro", "weighted": "weighted_macro"}.items():
        averaged = {
            "AUC": decided(sk.roc_auc_score, np.array, multi_class="ovr", average=average),
            metric("F1Score", top_k=1): decided(sk.f1_score, **top, average=average),
        }
        if average == "micro":  # which, with a top_k, is over the top ranks alone
            averaged.popitem()
        assert_agrees(averaged, labels, scores, weights, rng, f"aggregate {{ {option}_average: true }}")


@on_random_rows
def test_ndcg_with_ties(seed, weighted):
    rng = np.random.default_rng(seed)
    gains, scores, weights = (
        rng.integers(0, 4, (30, 6)),
        rng.integers(0, 5, (30, 6)) / 5,
        rng.random(30) if weighted else np.ones(30),
    )
    order, queries, some = rng.permutation(180), np.repeat(np.arange(30), 6), gains.any(axis=1)
    rows = scored(None, scores.ravel(), weights[queries], q=queries, gain=gains.ravel()).take(order)
    found = one(spec('query_key: "q"', metric("NDCG", gain_key="gain", top_k_list=[3])), rows)
    assert found == pytest.approx(sk.ndcg_score(gains[some], scores[some], k=3, sample_weight=weights[some]))


def test_the_first_positive_among_ties_is_at_its_mean_position():
    rows = scored([0, 0, 1, 1, 0, 0], [0.9, 0.5, 0.5, 0.5, 0.5, 0.1], q=[7] * 6)
    expected = np.mean([2 + order.index(1) for order in itertools.permutations([0, 1, 1, 0])])
    assert one(spec('query_key: "q"', "MinLabelPosition"), rows) == pytest.approx(expected)


def test_top_k_in_a_query_spec_is_among_the_querys_rows():
    rows = scored([1, 0, 0, 1, 1], [0.4, 0.3, 0.9, 0.8, 0.1], q=["a", "a", "b", "b", "b"])
    text = spec('query_key: "q" binarize { top_k_list { values: 1 } }', "Precision", "Recall", "ExampleCount")
    assert list(overall(text, rows).values()) == [0.5, 1 / 3, 2]


def test_fairness_indicators():
    found = overall(spec(metric("FairnessIndicators", thresholds=[0.25, 0.5, 0.75])), B)
    for rate, expected in {"false_positive_rate": [0.5, 0.25, 0], "false_negative_rate": [0, 0.25, 0.5]}.items():
        assert [found[f"fairness_indicators_metrics/{rate}@{at}"] for at in ("0.25", "0.50", "0.75")] == expected
    assert len(found) == 30


def test_r2_survives_a_large_offset():
    labels, predictions = np.array([1, 2, 3, 4.0]), np.array([1, 2, 3, 6.0])
    assert one(spec("R2Score"), scored(labels + 1e8, predictions + 1e8)) == pytest.approx(0.2, abs=1e-9)


def test_a_certain_mistake_costs_what_it_does_in_keras():
    assert one(spec("BinaryCrossEntropy"), scored([1, 0], [0.0, 1.0])) == pytest.approx((15.424948 + 15.333239) / 2)
    assert one(spec("SparseCategoricalCrossentropy"), scored([0], np.array([[0.0, 1, 0]]))) == pytest.approx(16.118096)


def test_cross_entropy_takes_logits_once():
    logits, text = np.log(C) + 5, spec(metric("SparseCategoricalCrossentropy", from_logits=True))
    expected = pytest.approx(sk.log_loss([0, 1, 2, 1], C))
    assert one(text, scored([0, 1, 2, 1], logits)) == expected
    assert one("model_specs { from_logits: true }" + text, scored([0, 1, 2, 1], C)) == expected


def test_an_ignored_class_may_lie_outside_the_columns():
    text = spec(metric("SparseCategoricalCrossentropy", ignore_class=-1))
    assert one(text, scored([0, -1, 2, -1], C)) == pytest.approx(-np.log([0.7, 0.6]).mean())


def test_a_value_is_marked_only_where_the_labels_leave_it_undefined():
    rows = scored([0, 0, 1, 0], [0.1, 0.9, 0.2, 0.3])
    scalars = measure(spec("AUC", "Recall", "Precision", "Calibration"), rows, [0, 0, 1, 1]).scalars
    found = {
        key.name: (np.isnan(s.value[1:]).tolist(), s.undefined_by_labels[1:].tolist()) for key, s in scalars.items()
    }
    by_labels = ([True, False], [True, False])
    assert found == {
        "auc": by_labels,
        "recall": by_labels,
        "calibration": by_labels,
        "precision": ([False, True], [False, False]),
    }


def test_a_given_grid_ties_the_scores_of_one_bucket():
    rows = scored([0, 1], [0.50001, 0.50002])
    assert overall(spec("AUC", metric("AUC", name="grid", num_thresholds=10_000)), rows) == {"auc": 1, "grid": 0.5}


def test_operating_points_leave_the_grid_where_it_cannot_tell_scores_apart():
    text = spec(metric("ThresholdAtRecall", recall=0.75), metric("PrecisionAtRecall", recall=0.75))
    threshold, precision = overall(text, B).values()
    assert threshold == pytest.approx(0.5999, abs=1e-4) and threshold * 9999 == pytest.approx(round(threshold * 9999))
    crowded = scored(BINARY["label"], 0.5 + np.array(BINARY["p"]) * 1e-6)
    assert list(overall(text, crowded).values()) == pytest.approx([0.5 + 0.6e-6, precision], abs=1e-12)


def test_several_thresholds_keep_their_order():
    [vector] = measure(spec(metric("Recall", thresholds=[0.75, 0.25, 0.5])), B).structured.values()
    assert vector.values.tolist() == [[0.5, 1, 0.75]]


def test_plots():
    plots = spec(
        metric("CalibrationPlot", num_buckets=2),
        metric("ConfusionMatrixPlot", num_thresholds=2),
        metric("ScoreDistributionPlot", num_thresholds=2),
    )
    calibration, matrices, distribution = measure(plots, scored([0, 1, 0, 1], [0.0, 0.25, 0.75, 1.0])).plots.values()
    assert calibration.weights.tolist() == [[0, 2, 1, 1]] and calibration.prediction_sums.tolist() == [
        [0, 0.25, 0.75, 1]
    ]
    assert matrices.tp.tolist() == [[2, 2, 1, 1]] and matrices.tn.tolist() == [[0, 0, 1, 2]]
    assert distribution.tp.tolist() == [[4, 3, 2, 0]] and distribution.tn.tolist() == [[0, 1, 2, 4]]


def test_the_matrix_of_classes():
    text = spec(metric("MultiClassConfusionMatrixAtThresholds", thresholds=[0, 0.65]))
    [found] = measure(text, scored([0, 1, 2, 1], C)).structured.values()
    cells = list(zip(found.threshold_indices, found.actual, found.predicted, strict=True))
    assert cells == [(0, 0, 0), (0, 1, 0), (0, 1, 1), (0, 2, 2), (1, 0, 0), (1, 1, -1), (1, 1, 1), (1, 2, -1)]


def test_models_against_each_other():
    rows = Scored({("new", ""): head(None, [0.9, 0.6, 0.6, 0.1]), ("old", ""): head(None, [0.9, 0.2, 0.2, 0.7])})
    found = overall(TWO_MODELS + spec("BooleanFlipRates", "SymmetricPredictionDifference"), rows)
    assert list(found.values()) == pytest.approx([0.75, 0, 0.5, 0.25, 0.25, 3.5 / 4])
    assert all(name.startswith("new ") and name.endswith("[diff]") for name in found)
    assert overall(spec("BooleanFlipRates"), B) == {}


def test_exact_match_of_text_and_of_json():
    rows = scored(['{"a": 1, "b": 2}', "x", "y"], ['{"b":2.0,"a":1}', "x", "z"])
    assert one(spec("ExactMatch"), rows) == 1 / 3
    assert one(spec(metric("ExactMatch", convert_to="json")), rows) == 2 / 3


def test_the_mean_of_a_feature_or_of_the_labels():
    rows = scored([1, 0], [0.5, 0.5], [1, 3], age=[10, 30], share=[3.0, 1.0])
    text = spec(
        metric("Mean", feature_key_path=["features", "age"]),
        metric("Mean", feature_key_path=["features", "age"], example_weights_key_path=["features", "share"]),
        metric("Mean", feature_key_path=["labels"], example_weights_key_path=["example_weights"]),
    )
    assert overall(text, rows) == {
        "mean_features.age": 20,
        "mean_features.age[weighted]": 15,
        "mean_labels[weighted]": 0.25,
    }
