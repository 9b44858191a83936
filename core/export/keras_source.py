"""Keras 3 and tf-keras models as sources."""

import json
import os
import re
import tempfile
import zipfile
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from .. import storage
from ..errors import InputError, ModelError
from ..graph.computation_eager import with_autograph
from ..models.modules import import_module
from .front import Front
from .settings import SourceSettings
from .traced_sources import TracedSource, checked_specs, name_tensors

_TEXT_LAYERS = ("TextVectorization", "StringLookup")


def keras_package(model: Any) -> str | None:
    """`keras` or `tf_keras`, if this is a model of either. Neither is imported to find out."""
    packages = (base.__module__.partition(".")[0] for base in type(model).__mro__ if base.__name__ == "Model")
    return next((package for package in packages if package in ("keras", "tf_keras")), None)


def load_keras_file(path: str) -> Any:
    """Loads in safe mode, with whichever Keras wrote the file."""
    with tempfile.TemporaryDirectory() as scratch:
        local = os.path.join(scratch, "model.keras") if storage.is_remote(path) else path
        if local != path:
            storage.copy_file(path, local)
        try:
            with zipfile.ZipFile(local) as archive:
                version = json.loads(archive.read("metadata.json"))["keras_version"]
        except (KeyError, ValueError, zipfile.BadZipFile) as error:
            raise ModelError(f"{path} is cut short or is not a .keras file: {error}") from error
        keras = import_module("tf_keras" if version.startswith("2.") else "keras")
        try:
            return keras.models.load_model(local, compile=False, safe_mode=True)
        except (KeyError, OSError, TypeError, ValueError) as error:
            raise _load_fault(path, str(error)) from error


def _load_fault(path: str, said: str) -> InputError | ModelError:
    """Keras's own advice names arguments that our users cannot pass. A model that needs their code is not broken."""
    if "safe_mode" in said:
        return InputError(
            f"{path} holds Python code, such as a Lambda layer, which is never run from a file. If you trust it, load "
            "it with safe_mode=False and give the model to Exporter, or save it with model.export()"
        )
    if unknown := re.search(r"Could not locate (class|function) '(.+?)'", said):
        return InputError(
            f'{path} needs the {unknown[1]} "{unknown[2]}"; register it with keras.saving.register_keras_serializable, '
            "and name its module with --op-module (op_modules)"
        )
    return ModelError(f"{path} does not load: {said:.600}")


class KerasSource(TracedSource):
    def __init__(self, model: Any, settings: SourceSettings) -> None:
        self._keras = import_module(keras_package(model) or "keras")
        is_keras_3 = self._keras.__name__ == "keras"
        if is_keras_3 and self._keras.backend.backend() != "tensorflow":
            raise InputError(
                f"Keras is running on {self._keras.backend.backend()}; save the model as a .keras file, "
                "and export that with KERAS_BACKEND=tensorflow"
            )
        if not model.built:
            raise InputError("the Keras model has no weights yet; train it, or load its weights, before exporting it")
        structure, specs = _inputs(model, settings.inputs)

        def call(inputs: Mapping[str, Any]) -> Any:
            nested = tf.nest.pack_sequence_as(structure, [inputs[name] for name in specs])
            return with_autograph(model.__call__)(nested, training=False)

        super().__init__("Keras 3 model" if is_keras_3 else "tf-keras model", model, call, specs)
        if is_keras_3 and settings.inputs is None and _symbolic_inputs(model) is None:
            self.notes = (
                f"took the inputs to be {model.input_dtype}, as Keras keeps only their shapes; else pass inputs=",
            )

    def _name_outputs(self, result: Any) -> dict[str, Any]:
        # Several heads are known by their layers' names. A lone output's layer name changes with each retraining.
        names = getattr(self._owner, "output_names", None) or ()
        if isinstance(result, list | tuple) and len(result) == len(set(names)) > 1:
            result = dict(zip(names, result, strict=True))
        return name_tensors(result, "output")

    def _save(self, signatures: Mapping[str, Any], front: Front, folder: str) -> None:
        """Saves what the signatures use and no more: a Keras model also holds its optimizer and its training traces."""
        root = tf.Module()
        root.weights = list({id(each): each for traced in signatures.values() for each in traced.variables}.values())
        root.resources = _resources(self._owner)
        root.preprocessing = front.preprocessing
        tf.saved_model.save(root, folder, signatures)


def _resources(model: Any) -> list[Any]:
    """The lookup tables and assets that the model's layers hold, at any depth."""
    found, seen, waiting = [], set(), [model]
    while waiting:
        holder = waiting.pop()
        if id(holder) in seen:
            continue
        seen.add(id(holder))
        if isinstance(holder, tf.saved_model.experimental.TrackableResource | tf.saved_model.Asset):
            found.append(holder)
        elif isinstance(holder, Mapping):
            waiting += holder.values()
        elif isinstance(holder, list | tuple):
            waiting += holder
        elif isinstance(holder, tf.__internal__.tracking.Trackable) and not isinstance(holder, tf.Variable):
            if type(holder).__name__ == "RestoredResource":
                found.append(holder)
            else:
                waiting += vars(holder).values()
    return found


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
