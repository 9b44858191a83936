"""The ways to call a loaded graph. Every reply is held against the shapes that the graph declares."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import tensorflow as tf

from ..arrays import Array
from ..errors import ModelError
from ..graph.checks.findings import Code, Notes
from ..graph.eval_layout import EVAL_SIGNATURE, eval_generation, read_eval_layout
from ..graph.functions import all_nodes
from ..graph.meta_graph import signature_defs
from ..graph.nodes import tensors_of, type_spec
from ..graph.parsers import Parsing, find_parsing
from ..models.eval_function import EvalFunction
from ..models.signature import Signature, composite_specs
from ..models.tensors import SparseValue, assemble
from .server import Server

if TYPE_CHECKING:
    from ..graph.session import GraphSession

CLASSIFY, REGRESS = "tensorflow/serving/classify", "tensorflow/serving/regress"
_HALF_TOLERANCES = {tf.float16: 2**-7, tf.bfloat16: 2**-5}  # a few units in the last place


class Endpoint:
    parsing: Parsing
    takes_input = True  # if not, it has nothing but the model's state to report

    def __init__(self, server: Server, place: str, outputs: Mapping[str, Any], notes: Notes) -> None:
        self.server = server
        self.place = place
        self.notes = notes
        self._infos = list(outputs.values())
        self.output_specs = {key: type_spec(outputs[key]) for key in sorted(outputs)}
        self.failure: ModelError | None = None  # the latest, even if a caller went on to try smaller batches
        self.last_reply: Mapping[str, Any] = {}

    @cached_property
    def least_tolerance(self) -> float:
        """A graph that computes in 16 bits rounds coarsely, whatever type its outputs are given."""
        casts = (node.attr.get("DstT") for node in all_nodes(self.server.graph_def) if node.op == "Cast")
        types = {cast.type for cast in casts if cast} | {info.dtype for info in self._infos}
        return max((bound for dtype, bound in _HALF_TOLERANCES.items() if dtype.as_datatype_enum in types), default=0)

    def output_place(self, key: str) -> str:
        return f'{self.place}, output "{key}"'

    @contextmanager
    def _calling(self) -> Iterator[None]:
        self.server.place = self.place
        try:
            with self.server.sandbox.as_one_call(self.server.limits):
                yield
        except ModelError as error:
            self.failure = error
            raise

    def _receive(self, reply: dict[str, Any]) -> dict[str, Any]:
        for key, value in reply.items():
            declared = self.output_specs[key].shape
            shape = (
                tuple(value.dense_shape.tolist()) if isinstance(value, SparseValue) else getattr(value, "shape", None)
            )
            if not declared.is_compatible_with(shape):
                message = f"it is declared as {declared}, and came out as {shape}"
                self.notes.add(Code.OUTPUT_SHAPE, self.output_place(key), message)
        self.last_reply = reply
        return reply


class SignatureEndpoint(Endpoint):
    """A TensorFunction."""

    def __init__(self, server: Server, name: str, notes: Notes) -> None:
        self.definition = server.meta_graph.signature_def[name]
        super().__init__(server, f'signature "{name}"', self.definition.outputs, notes)
        self.name = name
        self.signature = Signature(
            name, self.definition, cast("GraphSession", server), composite_specs(server.meta_graph)
        )
        self.input_specs = self.signature.input_specs
        self.takes_input = bool(self.input_specs)
        self.optional_inputs = self.signature.optional_inputs
        self.output_names = self.signature.output_names
        self.parsing = self.signature.parsing
        for key, info in self.definition.inputs.items():
            declared = type_spec(info).shape
            if info.HasField("name") and not declared.is_compatible_with(actual := server.tensor(info.name).shape):
                message = f"it is declared as {declared}, and the graph takes {actual}"
                notes.add(Code.SIGNATURE_MISMATCH, f'{self.place}, input "{key}"', message)

    @cached_property
    def required_specs(self) -> dict[str, Any]:
        return {key: spec for key, spec in self.input_specs.items() if key not in self.optional_inputs}

    def call(self, inputs: Mapping[str, Any], outputs: Collection[str]) -> dict[str, Any]:
        with self._calling():
            return self._receive(self.signature.call(inputs, outputs))


class EvalEndpoint(Endpoint):
    """An eval graph, from records to predictions."""

    def __init__(self, server: Server, notes: Notes) -> None:
        self._layout = layout = read_eval_layout(server.meta_graph)
        super().__init__(server, "the eval graph", layout.predictions, notes)
        self._function = EvalFunction(cast("GraphSession", server), layout)
        self._fetches = sorted(tensors_of(layout.predictions)) + list(filter(None, [layout.record_of_row]))
        wanted = filter(None, [*self._fetches, layout.iterator_initializer])
        self.parsing = find_parsing(server.graph_def, wanted, {layout.records})

    def call(self, records: Any) -> list[tuple[dict[str, Any], Array | None]]:
        """For each step of its iterator, or just once: the predictions, and the record of each row if it says."""
        with self._calling():
            chunks = self._function.chunks(records, self._fetches)
        return [
            (
                self._receive({key: assemble(info, chunk) for key, info in self._layout.predictions.items()}),
                np.ravel(chunk[self._layout.record_of_row]) if self._layout.record_of_row else None,
            )
            for chunk in chunks
        ]


def endpoints_of(server: Server, notes: Notes) -> list[Endpoint]:
    """The default signature comes first."""
    names = sorted(signature_defs(server.meta_graph), key=lambda name: name != "serving_default")
    if not eval_generation(server.meta_graph):
        return [SignatureEndpoint(server, name, notes) for name in names]
    signatures = [SignatureEndpoint(server, name, notes) for name in names if name != EVAL_SIGNATURE]
    return [*signatures, EvalEndpoint(server, notes)]
