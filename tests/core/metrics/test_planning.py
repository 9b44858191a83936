"""Keys, defaults, label encodings, and the mistakes that planning refuses."""

import subprocess
import sys

import numpy as np
import pytest
from known_cases import BINARY, config
from measuring import TWO_MODELS, head, measure, membership, metric, one, overall, plan, scored, spec, summarize

from graphgate.core.errors import BadRowsError, InputError
from graphgate.core.metrics.planning import check_metric_configs, features_needed, row_losses
from graphgate.core.metrics.scored import Scored

LABELS, SCORES = BINARY["label"], np.array(BINARY["p"])
LOGITS = np.log(SCORES / (1 - SCORES))
B = scored(LABELS, SCORES)
CHANCES = np.array([[0.7, 0.2, 0.1], [0.1, 0.8, 0.1], [0.2, 0.2, 0.6], [0.6, 0.3, 0.1]])
C = scored([0, 1, 2, 1], CHANCES)
MACRO = "aggregate { macro_average: true }"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (spec("Presicion"), r'did you mean "Precision".*metrics_specs\[0\].metrics\[0\]'),
        (spec(metric("auc_precision_recall")), 'did you mean "AUCPrecisionRecall"'),
        (spec("Bleu"), "Bleu is not supported"),
        (spec(metric("Recall", treshold=0.5)), 'no argument "treshold"; did you mean "thresholds"'),
        (spec(metric("AUC", multi_label=True)), 'no argument "multi_label"'),
        (spec(metric("Recall", thresholds="high")), "needs a number, or a list of them"),
        (spec(metric("Recall", thresholds=[])), "needs a number"),
        (spec(metric("Recall", thresholds=float("nan"))), "needs a number"),
        (spec(metric("Recall", top_k=0)), "needs a whole number from 1"),
        (spec(metric("AUC", num_thresholds=10**9)), "from 2 to 1,000,000"),
        (spec(metric("PrecisionAtRecall", recall=70)), "from 0 to 1"),
        (spec("PrecisionAtRecall"), 'needs the argument "recall"'),
        (spec('metrics { class_name: "AUC" config: "name: x" }'), "not JSON"),
        (spec("MinLabelPosition"), "query_key"),
        (spec(metric("Recall", top_k=1), "binarize { top_k_list { values: 2 } }"), "keep one"),
        (spec(metric("Recall", class_id=1), MACRO), "keep one"),
        (spec("Recall", "binarize { k_list { values: 0 } }"), "binarize.k_list"),
        (spec("Recall", "aggregate {}"), "set one of"),
        (spec("Recall", 'output_weights { key: "a" value: 0 }'), "every weight is 0"),
    ],
)
def test_mistakes_that_need_no_data(text, message):
    with pytest.raises(InputError, match=message):
        check_metric_configs(config(text))


@pytest.mark.parametrize(
    ("text", "rows", "message"),
    [
        (spec("Precision", metric("Precision", thresholds=0.3)), B, 'both would be reported as "precision"'),
        (spec("AUC"), scored(None, SCORES), "needs labels"),
        (spec("SparseCategoricalAccuracy"), B, "has one column"),
        (spec("Accuracy"), B, "use BinaryAccuracy"),
        (spec("Accuracy"), C, "use SparseCategoricalAccuracy"),
        (spec(metric("Recall", class_id=1)), B, "has one column"),
        (spec(metric("Recall", class_id=3)), C, "there is no class 3"),
        (spec("CalibrationPlot", MACRO), C, "no macro average"),
        (spec("AUC"), scored(["a"], ["b"]), "is text"),
        (spec("AUC"), scored(LABELS, np.column_stack([-LOGITS, LOGITS])), "do not add up to 1.*from_logits"),
        (spec("AUC"), scored(["cat", "dog"], [0.1, 0.2]), "class_names"),
        (spec("MeanSquaredError"), scored(np.ones((2, 3)), [0.1, 0.2]), r"shape \[3\] .* shape \[1\]"),
        (spec("MeanSquaredError"), scored([0.5, 1.5], np.ones((2, 3))), "a class is a whole number"),
        (spec(metric("AUC", thresholds=[0.5])), B, "one threshold makes no curve"),
        (spec(metric("Recall", thresholds=[0.5], num_thresholds=9)), B, "keep one"),
        (spec(metric("CalibrationPlot", left=2)), B, "not below"),
        *[
            (spec(name), scored(LABELS, LOGITS), "needs probabilities.*from_logits")
            for name in ("BinaryCrossentropy", "BinaryAccuracy", "Calibration", metric("AUC", num_thresholds=200))
        ],
    ],
)
def test_mistakes_that_the_first_rows_show(text, rows, message):
    with pytest.raises(InputError, match=message):
        plan(text, rows)


@pytest.mark.parametrize(
    ("text", "rows", "message"),
    [
        (spec("AUC"), scored([0, 2, 1], [0.1, 0.2, 0.3]), "is 2, but AUC"),
        (spec("AUC"), scored([0, [], 1], [0.1, 0.2, 0.3]), "is missing"),
        (spec("MeanLabel"), scored([0, np.nan, 1], [0.1, 0.2, 0.3]), "is nan"),
        (spec("CategoricalAccuracy"), scored([0, 3, 1], CHANCES[:3]), "from 0 to 2"),
        (spec(metric("Mean", feature_key_path=["features", "x"])), scored(None, [0.0] * 3, x=[1, [], 2]), "missing"),
        (spec("QueryStatistics", 'query_key: "q"'), scored(None, [0.0] * 3, q=[1, [1, 2], 2]), "has 2 value"),
    ],
)
def test_a_bad_row_passes_planning_and_is_named_by_the_check(text, rows, message):
    planned = plan(text, rows)
    with pytest.raises(BadRowsError, match=message) as caught:
        planned.check(rows)
    assert caught.value.rows.tolist() == [1]


def test_a_query_has_one_weight():
    with pytest.raises(InputError, match='query q="a" have different weights'):
        measure(spec("MinLabelPosition", 'query_key: "q"'), scored([0, 1], [0.1, 0.2], [1, 2], q=["a", "a"]))


def test_logits_suit_areas_and_given_thresholds():
    found = overall(spec("AUC", metric("BinaryAccuracy", threshold=0)), scored(LABELS, LOGITS))
    assert found == {"auc": 0.8125, "binary_accuracy": 0.75}


@pytest.mark.parametrize("labels", [LABELS, np.eye(2)[LABELS], ["yes" if label else "no" for label in LABELS]])
def test_a_two_column_softmax_is_its_second_column(labels):
    text = spec("AUC", "Precision", "Calibration", "BinaryCrossentropy")
    assert overall(text, scored(labels, np.column_stack([1 - SCORES, SCORES]))) == overall(text, B)


@pytest.mark.parametrize("name", ["CategoricalAccuracy", "SparseCategoricalAccuracy"])
@pytest.mark.parametrize("labels", [[0, 1, 2, 1], np.eye(3)[[0, 1, 2, 1]], ["c", "a", "b", "a"]])
def test_classes_may_be_ids_one_hot_or_names(name, labels):
    assert one('model_specs { class_names: ["c", "a", "b"] }' + spec(name), scored(labels, CHANCES)) == 0.75


def test_a_list_of_class_names_is_a_multi_label():
    rows = scored([["a", "b"], ["b"], ["c"], ["a"]], CHANCES)
    assert one('model_specs { class_names: ["a", "b", "c"] }' + spec("Recall"), rows) == 0.8


def test_padding_is_never_scored():
    padding = "model_specs { padding_options { label_int_padding: -1 prediction_int_padding: -1 } }"
    rows = scored([[1, 2, 3], [4]], np.array([[1, 2, 0], [4, -1, -1]]))
    assert overall(padding + spec("Accuracy", "ExampleCount"), rows) == {"accuracy": 0.75, "example_count": 2}


def test_the_same_metric_twice_is_one_value_with_both_places():
    planned = plan(spec("AUC") + spec(metric("AUC", "tf_keras.metrics", curve="ROC", dtype="float32")), B)
    assert [(each.key.name, each.spec_index) for each in planned.metrics] == [("auc", 0), ("auc", 1)]


def test_keys_of_classes_ranks_averages_and_weightings():
    text = spec("Recall", "binarize { class_ids { values: [1] } k_list { values: 1 } top_k_list { values: 2 } }", MACRO)
    text += spec("Recall", "aggregate { weighted_macro_average: true }") + spec(
        "Recall", "binarize { class_ids { values: [1, 2] } }"
    )
    assert overall(text, C) == pytest.approx(
        {
            "recall[class_id=1]": 0.5,
            "recall[class_id=2]": 1,
            "recall[k=1]": 1,
            "recall[top_k=2]": 1,
            "recall[macro_average]": 2.5 / 3,
            "recall[weighted_macro_average]": 0.75,
        }
    )
    both = spec("ExampleCount", "example_weights { weighted: true unweighted: true }")
    assert overall(both, scored(None, [0.1, 0.2], [2, 3])) == {"example_count[weighted]": 5, "example_count": 2}


def test_a_class_that_a_slice_lacks_is_left_out_of_a_macro_average_unless_it_is_listed():
    rows, listed = C.take(np.array([0, 1, 3])), "class_weights { key: 0 value: 1 } class_weights { key: 2 value: 1 }"
    assert one(spec("Recall", MACRO), rows) == 0.75
    [scalar] = measure(spec("Recall", f"aggregate {{ macro_average: true {listed} }}"), rows).scalars.values()
    assert np.isnan(scalar.value[0]) and scalar.undefined_by_labels[0]


def test_outputs_are_averaged_and_every_candidate_is_set_against_the_baseline():
    errors = {"new": (1, 5), "old": (2, 2), "other": (0, 0)}
    heads = {
        (model, output): head([0.0], [1.0 * error])
        for model in errors
        for output, error in zip("ab", errors[model], strict=True)
    }
    weights = 'output_names: ["a", "b"] output_weights { key: "a" value: 3 } output_weights { key: "b" value: 1 }'
    found = overall(
        TWO_MODELS + 'model_specs { name: "other" }' + spec(metric("MeanAbsoluteError", name="e"), weights),
        Scored(heads),
    )
    assert len(found) == 15
    assert [found[key] for key in ("new e", "new e[diff]", "new e[b, diff]", "other e[diff]")] == [2, 0, 3, -2]


def test_structured_values_have_differences_and_plots_do_not():
    rows = Scored({("new", ""): head(LABELS, SCORES), ("old", ""): head(LABELS, SCORES / 2)})
    values = measure(
        TWO_MODELS + spec(metric("ConfusionMatrixAtThresholds", thresholds=[0.5]), "CalibrationPlot"), rows
    )
    assert [matrices.tp.item() for matrices in values.structured.values()] == [3, 0, 3]
    assert not any(key.is_diff for key in values.plots)


@pytest.mark.parametrize(
    ("rows", "expected", "first_loss"),
    [
        (B, {"auc": 0.8125, "binary_accuracy": 0.75, "example_count": 8}, -np.log(0.9)),
        (scored(LABELS, LOGITS), {"auc": 0.8125}, -np.log(0.9)),
        (C, {"sparse_categorical_accuracy": 0.75}, -np.log(0.7)),
        (scored([4.0, 2, 3, 1], [6.0, 2, 3, 1]), {"r2_score": 0.2, "mean_absolute_error": 0.5}, 4),
        (scored([3, 2], [1, 2]), {"accuracy": 0.5}, 1),
        (scored(["a", "b"], ["a", "c"]), {"accuracy": 0.5}, 0),
    ],
)
def test_default_metrics_and_row_losses_suit_the_labels(rows, expected, first_loss):
    found = overall("", rows, defaults=True)
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert row_losses(plan("", rows, defaults=True), rows)[""][0] == pytest.approx(first_loss)


def test_a_default_gives_way_to_a_listed_metric_of_its_name():
    assert overall(spec(metric("Recall", thresholds=0.25)), B, defaults=True)["recall"] == 1


def test_the_reports_histogram_agrees_with_the_threshold_of_a_rate():
    rows = scored([1, 1], [0.5, 0.51])
    planned = plan(spec("Recall"), rows, report_plots=True)
    [histogram] = planned.report_curves(summarize(planned, rows, membership(np.array([0, 0])))).values()
    assert histogram.weights[0, histogram.edges[:-1] >= 0.5].sum() == 1


def test_features_needed():
    text = spec('query_key: "q"', metric("NDCG", gain_key="g"), metric("Mean", feature_key_path=["features", "age"]))
    assert features_needed(config(text)) == {
        "q": "metrics_specs[0].query_key",
        "g": "metrics_specs[0].metrics[0].config",
        "age": "metrics_specs[0].metrics[1].config",
    }


def test_checking_a_config_imports_nothing_heavy():
    script = "import sys, graphgate.core.metrics.planning; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"pandas", "scipy", "apache_beam", "tensorflow"} & set(loaded)


def test_sequences_of_unequal_length_take_their_width_from_the_labels():
    rows = scored([[0, 1, 2], [1]], [CHANCES[:3].ravel().tolist(), CHANCES[3].tolist()])
    assert one(spec("SparseCategoricalAccuracy"), rows) == 0.75
