"""A first evaluation config for a SavedModel, for the user to complete."""

import json
from typing import Any

from ..config.config_pb2 import ModelSpec
from ..errors import InputError, ModelError
from ..graph.dataflow import node_name
from ..graph.eval_layout import EVAL_SIGNATURE, eval_generation, read_eval_layout
from ..graph.meta_graph import signature_defs, tags_of
from ..graph.nodes import tensors_of
from ..graph.parsers import find_parsing
from .choosing import choose_meta_graph, choose_signature
from .model import usual_output

_NOT_RESULTS = ("Assign", "Save", "Restore", "NoOp", "Const", "Placeholder", "Var", "Identity", "ReadVariable", "Merge")
_MOST_NAMES = 12


def starter_config(saved_model: Any, meta_graph: Any = None) -> str:
    """Text for a .pbtxt file. What only the user knows is in capitals."""
    if meta_graph is None:
        try:
            meta_graph = choose_meta_graph(saved_model, ModelSpec())
        except InputError:
            meta_graph = saved_model.meta_graphs[0]
    lines = []
    if len(saved_model.meta_graphs) > 1:
        lines += [f"tags: {_quote(tag)}" for tag in sorted(tags_of(meta_graph))]
    try:
        describe = (
            _eval_graph if eval_generation(meta_graph) else _signature if signature_defs(meta_graph) else _tensors
        )
        model_lines, features, metric = describe(meta_graph)
    except ModelError:
        model_lines, features, metric = [], [], None
    body = "".join(f"  {line}\n" for line in (*lines, *model_lines))
    return (
        f"model_specs {{\n{body}}}\n"
        "slicing_specs {}\n"
        f'# slicing_specs {{ feature_keys: "FEATURE" }}{_choices(features)}\n'
        "# A model is blessed only if it meets at least one threshold:\n"
        f"# metrics_specs {{ thresholds {{ key: {_quote(metric or 'METRIC')} "
        "value { value_threshold { lower_bound { value: 0.7 } } } } }\n"
    )


def _eval_graph(meta_graph: Any) -> tuple[list[str], list[str], str | None]:
    layout = read_eval_layout(meta_graph)
    metric = next((name for name in sorted(layout.metrics) if name.startswith(("auc", "accuracy"))), None)
    return [f"signature_name: {_quote(EVAL_SIGNATURE)}"], list(layout.features), metric


def _signature(meta_graph: Any) -> tuple[list[str], list[str], None]:
    signatures = signature_defs(meta_graph)
    try:
        name = choose_signature(meta_graph, ModelSpec())
    except InputError:
        name = min(signatures)
    inputs, outputs = signatures[name].inputs, signatures[name].outputs
    parsed = find_parsing(meta_graph.graph_def, tensors_of(outputs), tensors_of(inputs)).features
    lines = [f"signature_name: {_quote(name)}{_choices(list(signatures))}", 'label_key: "LABEL"']
    if len(outputs) > 1:
        output = usual_output(list(outputs)) or min(outputs)
        lines.append(f"prediction_key: {_quote(output)}{_choices(list(outputs))}")
    return lines, list(parsed or inputs), None


def _tensors(meta_graph: Any) -> tuple[list[str], list[str], None]:
    nodes = [node for node in meta_graph.graph_def.node if not node.name.startswith("save")]
    consumed = {node_name(reference) for node in meta_graph.graph_def.node for reference in node.input}
    inputs = [node.name for node in nodes if node.op == "Placeholder"] or ["INPUT"]
    ends = [f"{node.name}:0" for node in nodes if node.name not in consumed and not node.op.startswith(_NOT_RESULTS)]
    lines = [f"input_tensors {{ key: {_quote(name)} value: {_quote(name + ':0')} }}" for name in inputs]
    lines.append(f'output_tensors {{ key: "prediction" value: {_quote((ends or ["OUTPUT:0"])[-1])} }}{_choices(ends)}')
    return [*lines, 'label_key: "LABEL"'], [], None


def _choices(names: list[str]) -> str:
    shown = ", ".join(map(_quote, sorted(names)[:_MOST_NAMES])) + (", ..." if names[_MOST_NAMES:] else "")
    return f"  # one of {shown}" if len(names) > 1 else ""


def _quote(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)
