"""Chooses the meta graph and the signature of a SavedModel that a ModelSpec means."""

from typing import Any

from ..config.config_pb2 import ModelSpec
from ..errors import InputError, suggest
from ..graph.eval_layout import EVAL_SIGNATURE, eval_generation
from ..graph.meta_graph import select_meta_graph, signature_defs
from .source import EVAL_MODEL_TYPE, asks_for_eval_graph

# `predict` is an Estimator's fullest signature, and `serve` is the endpoint of Keras 3.
_USUAL_SIGNATURES = ("predict", "serving_default", "serve")


def choose_meta_graph(saved_model: Any, spec: ModelSpec) -> Any:
    """An eval graph beside a serving graph is used if it is asked for, or if nothing else would give labels."""
    says_little = not (spec.signature_name or spec.label_key or spec.label_keys or spec.output_tensors)
    if not spec.tags and (asks_for_eval_graph(spec) or says_little):
        for meta_graph in saved_model.meta_graphs:
            if eval_generation(meta_graph):
                return meta_graph
    try:
        return select_meta_graph(saved_model, spec.tags)
    except InputError as error:
        raise InputError(f"{error} (`tags` in the model's spec)") from None


def choose_signature(meta_graph: Any, spec: ModelSpec) -> str:
    names = list(signature_defs(meta_graph))
    if eval_generation(meta_graph):
        if spec.signature_name in ("", EVAL_SIGNATURE):
            return EVAL_SIGNATURE
        names.append(EVAL_SIGNATURE)
    elif spec.model_type == EVAL_MODEL_TYPE:
        raise InputError(f'model_type is "{EVAL_MODEL_TYPE}", but the model holds no EvalSavedModel graph')
    if not names:
        raise InputError(
            "the model has no signature; name its tensors with input_tensors and output_tensors in the model's spec"
        )
    if spec.signature_name in names:
        return spec.signature_name
    if spec.signature_name:
        wanted = spec.signature_name
        raise InputError(f'the model has no signature "{wanted}"; {suggest(wanted, names)} (signature_name)')
    usual = [name for name in _USUAL_SIGNATURES if name in names]
    if not usual and len(names) > 1:
        raise InputError(f"the model has several signatures; set signature_name to one of {', '.join(names)}")
    return (usual or names)[0]
