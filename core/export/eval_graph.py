"""Writes Format-TFMA: the serving graph with features, labels and metrics added, as TFMA 0.12 to 0.46 define it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import tensorflow as tf
from tensorflow.core.protobuf.meta_graph_pb2 import MetaGraphDef, SignatureDef

from .. import storage
from ..data.column import Kind
from ..data.examples import DTYPES
from ..graph.collections import add_node, add_node_map
from ..graph.functions import drop_unused_functions
from ..graph.keys import Key
from ..graph.meta_graph import read_saved_model, signature_defs
from ..graph.nodes import find_tensor, tensor_info
from ..graph.writer import write_meta_graph
from .eval_metrics import Metrics, Task, mean, task_metrics
from .extension import extending
from .settings import EXAMPLES_INPUT, EXAMPLES_SIGNATURE

_FORMAT_VERSION = "0.46.0"  # the last release of TFMA that read this format
_COLLECTIONS = "evaluation_only"
_STATE_COLLECTIONS = (tf.compat.v1.GraphKeys.LOCAL_VARIABLES, tf.compat.v1.GraphKeys.METRIC_VARIABLES)


@dataclass(frozen=True)
class Label:
    name: str  # its key among the graph's labels, which ends its metrics' names; "" for a bare tensor
    feature: str
    kind: Kind
    width: int | None  # None if rows differ
    output: str | None  # the output that it is the truth for
    task: Task | None


def write_eval_graph(serving: str, folder: str, features: Mapping[str, Kind], labels: Sequence[Label]) -> list[str]:
    """Returns the names of the graph's metrics."""
    meta_graph = read_saved_model(serving).meta_graphs[0]
    served = SignatureDef()
    served.CopyFrom(meta_graph.signature_def[EXAMPLES_SIGNATURE])
    _strip(meta_graph)
    with extending(meta_graph, "evaluation") as graph:
        records = find_tensor(graph, served.inputs[EXAMPLES_INPUT])
        predictions = {name: find_tensor(graph, served.outputs[name]) for name in row_outputs(served)}
        # One parser each, so that a reader pays only for the features that it fetches.
        parsed = {name: _parse(records, name, kind, None) for name, kind in sorted(features.items())}
        truths = {label.name: _parse(records, label.feature, label.kind, label.width) for label in labels}
        metrics = _metrics(labels, truths, predictions)
        references = tf.range(tf.size(records), name="input_refs")

        inputs = {f"inputs/{EXAMPLES_INPUT}": records, "input_refs": references}
        inputs["tfma/version"] = tf.constant(_FORMAT_VERSION)
        inputs |= {f"features/{name}": tensor for name, tensor in parsed.items()}
        inputs |= {f"labels/{name}" if name else "labels": tensor for name, tensor in truths.items()}
        outputs = {f"predictions/{name}": tensor for name, tensor in predictions.items()}
        for name, (value, update) in metrics.items():
            outputs |= {f"metrics/{name}/value": value, f"metrics/{name}/update_op": update}
        signature = meta_graph.signature_def["eval"]
        signature.method_name = "tensorflow/supervised/eval"
        for infos, tensors in (signature.inputs, inputs), (signature.outputs, outputs):
            for name, tensor in tensors.items():
                infos[name].CopyFrom(tensor_info(tensor))

        _add_nodes(meta_graph, "label_graph/features", parsed)
        _add_nodes(meta_graph, "label_graph/labels", {name or "__labels": truth for name, truth in truths.items()})
        _add_nodes(meta_graph, "predictions", predictions)
        ops: dict[Key, dict[str, Any]] = {
            name: {"value_op": value, "update_op": update} for name, (value, update) in metrics.items()
        }
        add_node_map(meta_graph, f"{_COLLECTIONS}/metrics", ops)
        add_node(meta_graph, f"{_COLLECTIONS}/label_graph/example_ref", references)
        meta_graph.collection_def[f"{_COLLECTIONS}/metadata/tfma_version"].bytes_list.value.append(
            _FORMAT_VERSION.encode()
        )
        for collection in _STATE_COLLECTIONS:
            for variable in graph.get_collection(collection):
                meta_graph.collection_def[collection].bytes_list.value.append(variable.to_proto().SerializeToString())

    for name in ("variables", "assets"):
        storage.copy_folder(os.path.join(serving, name), os.path.join(folder, name))
    write_meta_graph(folder, meta_graph)
    return sorted(metrics)


def row_outputs(signature: SignatureDef) -> list[str]:
    """The outputs that can be predictions: dense, and not scalars."""
    return [
        name
        for name, info in sorted(signature.outputs.items())
        if info.name and (info.tensor_shape.dim or info.tensor_shape.unknown_rank or not info.HasField("tensor_shape"))
    ]


def _strip(meta_graph: MetaGraphDef) -> None:
    """Leaves the graph and the means to load it."""
    meta_graph.meta_info_def.tags[:] = ["eval"]
    meta_graph.ClearField("object_graph_def")
    drop_unused_functions(meta_graph.graph_def)
    for name in signature_defs(meta_graph):
        del meta_graph.signature_def[name]
    for name in list(meta_graph.collection_def):
        if name in _STATE_COLLECTIONS or name.startswith(f"{_COLLECTIONS}/"):
            del meta_graph.collection_def[name]


def _parse(records: tf.Tensor, name: str, kind: Kind, width: int | None) -> Any:
    feature = tf.io.VarLenFeature(DTYPES[kind]) if width is None else tf.io.FixedLenFeature([width], DTYPES[kind])
    return tf.io.parse_example(tf.reshape(records, [-1]), {name: feature})[name]


def _metrics(labels: Sequence[Label], truths: Mapping[str, Any], predictions: Mapping[str, tf.Tensor]) -> Metrics:
    # A reader may feed the listed tensors back, so the metrics read them through an Identity.
    scores = {
        name: tf.cast(tf.identity(tensor), tf.float64)
        for name, tensor in predictions.items()
        if tensor.dtype != tf.string
    }
    metrics: Metrics = {}
    for label in labels:
        head: Metrics = {}
        if label.output in scores:
            head["prediction/mean"] = mean(scores[label.output])
        if label.kind != "bytes" and label.width is not None:
            truth = tf.cast(tf.identity(truths[label.name]), tf.float64)
            head["label/mean"] = mean(truth)
            if label.task is not None and label.output in scores:
                head |= task_metrics(label.task, truth, tf.reshape(scores[label.output], [tf.shape(truth)[0], -1]))
        metrics |= {f"{name}/{label.name}" if label.name else name: ops for name, ops in head.items()}
    if not any(label.output in scores for label in labels):
        for name, score in scores.items():
            metrics["prediction/mean" if len(predictions) == 1 else f"prediction/mean/{name}"] = mean(score)
    return metrics


def _add_nodes(meta_graph: MetaGraphDef, path: str, tensors: Mapping[str, Any]) -> None:
    add_node_map(meta_graph, f"{_COLLECTIONS}/{path}", {name: {"node": tensor} for name, tensor in tensors.items()})
