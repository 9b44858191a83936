"""Sources that are TF2 objects: Keras models, a tf.Module, a loaded SavedModel. TensorFlow itself saves them."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from keyword import iskeyword
from typing import Any

import tensorflow as tf
from tensorflow.core.protobuf.meta_graph_pb2 import SignatureDef

from .. import storage
from ..errors import ModelError
from ..graph.editing import free_name
from ..graph.meta_graph import read_saved_model
from ..graph.writer import write_meta_graph
from ..models.tensor_names import name_tensors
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
        return name_tensors(self._function(inputs), "output")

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
