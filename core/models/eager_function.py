"""The functions that run eagerly and not in a session: Keras files, computations, and a TF2 model's attributes."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

import tensorflow as tf

from ..errors import InputError, ModelError
from ..graph.failure import summarize, translate
from ..graph.local_folders import local_folder
from ..graph.parsers import find_parsing
from .keras_files import load_keras_file
from .keras_function import KerasFunction
from .tensors import to_eager, to_numpy

_TENSOR_SPECS = (tf.TensorSpec, tf.SparseTensorSpec, tf.RaggedTensorSpec)


class EagerFunction:
    """A function from a dict of tensors to a dict of tensors, traced once for each set of outputs that is asked for."""

    optional_inputs: Collection[str] = ()

    def __init__(self, what: str, function: Callable[[Mapping[str, Any]], Any], specs: Mapping[str, Any]) -> None:
        self.input_specs = dict(specs)
        self._function = function
        self._traces: dict[tuple[str, ...], Any] = {}
        try:
            whole = tf.function(function, autograph=False).get_concrete_function(self.input_specs)
        except (TypeError, ValueError) as error:
            raise ModelError(f"{what} cannot be called: {summarize(error)}") from error
        results = whole.structured_outputs
        if not isinstance(results, Mapping) or not all(map(tf.is_tensor, results.values())):
            raise InputError(f"{what} must return a flat dict of tensors, whose keys name the features that it makes")
        self.output_names = tuple(sorted(results))
        self.parsing = find_parsing(
            whole.graph.as_graph_def(add_shapes=True), [tensor.name for tensor in whole.outputs]
        )
        self._traces[self.output_names] = whole

    def call(self, inputs: Mapping[str, Any], outputs: Collection[str]) -> dict[str, Any]:
        names = tuple(sorted(outputs))
        if names not in self._traces:

            def select(tensors: Mapping[str, Any]) -> dict[str, Any]:
                results = self._function(tensors)
                return {name: results[name] for name in names}

            self._traces[names] = tf.function(select, autograph=False).get_concrete_function(self.input_specs)
        try:
            results = self._traces[names]({name: to_eager(value) for name, value in inputs.items()})
        except (tf.errors.OpError, UnicodeDecodeError) as error:
            raise translate(error) from error
        return {name: to_numpy(results[name]) for name in outputs}


def open_keras_file(path: str) -> EagerFunction:
    function = KerasFunction(load_keras_file(path))
    return EagerFunction(path, function, function.specs)


def open_computation(path: str) -> EagerFunction:
    from ..graph.computations.computation import Computation

    computation = Computation.load(path)
    what = f"the computation {path}, of type {computation.type},"

    def call(argument: Any) -> Any:
        result = computation(argument)
        return result._asdict() if hasattr(result, "_asdict") else result

    return _of_features(what, call, computation.parameter_specs)


def open_attribute(folder: str, tags: Iterable[str], name: str) -> EagerFunction:
    """A `tf.function` or a layer that was saved as an attribute of the model, such as TFX's `tft_layer`."""
    what = f'the model\'s function "{name}"'
    try:
        root = tf.saved_model.load(local_folder(folder), list(tags))
    except (ValueError, RuntimeError, OSError, tf.errors.OpError) as error:
        raise ModelError(f"{what} does not load: {summarize(error)}") from error
    attribute = getattr(root, name)
    function = attribute if hasattr(attribute, "concrete_functions") else getattr(attribute, "__call__", None)  # noqa: B004
    traces = getattr(function, "concrete_functions", None)
    if not traces or not traces[0].structured_input_signature[0]:
        raise InputError(f"{what} was saved without a trace; export it as a signature (preprocessing_function_names)")
    opened = _of_features(what, attribute, traces[0].structured_input_signature[0][0])
    opened.owner = root  # type: ignore[attr-defined]  # its variables and tables last only as long as it does
    return opened


def _of_features(what: str, function: Callable[[Any], Any], parameter: Any) -> EagerFunction:
    """The one parameter is a dict of features, a single named one, or serialized records."""
    if isinstance(parameter, Mapping) and all(isinstance(spec, _TENSOR_SPECS) for spec in parameter.values()):
        return EagerFunction(what, function, parameter)
    if isinstance(parameter, tf.TensorSpec) and (parameter.name or parameter.dtype == tf.string):
        name = parameter.name or "examples"
        return EagerFunction(what, lambda inputs: function(inputs[name]), {name: parameter})
    raise InputError(f"{what} must take a dict of tensors keyed by feature name, or a vector of serialized records")
