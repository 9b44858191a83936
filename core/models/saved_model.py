"""A SavedModel as a Model, with its preprocessing functions."""

from collections.abc import Collection

from ..config.config_pb2 import ModelSpec
from ..errors import InputError, suggest
from ..graph.meta_graph import read_saved_model, signature_defs
from .choosing import choose_meta_graph, choose_signature
from .compiled_metrics import read_compiled_metrics
from .eval_function import EvalFunction
from .eval_model import EvalGraphModel
from .loading import LoadedModel
from .model import Model
from .tensor_model import TensorFunction, TensorModel

# TFX's templates export these, and they are used without being named.
_USUAL_PREPROCESSORS = ("transformed_features", "transformed_labels")


def open_saved_model(
    folder: str, spec: ModelSpec, available: Collection[str] | None
) -> tuple[Model, list[Model], set[str]]:
    """The model, its preprocessing functions, and the names of all their inputs."""
    meta_graph = choose_meta_graph(read_saved_model(folder), spec)
    loaded = LoadedModel(folder, meta_graph)  # first, as no choice of signature would mend a broken model
    name = None if spec.output_tensors else choose_signature(meta_graph, spec)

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
