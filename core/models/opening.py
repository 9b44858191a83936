"""From a ModelSource to a Model of the right kind, once per process."""

import functools
import threading
from collections.abc import Collection

from ..errors import InputError, suggest
from .derived import NoModel, WithDerivedFeatures
from .locating import is_import_path, is_keras_file
from .model import Model
from .modules import import_modules
from .source import ModelSource

_MODELS_KEPT = 8

_opening = threading.Lock()


def open_model(source: ModelSource) -> Model:
    with _opening:
        return _open(source)


@functools.lru_cache(_MODELS_KEPT)
def _open(source: ModelSource) -> Model:
    # Each kind is imported where it is needed: a Python callable does without TensorFlow.
    spec = source.spec
    import_modules(spec.op_modules)
    makers: list[Model] = []
    inputs: set[str] = set()
    if spec.computations:
        from .eager_function import open_computation
        from .tensor_model import TensorModel

        for function in map(open_computation, spec.computations):
            makers.append(TensorModel(function, spec.input_features, source.features))
            inputs.update(function.input_specs)
    derived = [name for maker in makers for name in maker.output_names]
    available = None if source.features is None else (*source.features, *derived)

    model: Model
    if not source.location:
        model = NoModel()
    elif is_import_path(source.location):
        from .callable_model import CallableModel

        model = CallableModel(source.location, spec, available)
        inputs.update(model.input_names)
    elif is_keras_file(source.location):
        from .eager_function import open_keras_file
        from .tensor_model import TensorModel

        function = open_keras_file(source.location)
        model = TensorModel(function, spec.input_features, available, spec.inference_batch_size)
        inputs.update(function.input_specs)
    else:
        from .saved_model import open_saved_model

        model, preprocessors, signature_inputs = open_saved_model(source.location, spec, available)
        makers += preprocessors
        inputs.update(signature_inputs)
    _check_renames(spec.input_features, inputs)
    return WithDerivedFeatures(model, makers, source.features) if makers else model


def _check_renames(renames: Collection[str], inputs: Collection[str]) -> None:
    for name in renames:
        if name not in inputs:
            raise InputError(
                f'input_features names "{name}", which is not an input of the model; {suggest(name, inputs)}'
            )
