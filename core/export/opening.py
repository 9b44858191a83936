"""From whatever a user has to a Source."""

import os
from collections.abc import Collection
from dataclasses import fields
from typing import Any

import tensorflow as tf

from ..errors import InputError
from ..graph.eval_layout import EVAL_SIGNATURE
from ..graph.local_folders import local_folder
from ..graph.meta_graph import signature_defs
from ..models.keras_files import load_keras_file
from ..models.keras_function import keras_package
from ..models.loading import load_model
from ..models.locating import is_keras_file, model_hash
from ..models.modules import import_modules
from .graph_sources import SavedGraphSource, SessionSource
from .keras_source import KerasSource
from .meta_files import open_meta_file
from .module_source import open_module
from .settings import SourceSettings, is_meta_file
from .source import Source
from .traced_sources import LoadedSource


def open_source(source: Any, settings: SourceSettings) -> Source:
    """`source` is a path, or a live Keras model, tf.Module or session."""
    import_modules(settings.op_modules)
    if isinstance(source, str | os.PathLike):
        opened = _open_path(os.fspath(source), settings)
        opened.content_hash = opened.content_hash or model_hash(source)
        return opened
    if keras_package(source):
        _refuse_unused(settings, "a Keras model", ["inputs"])
        return KerasSource(source, settings)
    if isinstance(getattr(source, "graph", None), tf.Graph) and hasattr(source, "run"):
        _refuse_unused(settings, "a session", ["inputs", "outputs"])
        return SessionSource(source, {}, settings)
    if isinstance(source, tf.__internal__.tracking.Trackable):
        _refuse_unused(settings, "a tf.Module", ["inputs", "signature"])
        signatures = getattr(source, "signatures", None)
        if signatures and settings.inputs is None and settings.signature in (None, *signatures):
            return LoadedSource(source, settings)
        return open_module(source, settings)
    raise InputError(
        f"a {type(source).__name__} cannot be exported; give a Keras model, a tf.Module, a session, "
        "or the path of a .keras file, a .meta file or a SavedModel"
    )


def _open_path(path: str, settings: SourceSettings) -> Source:
    if is_keras_file(path):
        _refuse_unused(settings, "a .keras file", ["inputs"])
        source: Source = KerasSource(load_keras_file(path), settings)
        source.kind = ".keras file"
        return source
    if is_meta_file(path):
        _refuse_unused(settings, "a .meta file", ["inputs", "outputs", "signature", "checkpoint"])
        return open_meta_file(path, settings)
    _refuse_unused(settings, "a SavedModel", ["inputs", "outputs", "signature", "tags"])
    return _open_saved_model(path, settings)


def _open_saved_model(path: str, settings: SourceSettings) -> Source:
    """A TF2 model that needs a new signature is saved again, so that `tf.saved_model.load` shows that one too."""
    model = load_model(path, settings.tags)
    if set(model.signatures) == {EVAL_SIGNATURE} and settings.outputs is None:
        raise InputError(f"{path} is an eval graph, which has nothing to serve; export the serving model saved with it")
    as_graph = SavedGraphSource(model, settings)
    if not model.meta_graph.object_graph_def.nodes or as_graph.parsing or settings.outputs or model.repairs:
        return as_graph
    folder = local_folder(model.path)
    try:
        loaded = tf.saved_model.load(folder, sorted(model.tags))
    except Exception as error:  # it raises every kind, on graphs that a server runs without complaint
        as_graph.notes += (f"only the graph was kept, as tf.saved_model.load fails on the source: {error!s:.200}",)
        return as_graph
    restored = {name: set(signature.structured_input_signature[1]) for name, signature in loaded.signatures.items()}
    if restored != {name: set(signature.inputs) for name, signature in signature_defs(model.meta_graph).items()}:
        return as_graph  # saving it again would lose or rename what servers see
    return LoadedSource(loaded, settings, folder, model.signatures[as_graph.signature_name].input_specs)


def _refuse_unused(settings: SourceSettings, kind: str, used: Collection[str]) -> None:
    for field in fields(settings):
        if field.name not in (*used, "op_modules") and getattr(settings, field.name) != field.default:
            raise InputError(f"`{field.name}` means nothing for {kind}; leave it out")
