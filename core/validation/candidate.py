"""The model under validation: where its parts are, and what can be said of them without running them."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from .. import storage
from ..errors import InputError, ModelError, suggest
from ..graph.checks.file_access import FILE_OPS
from ..graph.checks.findings import Code, Finding
from ..graph.checks.static import check_graph
from ..graph.eval_layout import EVAL_TAG, eval_generation, read_eval_layout
from ..graph.local_folders import local_folder
from ..graph.meta_graph import read_saved_model, select_meta_graph, signature_defs, tag_set, tags_of
from ..models.locating import find_saved_model
from .sandbox import Limits, Runtime, Sandbox
from .server import Graph
from .settings import Settings

_MIB = 2**20
_BASE_MEMORY_MIB = 4096


@dataclass(frozen=True)
class Candidate:
    graph: Graph
    eval_graph: Graph | None  # one that was exported with it, and must agree with it
    size_bytes: int
    settings: Settings

    @property
    def limits(self) -> Limits:
        memory = self.settings.memory_limit or _BASE_MEMORY_MIB + 3 * self.size_bytes / _MIB
        return Limits(self.settings.time_limit, int(memory * _MIB))

    def sandbox(self, runtime: Runtime) -> Sandbox:
        return Sandbox(runtime, self.settings.libraries())


def locate(path: str | os.PathLike[str], tags: str | Iterable[str] | None) -> str:
    """The folder of the SavedModel that is meant."""
    return storage.absolute(find_saved_model(path, eval_graph=EVAL_TAG in tag_set(tags or ())))


def size_of(folder: str) -> int:
    return sum(file.size for file in storage.list_files(folder))


def check_candidate(
    path: str, folder: str, tags: str | Iterable[str] | None, settings: Settings
) -> tuple[Candidate | None, list[Finding]]:
    """Runs the static checks on the model that `locate` found. There is a candidate only if it is safe to run."""
    _check_options(settings)
    try:
        saved_model = read_saved_model(folder)
        meta_graph = select_meta_graph(saved_model, tags)
        companion = None if eval_generation(meta_graph) else _find_eval_graph(path, folder, saved_model)
    except ModelError as error:
        return None, [Finding.of(Code.MODEL_UNREADABLE, "saved_model.pb", str(error))]

    _check_input_features(meta_graph, settings)
    graph, eval_graph = Graph(folder, _tags(meta_graph), "the model"), None
    findings = _check(graph, meta_graph, settings)
    if companion:
        eval_graph = Graph(companion[0], _tags(companion[1]), "the eval graph")
        findings += [finding.within("the eval graph") for finding in _check(eval_graph, companion[1], settings)]
    findings = settings.apply_waivers([*findings, *_check_purpose(meta_graph)])
    if any(finding.severity == "error" for finding in findings):
        return None, findings
    return Candidate(graph, eval_graph, size_of(folder), settings), findings


def _check_options(settings: Settings) -> None:
    for op in settings.allow_ops:
        if op not in FILE_OPS:
            raise InputError(
                f'"{op}" is not an op that needs allowing; {suggest(op, FILE_OPS)} (allow_ops, --allow-op)'
            )
    for library in settings.libraries():
        try:
            tf.load_op_library(library)
        except (tf.errors.OpError, OSError) as error:
            raise InputError(f"the op library {library} cannot be loaded: {error}") from None


def _check_input_features(meta_graph: Any, settings: Settings) -> None:
    inputs = {key for signature in signature_defs(meta_graph).values() for key in signature.inputs}
    for name in sorted(settings.input_features.keys() - inputs):
        raise InputError(f'no signature has the input "{name}"; {suggest(name, inputs)} (input_features, --feature)')


def _find_eval_graph(path: str, folder: str, saved_model: Any) -> tuple[str, Any] | None:
    """In the same file, or in an artifact's other folder."""
    places = [(folder, saved_model)]
    # Of numbered versions, a newer one may have appeared meanwhile; that is a sibling, and no companion.
    other = storage.absolute(find_saved_model(path, eval_graph=True))
    if other != folder and other != locate(path, None):
        places.append((other, read_saved_model(other)))
    graphs = ((place, meta_graph) for place, model in places for meta_graph in model.meta_graphs)
    return next((found for found in graphs if eval_generation(found[1])), None)


def _check(graph: Graph, meta_graph: Any, settings: Settings) -> list[Finding]:
    findings = check_graph(local_folder(graph.folder), meta_graph, settings.allow_ops)
    if eval_generation(meta_graph) and not any(finding.code == str(Code.GRAPH_MALFORMED) for finding in findings):
        try:
            read_eval_layout(meta_graph)
        except ModelError as error:
            findings.append(Finding.of(Code.GRAPH_MALFORMED, "the layout of the eval graph", str(error)))
    return findings


def _check_purpose(meta_graph: Any) -> Iterator[Finding]:
    tags = tags_of(meta_graph)
    place = f"tags {','.join(sorted(tags))}"
    if eval_generation(meta_graph):
        yield Finding.of(Code.NOT_FOR_SERVING, place, "it is an eval graph, which a server has no use for", "warning")
        return
    if "serve" not in tags:
        yield Finding.of(Code.NOT_FOR_SERVING, place, "TensorFlow Serving looks for the tag serve", "warning")
    if not signature_defs(meta_graph):
        # Under other tags, a graph is for a client that knows its tensors by name.
        message = "it has no signature, so it can be loaded but not called"
        yield Finding.of(Code.SIGNATURE_MISSING, place, message, "error" if "serve" in tags else "warning")


def _tags(meta_graph: Any) -> tuple[str, ...]:
    return tuple(sorted(tags_of(meta_graph)))
