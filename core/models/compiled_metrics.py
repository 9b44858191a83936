"""The loss and metrics that a tf-keras model was compiled with, read from its SavedModel without importing Keras."""

import json
import re
from collections.abc import Iterator
from typing import Any

from google.protobuf.message import DecodeError

from .. import storage
from ..config.config_pb2 import MetricConfig

# Keras adds these to the loss that it reports, and they cannot be computed from labels and predictions.
_PENALTY = re.compile(r'_regularizer": \{|"class_name": "AddLoss"')
_ABBREVIATIONS = {
    "mse": "MeanSquaredError",
    "mae": "MeanAbsoluteError",
    "mape": "MeanAbsolutePercentageError",
    "msle": "MeanSquaredLogarithmicError",
    "bce": "BinaryCrossentropy",
    "kld": "KLDivergence",
    "kl_divergence": "KLDivergence",
    "auc": "AUC",
}
# Arguments that Keras records though they change nothing here.
_NEUTRAL = {"from_logits": False, "label_smoothing": 0, "axis": -1, "multi_label": False}
_BOOKKEEPING = ("dtype", "reduction", "fn")


def read_compiled_metrics(folder: str, meta_graph: Any) -> tuple[MetricConfig, ...]:
    """For a model with one output. Nothing for any other kind of SavedModel."""
    metadata = _metadata(folder, meta_graph)
    try:
        training = json.loads(metadata[0]).get("training_config") if metadata else None
    except (ValueError, AttributeError):  # the metadata of some other library
        return ()
    if not training:
        return ()
    losses = [_config(loss, "") for loss in _leaves(training.get("loss"))]
    loss_class = losses[0].class_name if losses else ""
    metrics = [
        _config(item, loss_class) for item in _leaves([training.get("metrics"), training.get("weighted_metrics")])
    ]
    if len(losses) == 1 and not training.get("loss_weights") and not any(map(_PENALTY.search, metadata)):
        losses[0].config = json.dumps(json.loads(losses[0].config) | {"name": "loss"})
        metrics.insert(0, losses[0])
    return tuple(metrics)


def _metadata(folder: str, meta_graph: Any) -> list[str]:
    """The JSON of each object, the model's own first. TF 2.5 moved it to a file of its own."""
    path = storage.join(folder, "keras_metadata.pb")
    if not storage.exists(path):
        return [node.user_object.metadata for node in meta_graph.object_graph_def.nodes]
    from tensorflow.python.keras.protobuf import saved_metadata_pb2

    try:
        nodes = saved_metadata_pb2.SavedMetadata.FromString(storage.read_bytes(path)).nodes
    except DecodeError:  # serving does not read this file either
        return []
    return [node.metadata for node in sorted(nodes, key=lambda node: node.node_id)]


def _leaves(nest: Any) -> Iterator[Any]:
    """The names and serialized objects in nested lists, and in dicts keyed by output."""
    if isinstance(nest, dict) and nest.get("class_name") == "__tuple__":
        nest = nest["items"]
    if isinstance(nest, str) or (isinstance(nest, dict) and "class_name" in nest):
        yield nest
    elif isinstance(nest, list | dict):
        for item in nest.values() if isinstance(nest, dict) else nest:
            yield from _leaves(item)


def _config(item: Any, loss_class: str) -> MetricConfig:
    arguments: dict[str, Any]
    if isinstance(item, str):
        function, arguments = item, {"name": item.lower()}
    else:
        arguments = item["config"] if isinstance(item.get("config"), dict) else {}
        function = str(arguments.get("fn") if item["class_name"] == "MeanMetricWrapper" else item["class_name"])
    if function in ("accuracy", "acc"):  # Keras picks the kind to suit the loss
        kinds = ("Binary", "SparseCategorical", "Categorical")
        function = next((kind for kind in kinds if loss_class.startswith(kind)), "") + "Accuracy"
    class_name = _ABBREVIATIONS.get(function.lower()) or re.sub(r"(?:^|_)(\w)", lambda m: m.group(1).upper(), function)
    kept = {
        name: value
        for name, value in arguments.items()
        if name not in _BOOKKEEPING and value is not None and value != _NEUTRAL.get(name)
    }
    return MetricConfig(class_name=class_name, config=json.dumps(kept))
