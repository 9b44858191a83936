"""Sources that are TF2 objects: Keras models, a tf.Module, a loaded SavedModel. TensorFlow itself saves them."""

import inspect
import os
import re
from collections.abc import Callable, Iterable, Mapping
from keyword import iskeyword
from typing import Any

import tensorflow as tf
from tensorflow.core.protobuf.meta_graph_pb2 import SignatureDef

from .. import storage
from ..errors import InputError, ModelError
from ..graph.computation_eager import with_autograph
from ..graph.meta_graph import read_saved_model
from ..graph.writer import write_meta_graph
from ..graph.writer_nodes import free_name
from .front import Front
from .settings import EXAMPLES_INPUT, EXAMPLES_SIGNATURE, TENSOR_SIGNATURE, SourceSettings
from .source import Source, choose_signature, own_parsing, with_signatures

Function = Callable[[Mapping[str, Any]], Any]


class TracedSource(Source):
    """A function of named tensors, and the object that owns its variables."""

    def __init__(self, kind: str, owner: Any, function: Function, specs: Mapping[str, Any]) -> None:
        self.kind, self.specs = kind, specs
        self._owner, self._function = owner, function
        traced = self._trace(self.call, specs)
        if not traced.outputs:
            raise ModelError(f"the {kind} returns no tensors")
        self.parsing = own_parsing(specs, traced.graph.as_graph_def(), [tensor.name for tensor in traced.outputs])

    def call(self, inputs: Mapping[str, Any]) -> Mapping[str, Any]:
        return self._name_outputs(self._function(inputs))

    def write(self, front: Front, folder: str) -> None:
        def from_tensors(inputs: Mapping[str, Any]) -> Mapping[str, Any]:
            return self.call(front.prepare(inputs))

        def from_records(inputs: Mapping[str, Any]) -> Mapping[str, Any]:
            records = inputs[EXAMPLES_INPUT]
            return from_tensors(dict.fromkeys(front.specs, records) if front.takes_records else front.parse(records))

        signatures = {TENSOR_SIGNATURE: self._trace(from_tensors, front.specs)}
        if not front.obstacle:
            spec = tf.TensorSpec([front.batch_rows], tf.string)
            signatures[EXAMPLES_SIGNATURE] = self._trace(from_records, {EXAMPLES_INPUT: spec})
        try:
            self._save(signatures, front, folder)
        except (AssertionError, TypeError, ValueError) as error:
            raise ModelError(f"TensorFlow cannot save the {self.kind}: {error!s:.1000}") from error
        _restore_input_names(folder, front.specs)

    def _save(self, signatures: Mapping[str, Any], front: Front, folder: str) -> None:
        root = self._owner
        if front.preprocessing is not None:  # the user's own object must not gain an attribute
            root = tf.Module()
            root.model, root.preprocessing = self._owner, front.preprocessing
        tf.saved_model.save(root, folder, signatures)

    def _name_outputs(self, result: Any) -> dict[str, Any]:
        return name_tensors(result, "output")

    def _trace(self, function: Function, specs: Mapping[str, Any]) -> Any:
        keywords = _keywords(specs)

        def serve(**inputs: Any) -> Any:
            return function({name: inputs[keyword] for name, keyword in keywords.items()})

        named = {
            keywords[name]: tf.TensorSpec.from_spec(spec, keywords[name]) if isinstance(spec, tf.TensorSpec) else spec
            for name, spec in specs.items()
        }
        try:
            return tf.function(serve, autograph=False).get_concrete_function(**named)
        except (TypeError, ValueError) as error:
            shown = ", ".join(f"{name}: {spec.dtype.name} {spec.shape}" for name, spec in specs.items())
            raise ModelError(f"the {self.kind} does not run on the inputs ({shown}): {error!s:.1000}") from error


def _keywords(names: Iterable[str]) -> dict[str, str]:
    """A Python keyword argument for each input. TensorFlow traces under no other names; features have any."""
    keywords: dict[str, str] = {}
    for name in names:
        plain = re.sub(r"\W", "_", name, flags=re.ASCII)
        usable = plain[:1].isalpha() and not iskeyword(plain) and plain != "self"
        keywords[name] = free_name(plain if usable else f"input_{plain}", keywords.values())
    return keywords


def _restore_input_names(folder: str, specs: Mapping[str, Any]) -> None:
    """Gives the SignatureDef, which is what servers read, the features' own names."""
    keywords = _keywords(specs)
    if all(name == keyword for name, keyword in keywords.items()):
        return
    meta_graph = read_saved_model(folder).meta_graphs[0]
    inputs = meta_graph.signature_def[TENSOR_SIGNATURE].inputs
    traced = SignatureDef(inputs=inputs).inputs
    inputs.clear()
    for name, spec in specs.items():
        for new, old in zip(_flatten(name, spec), _flatten(keywords[name], spec), strict=True):
            inputs[new].CopyFrom(traced[old])
    write_meta_graph(folder, meta_graph)
    storage.remove_file(os.path.join(folder, "fingerprint.pb"))  # of the graph as it was


def _flatten(name: str, value: Any) -> dict[str, Any]:
    """TensorFlow saves a sparse or ragged input `x` as the dense inputs `x`, `x_1`, ..."""
    parts = tf.nest.flatten(value, expand_composites=True)
    return {f"{name}_{position}" if position else name: part for position, part in enumerate(parts)}


def name_tensors(nest: Any, stem: str) -> dict[str, Any]:
    """A flat dict. Keys are kept, joined by `/` where nested; what has none is `<stem>_<position>`."""
    nest = nest._asdict() if hasattr(nest, "_asdict") else nest
    if not isinstance(nest, Mapping):
        leaves = [leaf for leaf in tf.nest.flatten(nest) if leaf is not None]
        return {f"{stem}_{position}": leaf for position, leaf in enumerate(leaves)}
    named: dict[str, Any] = {}
    for key, part in nest.items():
        if tf.nest.is_nested(part):
            named |= {f"{key}/{name}": leaf for name, leaf in name_tensors(part, stem).items()}
        elif part is not None:
            named[str(key)] = part
    return named


def checked_specs(inputs: Mapping[str, Any]) -> dict[str, Any]:
    for name, spec in inputs.items():
        if not isinstance(spec, tf.TensorSpec | tf.SparseTensorSpec | tf.RaggedTensorSpec):
            raise InputError(f'the input "{name}" of this kind of source must be a tf.TensorSpec, not {spec!r}')
    return dict(inputs)


class LoadedSource(TracedSource):
    """An object from `tf.saved_model.load`, which is saved again with all its signatures."""

    def __init__(
        self, loaded: Any, settings: SourceSettings, folder: str | None = None, specs: Mapping[str, Any] | None = None
    ) -> None:
        self._signatures = dict(loaded.signatures)
        self._chosen = choose_signature(self._signatures, settings.signature, "save it with signatures=")
        self._folder = folder
        signature = self._signatures[self._chosen]

        def call(inputs: Mapping[str, Any]) -> Any:
            return signature(**{key: part for name in inputs for key, part in _flatten(name, inputs[name]).items()})

        specs = dict(sorted(signature.structured_input_signature[1].items())) if specs is None else specs
        super().__init__("SavedModel", loaded, call, specs)

    def _save(self, signatures: Mapping[str, Any], front: Front, folder: str) -> None:
        super()._save(with_signatures(self._signatures, signatures, self._chosen), front, folder)
        if self._folder is not None:
            storage.copy_folder(os.path.join(self._folder, "assets.extra"), os.path.join(folder, "assets.extra"))


def open_module(module: Any, settings: SourceSettings) -> TracedSource:
    """Exports one `tf.function` of the module, or any method when the inputs are given."""
    functions = {}
    for name in dir(module):
        found = getattr(type(module), name, None) or vars(module).get(name)  # properties are not run
        if isinstance(found, tf.types.experimental.PolymorphicFunction) or (
            callable(found) and name == (settings.signature or "__call__") and settings.inputs is not None
        ):
            functions[name] = getattr(module, name)
    typed = {name: function for name, function in functions.items() if getattr(function, "input_signature", None)}
    way_out = "give a method @tf.function(input_signature=...), or name one with signature= and pass inputs="
    name = choose_signature(functions if settings.signature else typed or functions, settings.signature, way_out)
    function = functions[name]

    if settings.inputs is not None:
        specs = checked_specs(settings.inputs)
        return TracedSource("tf.Module", module, lambda inputs: _call_with(function, inputs), specs)
    if name not in typed:
        raise InputError(f'the types of the inputs of "{name}" are not known; {way_out}')
    arguments = list(function.input_signature)
    specs = {}
    for parameter, argument in zip(function.function_spec.arg_names, arguments, strict=False):
        if isinstance(argument, Mapping) and not any(map(tf.nest.is_nested, argument.values())):
            specs |= dict(sorted(argument.items()))
        elif tf.nest.is_nested(argument):
            for position, spec in enumerate(tf.nest.flatten(argument)):
                specs[getattr(spec, "name", None) or f"{parameter}_{position}"] = spec
        else:
            specs[getattr(argument, "name", None) or parameter] = argument
    if len(specs) != len(tf.nest.flatten(arguments)):
        raise InputError(f'the inputs of "{name}" do not all have distinct names; name its TensorSpecs')

    def call(inputs: Mapping[str, Any]) -> Any:
        return function(*tf.nest.pack_sequence_as(arguments, [inputs[name] for name in specs]))

    return TracedSource("tf.Module", module, call, checked_specs(specs))


def _call_with(function: Any, inputs: Mapping[str, Any]) -> Any:
    """By keyword if the inputs are named as the parameters are, and otherwise as the one argument."""
    try:
        inspect.signature(function).bind(**inputs)
    except TypeError:
        return with_autograph(function)(next(iter(inputs.values())) if len(inputs) == 1 else dict(inputs))
    return with_autograph(function)(**inputs)
