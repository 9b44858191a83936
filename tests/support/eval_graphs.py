"""Writes EvalSavedModels of each generation with TensorFlow's own builder, and the rows that they are tried on."""

from dataclasses import dataclass, field

import numpy as np
import tensorflow as tf

from graphgate.core.graph import add_node, add_node_map

v1 = tf.compat.v1

_random = np.random.default_rng(0)
ROWS = {
    "x": _random.normal(size=60).astype(np.float32),
    "label": _random.integers(0, 2, 60),
    "region": _random.choice(["north", "south", "west"], 60, p=[0.6, 0.3, 0.1]),
    "tags": [["a", "b", "c"][: row % 4] or None for row in range(60)],
}
SCORES = 1 / (1 + np.exp(-2.0 * ROWS["x"]))


@dataclass
class EvalGraph:
    features: dict
    labels: object  # a tensor, a dict or None
    predictions: object
    metrics: dict = field(default_factory=dict)
    input_refs: object = None
    iterator_initializer: object = None


def parse(records):
    spec = {
        "x": tf.io.FixedLenFeature([], tf.float32),
        "label": tf.io.FixedLenFeature([], tf.int64),
        "region": tf.io.FixedLenFeature([], tf.string),
        "tags": tf.io.VarLenFeature(tf.string),
    }
    return tf.io.parse_example(records, spec)


def logits_of(x):
    return x * v1.get_variable("weight", initializer=2.0)


def state(initial, resource=True):
    keys = [v1.GraphKeys.LOCAL_VARIABLES, v1.GraphKeys.METRIC_VARIABLES]
    return v1.Variable(initial, trainable=False, collections=keys, use_resource=resource, name="state")


def running_sum(amount, initial=0.0, resource=True):
    total = state(initial, resource)
    return tf.identity(total), tf.identity(total.assign_add(amount))


def running_max(values):
    largest = state(0.0)
    return tf.identity(largest), tf.identity(largest.assign(tf.maximum(largest, tf.reduce_max(values))))


def classifier(records, more_metrics=lambda features, scores: {}):
    """Its scores are SCORES."""
    features = parse(records)
    labels, logits = features["label"], logits_of(features["x"])
    scores = tf.sigmoid(logits)
    losses = tf.nn.sigmoid_cross_entropy_with_logits(tf.cast(labels, tf.float32), logits)
    metrics = {
        "accuracy": v1.metrics.accuracy(labels, tf.cast(scores > 0.5, tf.int64)),
        "loss/mean": v1.metrics.mean(losses),
        "tag_count": running_sum(tf.size(features["tags"].values, tf.int64), np.int64(0), resource=False),
        "by_label": running_sum(tf.reduce_sum(tf.one_hot(labels, 2), axis=0), [0.0, 0.0], resource=False),
    }
    return EvalGraph(features, labels, scores, metrics | more_metrics(features, scores))


def classifier_metrics(rows):
    """What the classifier's metrics are on these rows of ROWS."""
    labels, scores = ROWS["label"][rows], SCORES[rows]
    return {
        "accuracy": np.mean((scores > 0.5) == labels),
        "loss/mean": -np.mean(np.log(np.where(labels, scores, 1 - scores))),
        "tag_count": sum(len(ROWS["tags"][row] or ()) for row in np.arange(60)[rows]),
        "by_label": np.bincount(labels, minlength=2),
    }


def write_eval_graph(path, build=classifier, generation=3):
    graph = tf.Graph()
    with graph.as_default(), v1.Session() as session:
        records = v1.placeholder(tf.string, [None], "records")
        parts = build(records)
        _add_nodes(graph, "label_graph/features", parts.features, "")
        _add_nodes(graph, "label_graph/labels", parts.labels, "__labels")
        if generation == 1:
            add_node(graph, "evaluation_only/label_graph/input_example", records)
            _add_nodes(graph, "predictions", parts.predictions, "__predictions")
            metrics = {name: {"value_op": value, "update_op": op} for name, (value, op) in parts.metrics.items()}
            add_node_map(graph, "evaluation_only/metrics", metrics)
        else:
            graph.add_to_collection("evaluation_only/metadata/tfma_version", b"0.11.0")
            if parts.input_refs is not None:
                add_node(graph, "evaluation_only/label_graph/example_ref", parts.input_refs)
        signatures = {} if generation == 1 else {"eval": _signature(records, parts, generation)}
        session.run(v1.global_variables_initializer())
        builder = v1.saved_model.Builder(str(path))
        builder.add_meta_graph_and_variables(
            session,
            ["serve" if generation == 1 else "eval"],
            signatures,
            main_op=tf.group(v1.local_variables_initializer(), v1.tables_initializer()),
        )
        builder.save()
    return str(path)


def _add_nodes(graph, path, tensors, bare_key):
    named = {} if tensors is None else tensors if isinstance(tensors, dict) else {bare_key: tensors}
    add_node_map(graph, f"evaluation_only/{path}", {key: {"node": tensor} for key, tensor in named.items()})


def _prefixed(prefix, tensors):
    if not isinstance(tensors, dict):
        return {} if tensors is None else {prefix: tensors}
    return {"/".join([prefix, *([key] if isinstance(key, str) else key)]): value for key, value in tensors.items()}


def _signature(records, parts, generation):
    inputs = {"anything": records}
    if generation == 3:
        inputs = {
            "inputs/examples": records,
            "input_refs": tf.range(tf.size(records)) if parts.input_refs is None else parts.input_refs,
            "tfma/version": tf.constant("0.46.0"),
            **_prefixed("features", parts.features),
            **_prefixed("labels", parts.labels),
        }
        if parts.iterator_initializer is not None:
            inputs["iterator_initializer"] = tf.constant(parts.iterator_initializer.name)
    outputs = _prefixed("predictions", parts.predictions)
    for name, (value, update) in parts.metrics.items():
        outputs |= {f"metrics/{name}/value": value, f"metrics/{name}/update_op": update}
    infos = (
        {key: v1.saved_model.build_tensor_info(tensor) for key, tensor in side.items()} for side in (inputs, outputs)
    )
    return v1.saved_model.build_signature_def(*infos, "tensorflow/supervised/eval")
