"""Tiny data sets whose metrics can be worked out by hand, and models that return a feature."""

import json
from pathlib import Path

import pytest
from google.protobuf import text_format

from graphgate.core.config.config_pb2 import EvalConfig

# Accuracy is 0.75 and AUC 0.8125; both are 1 in the north and 0.5 in the south.
BINARY = {
    "p": [0.9, 0.8, 0.7, 0.6, 0.4, 0.3, 0.2, 0.1],
    "label": [1, 1, 0, 1, 0, 1, 0, 0],
    "region": ["north", "north", "south", "south", "north", "south", "south", "north"],
}


def repeated(columns, times):
    return {name: list(values) * times for name, values in columns.items()}


def config(text="", metrics=()):
    """A config from text, with one more metrics spec for the classes named."""
    parsed = text_format.Parse(text, EvalConfig())
    if metrics:
        parsed.metrics_specs.add(metrics=[{"class_name": name} for name in metrics])
    return parsed


def at_least(metric, bound, more=""):
    threshold = f"threshold {{ value_threshold {{ lower_bound {{ value: {bound} }} }} {more} }}"
    return f'metrics_specs {{ metrics {{ class_name: "{metric}" {threshold} }} }}'


def save_echo_model(path, output="score", change=lambda p: p):
    """A model that takes serialized tf.Examples and returns their feature `p`, changed."""
    import tensorflow as tf

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "examples")])
    def serve(examples):
        return {output: change(tf.io.parse_example(examples, {"p": tf.io.FixedLenFeature([1], tf.float32)})["p"])}

    module = tf.Module()
    module.serve = serve
    tf.saved_model.save(module, str(path), signatures=serve)
    return str(path)


def by_slice(evaluation, metric, **key):
    """One metric's values by slice name. `key` narrows it by other columns, such as `model`."""
    rows = evaluation.metrics[evaluation.metrics["metric"] == metric]
    for column, value in {"is_diff": False, **key}.items():
        rows = rows[rows[column] == value]
    assert rows["slice"].is_unique
    return dict(zip(rows["slice"], rows["value"], strict=True))


def assert_same_metrics(first, second, rel=1e-9):
    def values(evaluation):
        frame = evaluation.metrics.astype({"value": float})
        keys = frame[["slice", "metric", "model", "output", "class_id", "top_k", "is_diff"]].astype(str)
        return dict(zip(keys.itertuples(index=False), frame["value"], strict=True))

    assert values(first)
    assert values(first) == pytest.approx(values(second), rel=rel, nan_ok=True)


def read_verdict(folder):
    return json.loads(Path(folder, "verdict.json").read_text())
