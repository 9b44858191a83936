"""Chooses the meta graph and the signatures of a SavedModel that a ModelSpec means."""

from collections.abc import Collection
from typing import Any

from ..config.config_pb2 import ModelSpec
from ..errors import InputError, suggest
from ..graph.eval_layout import EVAL_SIGNATURE, eval_generation
from ..graph.meta_graph import read_saved_model, select_meta_graph, signature_defs
from .compiled_metrics import read_compiled_metrics
from .eval_function import EvalFunction
from .eval_model import EvalGraphModel
from .loading import LoadedModel
from .model import Model
from .source import EVAL_MODEL_TYPE, asks_for_eval_graph
from .tensor_model import TensorFunction, TensorModel

# `predict` is an Estimator's fullest signature, and `serve` is the endpoint of Keras 3.
_USUAL_SIGNATURES = ("predict", "serving_default", "serve")
# TFX's templates export these, and they are used without being named.
_USUAL_PREPROCESSORS = ("transformed_features", "transformed_labels")


def open_saved_model(
    folder: str, spec: ModelSpec, available: Collection[str] | None
) -> tuple[Model, list[Model], set[str]]:
    """The model, its preprocessing functions, and the names of all their inputs."""
    meta_graph = choose_meta_graph(read_saved_model(folder), spec)
    name = None if spec.output_tensors else choose_signature(meta_graph, spec)
    loaded = LoadedModel(folder, meta_graph)

    preprocessors: list[Model] = []
    inputs: set[str] = set()
    named = list(spec.preprocessing_function_names)
    for function_name in named or [usual for usual in _USUAL_PREPROCESSORS if usual in loaded.signatures]:
        preprocessing = _preprocessing_function(loaded, function_name)
        try:
            preprocessors.append(TensorModel(preprocessing, spec.input_features, available, spec.inference_batch_size))
        except InputError:
            if named:  # one that nobody asked for need not suit this data
                raise
        inputs.update(preprocessing.input_specs)
    if available is not None:
        available = [*available, *(output for preprocessor in preprocessors for output in preprocessor.output_names)]

    function = loaded.signatures[name] if name else loaded.function(spec.input_tensors, spec.output_tensors)
    model: Model
    if isinstance(function, EvalFunction):
        model = EvalGraphModel(function, spec.inference_batch_size)
    else:
        if not function.input_specs:
            raise InputError(f'the signature "{name}" takes no input, so it cannot score rows; set signature_name')
        model = TensorModel(function, spec.input_features, available, spec.inference_batch_size)
        if len(function.output_names) == 1:
            model.compiled_metrics = read_compiled_metrics(folder, meta_graph)
        inputs.update(function.input_specs)
    model.repairs = loaded.repairs
    return model, preprocessors, inputs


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


def _preprocessing_function(loaded: LoadedModel, name: str) -> TensorFunction:
    """A signature, or else a function or layer that a TF2 model has as an attribute."""
    if name in loaded.signatures and not isinstance(loaded.signatures[name], EvalFunction):
        signature: TensorFunction = loaded.signatures[name]
        return signature
    objects = loaded.meta_graph.object_graph_def.nodes
    attributes = [child.local_name for child in objects[0].children] if objects else []
    if name not in attributes:
        known = [*signature_defs(loaded.meta_graph), *attributes]
        raise InputError(f'the model has no function "{name}"; {suggest(name, known)} (preprocessing_function_names)')
    from .eager_function import open_attribute

    return open_attribute(loaded.path, loaded.tags, name)
