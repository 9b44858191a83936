"""A Keras 3 or tf-keras model as a function of named tensors."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from ..errors import InputError
from ..graph.modes import with_autograph
from .modules import import_module
from .tensor_names import checked_specs, name_tensors

_TEXT_LAYERS = ("TextVectorization", "StringLookup")


def keras_package(model: Any) -> str | None:
    """`keras` or `tf_keras`, if this is a model of either. Neither is imported to find out."""
    packages = (base.__module__.partition(".")[0] for base in type(model).__mro__ if base.__name__ == "Model")
    return next((package for package in packages if package in ("keras", "tf_keras")), None)


class KerasFunction:
    """An export and an evaluation of the file both call the model through this, so they agree on every name."""

    def __init__(self, model: Any, given_specs: Mapping[str, Any] | None = None) -> None:
        keras = import_module(keras_package(model) or "keras")
        self.is_keras_3 = keras.__name__ == "keras"
        if self.is_keras_3 and keras.backend.backend() != "tensorflow":
            raise InputError(
                f"Keras is running on {keras.backend.backend()}; save the model as a .keras file, "
                "and export that with KERAS_BACKEND=tensorflow"
            )
        if not model.built:
            raise InputError("the Keras model has no weights yet; train it, or load its weights, before exporting it")
        self._model = model
        self._structure, self.specs = _inputs(model, given_specs)
        self.guessed_types = self.is_keras_3 and given_specs is None and _symbolic_inputs(model) is None

    def __call__(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        nested = tf.nest.pack_sequence_as(self._structure, [inputs[name] for name in self.specs])
        result = with_autograph(self._model.__call__)(nested, training=False)
        # Several heads are known by their layers' names. A lone output's layer name changes with each retraining.
        names = getattr(self._model, "output_names", None) or ()
        if isinstance(result, list | tuple) and len(result) == len(set(names)) > 1:
            result = dict(zip(names, result, strict=True))
        return name_tensors(result, "output")


def _inputs(model: Any, given: Mapping[str, Any] | None) -> tuple[Any, dict[str, Any]]:
    """The nest that the model is called on, and a name and spec for each of its leaves in order."""
    symbolic = _symbolic_inputs(model)
    if given is not None:
        specs = checked_specs(given)
        structure = next(iter(specs.values())) if len(specs) == 1 else specs
        structure = structure if symbolic is None else symbolic
        keys = sorted(structure) if isinstance(structure, Mapping) else list(specs)
        if sorted(keys) != sorted(specs) or len(specs) != len(tf.nest.flatten(structure)):
            raise InputError(f"inputs must have one entry for each of the model's: {list(_inputs(model, None)[1])}")
        return structure, {key: specs[key] for key in keys}

    structure = symbolic if symbolic is not None else _called_on(model)
    leaves = tf.nest.flatten(structure)
    if isinstance(structure, Mapping) and len(structure) == len(leaves):
        names = sorted(structure)
    elif symbolic is not None:
        names = [leaf._keras_history[0].name for leaf in leaves]
    else:
        names = ["inputs"] if len(leaves) == 1 else [f"input_{position}" for position in range(len(leaves))]
    specs = dict(zip(names, map(_spec, leaves), strict=True))
    # A Sequential model that was given no Input claims to take floats, whatever its first layer is.
    first = model.layers[0] if type(model).__name__ == "Sequential" else None
    if type(first).__name__ in _TEXT_LAYERS and not getattr(first, "invert", False):
        specs = {
            name: tf.TensorSpec(spec.shape, tf.string) if spec.dtype.is_floating else spec
            for name, spec in specs.items()
        }
    return structure, specs


def _symbolic_inputs(model: Any) -> Any:
    """The `keras.Input`s of a functional or Sequential model, nested as they were given."""
    if not getattr(model, "inputs", None):
        return None
    graph = getattr(model, "_functional", None) or model  # a Keras 3 Sequential holds a functional model
    structure = graph._inputs_struct if hasattr(graph, "_inputs_struct") else graph.input
    return structure[0] if isinstance(structure, list) and len(structure) == 1 else structure


def _called_on(model: Any) -> Any:
    """The specs of what a subclassed model was first called on. Keras 3 keeps only their shapes."""
    if hasattr(model, "save_spec") and model.save_spec():
        return model.save_spec()[0][0]

    def spec(shape: Any) -> Any:
        if isinstance(shape, Mapping):
            return {name: spec(part) for name, part in shape.items()}
        if shape and all(isinstance(size, int | None) for size in shape):
            return tf.TensorSpec([None, *shape[1:]], model.input_dtype)
        return [spec(part) for part in shape]

    shape = (model.get_build_config() or {}).get("input_shape")
    if not shape:
        raise InputError('the inputs of this Keras model are not known; pass inputs={"name": tf.TensorSpec(...)}')
    return spec(shape)


def _spec(leaf: Any) -> Any:
    if isinstance(leaf, tf.TypeSpec):
        return leaf
    if hasattr(leaf, "type_spec"):
        spec = leaf.type_spec
        return tf.TensorSpec([None, *spec.shape[1:]], spec.dtype) if isinstance(spec, tf.TensorSpec) else spec
    shape = [None, *leaf.shape[1:]]
    if leaf.sparse:
        return tf.SparseTensorSpec(shape, leaf.dtype)
    return tf.RaggedTensorSpec(shape, leaf.dtype) if leaf.ragged else tf.TensorSpec(shape, leaf.dtype)
