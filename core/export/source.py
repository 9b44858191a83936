"""What an export needs from a model, whichever kind it is."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from typing import Any

import tensorflow as tf

from ..errors import InputError, suggest
from ..graph.parsers import Parsing, find_parsing
from .front import Front
from .settings import TENSOR_SIGNATURE


class Source(ABC):
    kind: str  # for the manifest, such as "Keras 3 model"
    specs: Mapping[str, Any]  # of its inputs
    parsing: Parsing | None = None  # what its own parser reads, if its one input is serialized examples
    content_hash = ""  # of its files, if it has any
    notes: tuple[str, ...] = ()

    @abstractmethod
    def call(self, inputs: Mapping[str, Any]) -> Mapping[str, Any]:
        """Runs the model as the user has it, and never the export."""

    @abstractmethod
    def write(self, front: Front, folder: str) -> None:
        """Writes the serving SavedModel into a new local folder."""


def own_parsing(
    specs: Mapping[str, Any], graph_def: Any, outputs: list[str], fed: Collection[str] = ()
) -> Parsing | None:
    if [(type(spec), spec.dtype) for spec in specs.values()] != [(tf.TensorSpec, tf.string)]:
        return None
    parsing = find_parsing(graph_def, outputs, fed)
    return parsing if parsing.format == "proto" else None


def choose_signature(names: Collection[str], wanted: str | None, way_out: str) -> str:
    if wanted is not None:
        if wanted not in names:
            raise InputError(f'the source has no signature "{wanted}"; {suggest(wanted, names)}')
        return wanted
    if not names:
        raise InputError(f"the source has no signature to export; {way_out}")
    for name in (TENSOR_SIGNATURE, "serve", "__call__", *(names if len(names) == 1 else ())):
        if name in names:
            return name
    raise InputError(f"the source has several signatures ({', '.join(sorted(names))}); choose one with --signature")


def with_signatures(existing: Mapping[str, Any], added: Mapping[str, Any], chosen: str) -> dict[str, Any]:
    """All the signatures of the export. One of the source's whose name is needed moves to `source_<name>`."""
    signatures = dict(added)
    for name in sorted(existing, key=lambda name: name in added):
        if name != chosen or name not in added:
            free = name
            while free in signatures:
                free = f"source_{free}"
            signatures[free] = existing[name]
    return signatures
