"""TFMA 0.52's own answers for eight configs, against the records that we write for the same configs and rows.

Everything must match but for the deliberate differences, each of which is asserted on both sides.
"""

import json
import math
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
from google.protobuf.message import Message
from sklearn.metrics import roc_auc_score

from graphgate.components import Evaluator, load_evaluation
from graphgate.core.config.loading import load_config
from graphgate.core.results.results_pb2 import MetricsForSlice, PlotsForSlice
from graphgate.core.results.tfma_keys import key_of
from graphgate.core.results.tfma_reading import read_messages
from graphgate.core.results.validation_result_pb2 import ValidationResult
from graphgate.core.slicing.keys import decode_key

BASELINE_CASES = ["baseline_refused", "baseline_blessed"]
CASES = ["binary", "binary_edges", "multiclass", "multilabel", "regression", "ranking", *BASELINE_CASES]

DEFAULT_AREAS = ("auc", "auc_precision_recall", "auc_by_support")
CLASS_PLOT = "multi_class_confusion_matrix_plot"
VALUE = ("double_value", "value")
# TFMA gives 0 for these on the slice with no negatives.
NEED_BOTH_CLASSES = (
    "auc",
    "auc_200",
    "auc_majoring",
    "auc_minoring",
    "recall_at_false_positive_rate",
    "sensitivity_at_specificity",
)


def close(expected):
    return pytest.approx(expected, rel=1e-5, abs=1e-9, nan_ok=True)  # TFMA sums some values in float32


def numbers(message, path=()):
    """Every number in a message by its path, those that protobuf leaves out for being 0 too."""
    for field in message.DESCRIPTOR.fields:
        if field.has_presence and not message.HasField(field.name):
            continue
        value = getattr(message, field.name)
        items = enumerate(value) if field.is_repeated else [("", value)]
        if field.name == "entries":  # of a sparse matrix, in no fixed order
            items = [((cell.actual_class_id, cell.predicted_class_id), cell) for cell in value]
        for index, item in items:
            place = (*path, f"{field.name}{index}")
            if isinstance(item, Message):
                yield from numbers(item, place)
            elif item != "":
                yield place, item


def read(folder):
    """{(slice, key): {path: number}}, of metrics and plots."""
    found = {}
    for stem, kind in (("metrics", MetricsForSlice), ("plots", PlotsForSlice)):
        for record in read_messages(str(folder), stem, kind):
            for entry in record.metric_keys_and_values if stem == "metrics" else record.plot_keys_and_values:
                place = decode_key(record.slice_key.SerializeToString()), key_of(entry.key)
                assert place not in found
                found[place] = dict(numbers(entry.value))
    return found


def read_rows(path):
    import tensorflow as tf

    examples = map(tf.train.Example.FromString, tf.data.TFRecordDataset(str(path), "GZIP").as_numpy_iterator())
    return [
        {name: list(getattr(each, each.WhichOneof("kind") or "bytes_list").value) for name, each in features.items()}
        for features in (example.features.feature for example in examples)
    ]


def on_tfmas_terms(config):
    """Asks for what TFMA gave unasked: its grid for areas, and in the class plot the class matrix's threshold."""
    for metric in (metric for spec in config.metrics_specs for metric in spec.metrics):
        arguments = json.loads(metric.config or "{}")
        if metric.class_name in ("AUC", "AUCPrecisionRecall"):
            metric.config = json.dumps({"num_thresholds": 10_000, **arguments})
        elif metric.class_name == "MultiClassConfusionMatrixPlot":
            assert arguments == {"thresholds": [0.0, 0.6]}
            metric.config = json.dumps({"thresholds": [0.5]})
    return config


@pytest.fixture(scope="module")
def case_named(parity, tmp_path_factory):
    @cache
    def run(name):
        source, output = parity / name, tmp_path_factory.mktemp(name)
        examples, config = source / "examples.tfrecord.gz", source / "eval_config.pbtxt"
        Evaluator(examples, config).run(output / "unchanged")
        Evaluator(examples, on_tfmas_terms(load_config(config))).run(output / "on_grid")
        theirs = {
            # TFMA keys a weighted macro average as a plain one.
            (where, replace(key, aggregation="weighted_macro_average") if "by_support" in key.name else key): value
            for (where, key), value in read(source / "tfma_output").items()
        }
        ours = {variant: read(output / variant) for variant in ("unchanged", "on_grid")}
        return SimpleNamespace(
            source=source, output=output, config=load_config(config), rows=read_rows(examples), theirs=theirs, **ours
        )

    return run


def scored(case, where, key):
    """The slice's labels and scores as [rows, classes], and its weights."""
    [spec] = [spec for spec in case.config.model_specs if spec.name == key.model_name]
    rows = [row for row in case.rows if all(value in row.get(feature, ()) for feature, value in where)]
    labels, scores = (np.array([row[name] for row in rows]) for name in (spec.label_key, spec.prediction_key))
    if labels.shape != scores.shape:
        labels = labels == np.arange(scores.shape[1])
    weights = np.array([row[spec.example_weight_key][0] if key.example_weighted else 1 for row in rows])
    return labels, scores, weights


def pr_area(labels, scores, sample_weight):
    """TFMA's interpolation, with a threshold at every score."""
    area = tp = predicted = 0.0
    for score in np.unique(scores[sample_weight > 0])[::-1]:
        gained, added = sample_weight[scores == score] @ labels[scores == score], sample_weight[scores == score].sum()
        growth = math.log((predicted + added) / predicted) if predicted else 0
        area += gained / added * (gained + (tp - gained / added * predicted) * growth)
        tp, predicted = tp + gained, predicted + added
    return area / tp


def exact_area(case, where, key):
    if key.is_diff:
        own = replace(key, is_diff=False)
        return exact_area(case, where, own) - exact_area(case, where, replace(own, model_name="baseline"))
    area = pr_area if key.name == "auc_precision_recall" else roc_auc_score
    labels, scores, weights = scored(case, where, key)
    if key.aggregation == "micro_average":
        return area(labels.ravel(), scores.ravel(), sample_weight=np.repeat(weights, scores.shape[1]))
    by_class = [area(y, p, sample_weight=weights) for y, p in zip(labels.T, scores.T, strict=True)]
    if not key.aggregation:
        return by_class[key.class_id or 0]
    [listed] = [spec.aggregate for spec in case.config.metrics_specs if getattr(spec.aggregate, key.aggregation)]
    shares = np.array([share for _, share in sorted(listed.class_weights.items())])
    return np.average(by_class, weights=shares * (weights @ labels if listed.weighted_macro_average else 1))


def has_one_class(where, key):
    return where == (("label", 1),) and key.name in NEED_BOTH_CLASSES


def expected_of_us(case, where, key):
    """TFMA's value, or what we deliberately give in its place."""
    theirs = case.theirs[where, key]
    if has_one_class(where, key):
        assert theirs == {VALUE: 0}
        return {VALUE: math.nan}
    if key.name == "binary_crossentropy" and math.isnan(theirs[VALUE]):  # a score of 0 or 1; we clip as Keras does
        assert np.isin(scored(case, where, key)[1], [0, 1]).any()
        return case.theirs[where, replace(key, name="keras_binary_crossentropy")]
    if key.name == "score_distribution_plot":  # TFMA leaves in rates that it computed with the scores as labels
        leftovers = ("false_positive_rate", "f1", "accuracy", "false_omission_rate")
        return {path: 0 if path[-1] in leftovers else number for path, number in theirs.items()}
    return theirs


@pytest.mark.parametrize("name", CASES)
def test_every_metric_and_plot_matches_on_tfmas_grid(case_named, name):
    case = case_named(name)
    listed = [json.loads(path.read_text()) for path in case.source.glob("expected*.json")]
    assert len(case.theirs) == sum(len(entries) for entries in listed if isinstance(entries, list))
    assert case.on_grid.keys() == case.theirs.keys()
    for (where, key), ours in case.on_grid.items():
        assert ours == close(expected_of_us(case, where, key)), (where, key)


@pytest.mark.parametrize("name", CASES)
def test_the_unchanged_config_differs_only_by_exact_areas_and_the_class_plot(case_named, name):
    case = case_named(name)
    assert case.unchanged.keys() == case.theirs.keys()
    for (where, key), ours in case.unchanged.items():
        if key.name in DEFAULT_AREAS and not has_one_class(where, key):
            assert ours[VALUE] == pytest.approx(exact_area(case, where, key), abs=1e-9), (where, key)
        elif key.name != CLASS_PLOT:
            assert ours == close(expected_of_us(case, where, key)), (where, key)


def test_the_class_plot_has_the_thresholds_that_were_asked_for(case_named):
    """TFMA's shows the threshold of the class matrix that is listed beside it."""
    case = case_named("multiclass")
    [key] = [key for where, key in case.unchanged if key.name == CLASS_PLOT and not where]
    labels, scores, weights = scored(case, (), key)
    expected = {}
    for threshold in (0.0, 0.6):
        predicted = np.where(scores.max(axis=1) > threshold, scores.argmax(axis=1), -1)
        for actual, guess, weight in zip(labels.argmax(axis=1), predicted, weights, strict=True):
            expected[threshold, actual, guess] = expected.get((threshold, actual, guess), 0) + weight
    ours, theirs = (
        load_evaluation(folder).plots.query(f"slice == 'Overall' and plot == '{CLASS_PLOT}'")
        for folder in (case.output / "unchanged", case.source / "tfma_output")
    )
    assert ours.set_index(["threshold", "actual", "predicted"])["weight"].to_dict() == close(expected)
    assert set(theirs["threshold"]) == {0.5}


def verdict_of(folder):
    """The ValidationResult without its failures, and their values by slice, key and threshold."""
    [result] = read_messages(str(folder), "validations", ValidationResult)
    failures = {
        (str(entry.slice_key), str(failure.metric_key), str(failure.metric_threshold), failure.message): (
            failure.metric_value.double_value.value
        )
        for entry in result.metric_validations_per_slice
        for failure in entry.failures
    }
    result.ClearField("metric_validations_per_slice")
    return result, failures


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("variant", ["unchanged", "on_grid"])
def test_the_verdict_matches(case_named, name, variant):
    case = case_named(name)
    (ours, our_failures), (theirs, failures) = map(verdict_of, (case.output / variant, case.source / "tfma_output"))
    assert ours == theirs and our_failures == close(failures)
    assert len(failures) == (3 if name == "baseline_refused" else 0)
    [marker] = (case.output / variant).glob("*BLESSED")
    assert marker.name == ("BLESSED" if theirs.validation_ok else "NOT_BLESSED")


@pytest.mark.parametrize("name", BASELINE_CASES)
def test_both_folders_load_to_the_same_frames(case_named, name):
    case = case_named(name)
    ours, theirs = map(load_evaluation, (case.output / "on_grid", case.source / "tfma_output"))
    assert ours.blessed == theirs.blessed
    ours_by_key, theirs_by_key = (
        each.metrics.set_index(["slice_values", "metric", "model", "is_diff"])["value"].to_dict()
        for each in (ours, theirs)
    )
    assert ours_by_key == close(theirs_by_key)
    assert sorted(ours.checks.query("outcome == 'failed'")["slice"]) == sorted(theirs.checks["slice"])
