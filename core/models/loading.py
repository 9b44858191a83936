"""Any SavedModel, opened with one call."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tensorflow.core.protobuf import meta_graph_pb2

from ..errors import InputError, ModelError, suggest
from ..graph.eval_layout import EVAL_SIGNATURE, EVAL_TAG, eval_generation, read_eval_layout
from ..graph.local_folders import local_folder
from ..graph.meta_graph import read_saved_model, select_meta_graph, signature_defs, tag_set, tags_of
from ..graph.nodes import tensor_name
from ..graph.repairs import repair
from ..graph.session import GraphSession
from .eval_function import EvalFunction
from .locating import find_saved_model
from .modules import import_modules
from .signature import Signature, composite_specs


def load_model(
    path: str | os.PathLike[str], tags: str | Iterable[str] | None = None, op_modules: Sequence[str] = ()
) -> "LoadedModel":
    """Loads a SavedModel folder, the newest of a folder of versions, or a Model artifact.

    `tags` picks the meta graph; with none, the only one or else the one tagged `serve`. `op_modules` are imported
    first, for the ops that they register. Each call loads a copy with state of its own.
    """
    import_modules(op_modules)
    wanted = tag_set(tags or ())
    folder = find_saved_model(path, eval_graph=EVAL_TAG in wanted)
    return LoadedModel(folder, select_meta_graph(read_saved_model(folder), wanted))


class LoadedModel:
    """One meta graph of a SavedModel, initialised and ready to call."""

    def __init__(self, folder: str, meta_graph: Any) -> None:
        self.path = folder
        self.meta_graph = meta_graph
        self.tags = tags_of(meta_graph)
        self.signatures: dict[str, Any] = _Signatures()
        try:
            self.repairs = tuple(repair(meta_graph))
            self.session = GraphSession(meta_graph, local_folder(folder))
            definitions = signature_defs(meta_graph)
            if eval_generation(meta_graph):  # its signature, if it has one, lists inputs that are not to be fed
                definitions.pop(EVAL_SIGNATURE, None)
                self.signatures[EVAL_SIGNATURE] = EvalFunction(self.session, read_eval_layout(meta_graph))
            composites = composite_specs(meta_graph)
            for name, definition in definitions.items():
                self.signatures[name] = Signature(name, definition, self.session, composites)
        except ModelError as error:
            raise ModelError(f"{folder}: {error}") from error

    def function(
        self, inputs: Mapping[str, str] | Sequence[str], outputs: Mapping[str, str] | Sequence[str]
    ) -> Signature:
        """A signature made of any tensors of the graph. Each side lists tensor names, or maps keys to them."""
        definition = meta_graph_pb2.SignatureDef()
        for infos, given in ((definition.inputs, inputs), (definition.outputs, outputs)):
            for key, name in given.items() if isinstance(given, Mapping) else zip(given, given, strict=True):
                try:
                    infos[key].name = self.session.tensor(name).name
                except ModelError as error:
                    known = map(tensor_name, self.session.dataflow.nodes)
                    raise InputError(f"{self.path}: {error}; {suggest(name, known)}") from None
        return Signature("(tensors by name)", definition, self.session)


class UnknownSignatureError(InputError, KeyError):
    __str__ = InputError.__str__  # KeyError would put the message in quotes


class _Signatures(dict[str, Any]):
    def __missing__(self, name: str) -> Any:
        raise UnknownSignatureError(f'the model has no signature "{name}"; {suggest(name, self)}')
