"""Which tensor is which in an EvalSavedModel, in any of the format's three generations.

Generation 1 says it all in collections. Generation 2 moves the input, predictions and metrics to the `eval`
signature. Generation 3 lists the features and labels there too, as inputs that are meant to be fetched.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..errors import ModelError
from .collections import get_node_map, get_node_wrapped_tensor_info, naming_collection
from .dataflow import Dataflow, node_name
from .keys import flat_name
from .nodes import tensor_name, unwrap_node

EVAL_TAG = "eval"
EVAL_SIGNATURE = "eval"

INPUT_EXAMPLE = "evaluation_only/label_graph/input_example"
FEATURES = "evaluation_only/label_graph/features"
LABELS = "evaluation_only/label_graph/labels"
EXAMPLE_REF = "evaluation_only/label_graph/example_ref"
PREDICTIONS = "evaluation_only/predictions"
METRICS = "evaluation_only/metrics"
VERSION = "evaluation_only/metadata/tfma_version"


@dataclass(frozen=True)
class MetricOps:
    value: str
    update: str


@dataclass(frozen=True)
class EvalLayout:
    """Tensors by name, or as a TensorInfo where they may be sparse. Tuple keys are joined with `/`."""

    generation: int
    records: str
    features: Mapping[str, Any]
    labels: Mapping[str, Any]  # a bare tensor is ""
    predictions: Mapping[str, Any]  # a bare tensor is "predictions"
    metrics: Mapping[str, MetricOps]
    record_of_row: str | None = None
    iterator_initializer: str | None = None  # the op that takes the records, where an iterator deals them out


def eval_generation(meta_graph: Any) -> int | None:
    """None for any other graph, a plain Estimator `eval` export included: that names no features."""
    if EVAL_SIGNATURE in meta_graph.signature_def:
        inputs = meta_graph.signature_def[EVAL_SIGNATURE].inputs
        if "tfma/version" in inputs:
            return 3
        if len(inputs) == 1 and VERSION in meta_graph.collection_def:
            return 2
    return 1 if INPUT_EXAMPLE in meta_graph.collection_def else None


def read_eval_layout(meta_graph: Any) -> EvalLayout:
    generation = eval_generation(meta_graph)
    if generation is None:
        raise ModelError("the graph is not an EvalSavedModel: it does not say which tensors are its features")
    if generation == 3:
        return _from_signature(meta_graph)

    features = _infos(meta_graph, FEATURES)
    labels = _rename_bare(_infos(meta_graph, LABELS), "__labels", "")
    record_of_row = _single(meta_graph, EXAMPLE_REF) if EXAMPLE_REF in meta_graph.collection_def else None
    if generation == 2:
        signature = meta_graph.signature_def[EVAL_SIGNATURE]
        (records,) = (tensor_name(info.name) for info in signature.inputs.values())
        predictions, metrics = _group(signature.outputs, "predictions"), _metrics(signature.outputs)
    else:
        records = _single(meta_graph, INPUT_EXAMPLE)
        predictions = _rename_bare(_infos(meta_graph, PREDICTIONS), "__predictions", "predictions")
        values, updates = (_infos(meta_graph, METRICS, suffix) for suffix in ("value_op", "update_op"))
        metrics = {name: MetricOps(tensor_name(values[name].name), tensor_name(updates[name].name)) for name in values}
    return EvalLayout(generation, records, features, labels, predictions, metrics, record_of_row)


def _from_signature(meta_graph: Any) -> EvalLayout:
    signature = meta_graph.signature_def[EVAL_SIGNATURE]
    inputs = signature.inputs
    fed = _group(inputs, "inputs")
    if len(fed) != 1:
        raise ModelError(f'the "eval" signature takes {len(fed)} inputs under "inputs/"; it must take one, the records')
    initializer = None
    if "iterator_initializer" in inputs:
        node = Dataflow(meta_graph.graph_def.node).nodes.get(node_name(inputs["iterator_initializer"].name))
        if node is None or node.op != "Const" or len(node.attr["value"].tensor.string_val) != 1:
            raise ModelError('"iterator_initializer" in the "eval" signature is not a constant that names an op')
        initializer = node_name(node.attr["value"].tensor.string_val[0].decode(errors="replace"))
    return EvalLayout(
        generation=3,
        records=tensor_name(next(iter(fed.values())).name),
        features=_group(inputs, "features"),
        labels=_rename_bare(_group(inputs, "labels"), "labels", "") if "labels" in inputs else _group(inputs, "labels"),
        predictions=_group(signature.outputs, "predictions"),
        metrics=_metrics(signature.outputs),
        record_of_row=tensor_name(inputs["input_refs"].name) if "input_refs" in inputs else None,
        iterator_initializer=initializer,
    )


def _group(infos: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    """Estimator does not add the prefix to a key that starts with it already."""
    return {key.removeprefix(f"{prefix}/"): infos[key] for key in sorted(infos) if key.startswith(prefix)}


def _metrics(outputs: Mapping[str, Any]) -> dict[str, MetricOps]:
    parts: dict[str, dict[str, str]] = {}
    for key, info in _group(outputs, "metrics").items():
        name, _, part = key.rpartition("/")
        parts.setdefault(name or "metrics", {})[part] = tensor_name(info.name)
    for name, found in parts.items():
        if set(found) != {"value", "update_op"}:
            raise ModelError(f'the metric "{name}" needs the outputs value and update_op, and has {", ".join(found)}')
    return {name: MetricOps(found["value"], found["update_op"]) for name, found in parts.items()}


def _infos(meta_graph: Any, prefix: str, suffix: str = "node") -> dict[str, Any]:
    node_map = get_node_map(meta_graph, prefix, [suffix])
    with naming_collection(f"{prefix}/{suffix}"):
        return {flat_name(key): unwrap_node(nodes[suffix]) for key, nodes in node_map.items()}


def _single(meta_graph: Any, path: str) -> str:
    node = get_node_wrapped_tensor_info(meta_graph, path)
    with naming_collection(path):
        return tensor_name(unwrap_node(node).name)


def _rename_bare(infos: dict[str, Any], stored: str, name: str) -> dict[str, Any]:
    return {name: infos[stored]} if list(infos) == [stored] else infos
