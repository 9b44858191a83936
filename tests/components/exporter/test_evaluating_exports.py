"""Both folders of an export evaluate with no config, and the eval graph's own metrics are right."""

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from export_sources import ROWS, Scorer, example, expected_scores, write_examples, write_vocabulary
from sklearn import metrics

from graphgate.components.evaluator import Evaluator
from graphgate.components.exporter import Exporter
from graphgate.core.errors import InputError
from graphgate.core.graph import get_node_map_in_graph, read_saved_model
from graphgate.core.results.loading import load_evaluation

LABELS = np.array([row["label"] for row in ROWS])
SCORES = expected_scores().ravel()


def evaluate(output, examples, model, **settings):
    """Metric values by slice and name."""
    table = load_evaluation(Evaluator(examples, model=model, **settings).run(output)).metrics
    return {name: dict(zip(rows["metric"], rows["value"], strict=True)) for name, rows in table.groupby("slice")}


def echo(width, *heads):
    """A model whose outputs are the feature `p`."""
    module = tf.Module()
    module.serve = tf.function(lambda p: dict.fromkeys(heads or ["p"], p), [tf.TensorSpec([None, width], tf.float32)])
    return module


def graph_metrics(artifact, rows):
    """Runs the eval graph by its collections, a row at a time, with TensorFlow's own loader."""
    folder = f"{artifact}/Format-TFMA"
    with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
        meta_graph = tf.compat.v1.saved_model.load(session, ["eval"], folder)
        ops = get_node_map_in_graph(meta_graph, "evaluation_only/metrics", ["value_op", "update_op"], graph)
        records = meta_graph.signature_def["eval"].inputs["inputs/examples"].name
        for row in rows:
            session.run([op["update_op"] for op in ops.values()], {records: [example(row)]})
        return session.run({name: op["value_op"] for name, op in ops.items()})


@pytest.mark.parametrize("data_format", ["tfrecord", "table"])
def test_both_folders_evaluate_with_no_config(tmp_path, data_format):
    if data_format == "table":
        pytest.importorskip("tfx_bsl")
    examples = write_examples(tmp_path / "rows.tfrecord") if data_format == "tfrecord" else pd.DataFrame(ROWS)
    artifact = Exporter(Scorer(write_vocabulary(tmp_path)), examples, "label").run(tmp_path / "model")
    served = evaluate(tmp_path / "served", examples, artifact, label="label")["Overall"]
    assert served["auc"] == pytest.approx(metrics.roc_auc_score(LABELS, SCORES))

    own = evaluate(tmp_path / "own", examples, f"{artifact}/Format-TFMA", slices=["region"])
    north = np.array([row["region"] == "north" for row in ROWS])
    for name, rows in ("Overall", slice(None)), ("region=north", north):
        labels, scores = LABELS[rows], SCORES[rows]
        expected = {
            "accuracy": metrics.accuracy_score(labels, scores > 0.5),
            "precision": metrics.precision_score(labels, scores > 0.5),
            "recall": metrics.recall_score(labels, scores > 0.5),
            "auc": metrics.roc_auc_score(labels, scores),
            "binary_crossentropy": metrics.log_loss(labels, scores),
            "label/mean": labels.mean(),
            "prediction/mean": scores.mean(),
        }
        assert {metric: own[name][metric] for metric in expected} == pytest.approx(expected, abs=1e-6)


def test_the_collections_hold_features_labels_and_predictions(tmp_path):
    artifact = Exporter(echo(1), [example({"p": 0.5, "y": 1, "city": "Oslo"})], "y").run(tmp_path)
    (meta_graph,) = read_saved_model(f"{artifact}/Format-TFMA").meta_graphs
    with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
        tf.import_graph_def(meta_graph.graph_def, name="")
        paths = ["label_graph/features", "label_graph/labels", "predictions"]
        nodes = [get_node_map_in_graph(meta_graph, f"evaluation_only/{path}", ["node"], graph) for path in paths]
        records = meta_graph.signature_def["eval"].inputs["inputs/examples"].name
        features, labels, predictions = session.run(nodes, {records: [example({"p": 0.25, "y": 0, "city": "Rome"})]})
    assert {name: found["node"].values[0] for name, found in features.items()} == {"p": 0.25, "y": 0, "city": b"Rome"}
    assert (labels, predictions) == ({"__labels": {"node": 0}}, {"p": {"node": 0.25}})


THREE_CLASSES = [[0.7, 0.2, 0.1], [0.1, 0.8, 0.1], [0.2, 0.2, 0.6], [0.6, 0.3, 0.1]]


@pytest.mark.parametrize(
    ("predictions", "labels", "expected"),
    [
        (THREE_CLASSES, [0, 1, 2, 1], {"accuracy": 0.75}),
        (THREE_CLASSES, np.eye(3)[[0, 1, 2, 1]].tolist(), {"accuracy": 0.75}),
        ([[1.0], [2.0], [3.0], [6.0]], [1, 2, 3, 4], {"mean_squared_error": 1, "mean_absolute_error": 0.5}),
        ([[-2.0], [3.0]], [0, 1], {"mean_squared_error": 4, "mean_absolute_error": 2}),  # logits are not probabilities
        ([[0.25], [0.75]], ["no", "yes"], {}),
        ([[0.25], [0.75]], [[1, 2], [3]], {}),
    ],
)
def test_the_metrics_suit_the_task(tmp_path, predictions, labels, expected):
    rows = [{"p": p, "y": y} for p, y in zip(predictions, labels, strict=True)]
    found = graph_metrics(Exporter(echo(len(predictions[0])), list(map(example, rows)), "y").run(tmp_path), rows)
    assert found.pop("prediction/mean") == pytest.approx(np.mean(predictions))
    assert {name: value for name, value in found.items() if name != "label/mean"} == pytest.approx(expected)


def test_auc_resolves_scores_that_crowd_near_zero(tmp_path):
    random = np.random.default_rng(0)
    labels = random.integers(0, 2, 300)
    scores = 1e-4 * np.exp(random.normal(labels))
    rows = [{"p": float(p), "y": int(y)} for p, y in zip(scores, labels, strict=True)]
    found = graph_metrics(Exporter(echo(1), list(map(example, rows)), "y").run(tmp_path), rows)
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(labels, scores), abs=1e-3)


def test_a_label_that_the_sample_did_not_foresee_is_an_error(tmp_path):
    artifact = Exporter(echo(1), [example({"p": 0.5, "y": 1})], "y").run(tmp_path / "model")
    with pytest.raises(tf.errors.InvalidArgumentError, match="not 0 or 1"):
        graph_metrics(artifact, [{"p": 0.5, "y": 2}])


def test_a_label_for_each_head(tmp_path):
    rows = [{"p": 0.9, "bought": 1, "clicked": 0}, {"p": 0.2, "bought": 0, "clicked": 0}]
    records = list(map(example, rows))
    with pytest.raises(InputError, match="write it as OUTPUT=bought"):
        Exporter(echo(1, "buy", "click"), records, "bought").run(tmp_path / "model")
    artifact = Exporter(echo(1, "buy", "click"), records, {"buy": "bought", "click": "clicked"}).run(tmp_path / "model")
    found = evaluate(tmp_path / "own", records, f"{artifact}/Format-TFMA")["Overall"]
    assert (found["accuracy/buy"], found["accuracy/click"]) == (1, 0.5)


def test_an_eval_graph_with_no_label(tmp_path):
    artifact = Exporter(echo(1)).run(tmp_path / "model")
    records = [example({"p": 0.25}), example({"p": 0.75})]
    assert evaluate(tmp_path / "own", records, f"{artifact}/Format-TFMA")["Overall"]["prediction/mean"] == 0.5
