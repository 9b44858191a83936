"""Sources that are graphs: a session or a TF1 SavedModel."""

import os
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.core.protobuf.meta_graph_pb2 import MetaGraphDef, SignatureDef, TensorInfo

from .. import storage
from ..arrays import Array
from ..errors import InputError
from ..graph.editing import ancestors, clear_devices
from ..graph.eval_layout import EVAL_SIGNATURE
from ..graph.meta_graph import read_saved_model, select_meta_graph, signature_defs
from ..graph.nodes import component_names, find_tensor, tensor_info, tensor_name, tensors_of, type_spec
from ..graph.repairs import repair
from ..graph.writer import PREDICT_METHOD, SavedModelWriter, signature_def, write_meta_graph
from ..models.loading import LoadedModel
from ..models.tensors import components
from .extension import extending, placeholder_for, rewire
from .front import Front
from .settings import EXAMPLES_INPUT, EXAMPLES_SIGNATURE, KERAS_METADATA, TENSOR_SIGNATURE, SourceSettings
from .source import Source, choose_signature, own_parsing, with_signatures

_NAME_TENSORS = "name its tensors with --output-tensor NAME=TENSOR (outputs= in Python)"


Run = Callable[[Sequence[str], Mapping[str, Array]], Mapping[str, Array]]  # fetches and feeds, by tensor name


class GraphSource(Source):
    """A loaded graph. Its export is its own MetaGraphDef with a few more nodes."""

    def __init__(self, graph: tf.Graph, run: Run, signatures: Mapping[str, SignatureDef], settings: SourceSettings):
        self._run, self._signatures = run, dict(signatures)
        if settings.outputs is not None:
            if settings.signature is not None:
                raise InputError("give a signature or the output tensors, not both")
            self.signature_name, self._signature = "", _signature_of_tensors(graph, settings.inputs, settings.outputs)
        elif settings.inputs is not None:
            raise InputError(f"the inputs are named but the outputs are not; {_NAME_TENSORS}")
        else:
            self.signature_name = choose_signature(signatures, settings.signature, _NAME_TENSORS)
            self._signature = signatures[self.signature_name]
        inputs = sorted(self._signature.inputs.items())
        self.specs = {name: spec for name, info in inputs if (spec := _spec(graph, info)) is not None}
        fed, fetched = tensors_of(self._signature.inputs), tensors_of(self._signature.outputs)
        self.parsing = own_parsing(self.specs, graph.as_graph_def(), fetched, fed)

    def call(self, inputs: Mapping[str, Any]) -> Mapping[str, Any]:
        feeds: dict[str, Array] = {}
        for name, value in inputs.items():
            parts = [part.numpy() for part in components(value)]
            feeds.update(zip(component_names(self._signature.inputs[name]), parts, strict=True))
        dense = {name: tensor_name(info.name) for name, info in self._signature.outputs.items() if info.name}
        fetched = self._run(list(dense.values()), feeds)
        return {name: fetched[tensor] for name, tensor in dense.items()}

    def write(self, front: Front, folder: str) -> None:
        meta_graph = self._write_state(front, folder)
        added = {TENSOR_SIGNATURE: self._signature}
        if not front.is_transparent:
            added[TENSOR_SIGNATURE] = self._derive(meta_graph, front, TENSOR_SIGNATURE)
        if front.takes_records and not front.obstacle:
            records = self._signature.inputs[next(iter(self.specs))]
            added[EXAMPLES_SIGNATURE] = SignatureDef(
                inputs={EXAMPLES_INPUT: records}, outputs=self._signature.outputs, method_name=PREDICT_METHOD
            )
        elif front.readers:
            added[EXAMPLES_SIGNATURE] = self._derive(meta_graph, front, EXAMPLES_SIGNATURE)
        for name, signature in with_signatures(self._signatures, added, self.signature_name).items():
            meta_graph.signature_def[name].CopyFrom(signature)
        write_meta_graph(folder, meta_graph)

    @abstractmethod
    def _write_state(self, front: Front, folder: str) -> MetaGraphDef:
        """Writes the variables and assets, and returns the graph that goes with them."""

    def _derive(self, meta_graph: MetaGraphDef, front: Front, name: str) -> SignatureDef:
        with extending(meta_graph, f"{name}_inputs"):
            if name == EXAMPLES_SIGNATURE:
                inputs = {EXAMPLES_INPUT: placeholder_for(tf.TensorSpec([front.batch_rows], tf.string))}
                feeds = front.prepare(front.parse(inputs[EXAMPLES_INPUT]))
            else:
                inputs = {name: placeholder_for(spec) for name, spec in front.specs.items()}
                feeds = front.prepare(inputs)
            input_infos, feed_infos = ({key: tensor_info(each[key]) for key in each} for each in (inputs, feeds))
        return rewire(meta_graph, self._signature, input_infos, feed_infos, name)


class SessionSource(GraphSource):
    kind = "session"

    def __init__(self, session: Any, signatures: Mapping[str, SignatureDef], settings: SourceSettings) -> None:
        def run(fetches: Sequence[str], feeds: Mapping[str, Array]) -> Mapping[str, Array]:
            return dict(zip(fetches, session.run(fetches, feeds), strict=True))

        super().__init__(session.graph, run, signatures, settings)
        self._session = session

    def _write_state(self, front: Front, folder: str) -> MetaGraphDef:
        return read_saved_model(SavedModelWriter(folder).export(self._session)).meta_graphs[0]


class SavedGraphSource(GraphSource):
    """A SavedModel, whose files are copied as they are."""

    kind = "SavedModel"

    def __init__(self, model: LoadedModel, settings: SourceSettings) -> None:
        signatures = {name: each for name, each in signature_defs(model.meta_graph).items() if name != EVAL_SIGNATURE}
        super().__init__(model.session.graph, model.session.run, signatures, settings)
        self._model, self.notes = model, model.repairs

    def _write_state(self, front: Front, folder: str) -> MetaGraphDef:
        # Read again, since loading has pointed the first copy at this machine's files.
        meta_graph = select_meta_graph(read_saved_model(self._model.path), self._model.tags)
        repair(meta_graph)
        meta_graph.meta_info_def.tags[:] = ["serve"]
        meta_graph.signature_def.pop(EVAL_SIGNATURE, None)
        clear_devices(meta_graph.graph_def)
        for name in ("variables", "assets", "assets.extra"):
            storage.copy_folder(storage.join(self._model.path, name), os.path.join(folder, name))
        keras_metadata = storage.join(self._model.path, KERAS_METADATA)
        if not (front.takes_records and front.is_transparent and self.signature_name == TENSOR_SIGNATURE):
            meta_graph.ClearField("object_graph_def")  # from which `tf.saved_model.load` would take the old signatures
        elif storage.exists(keras_metadata):
            storage.copy_file(keras_metadata, os.path.join(folder, KERAS_METADATA))
        return meta_graph


def _spec(graph: tf.Graph, info: TensorInfo) -> Any:
    """None for a switch with a default, such as a dropout rate, which no feature feeds."""
    if not info.name:
        return type_spec(info)
    tensor = find_tensor(graph, info)
    if tensor.op.type == "PlaceholderWithDefault" and tensor.op.inputs[0].shape.rank == 0:
        return None
    declared = tf.TensorShape(info.tensor_shape if info.tensor_shape.dim else None)
    return tf.TensorSpec(declared if tensor.shape.rank is None else tensor.shape, tensor.dtype.base_dtype)


def _signature_of_tensors(
    graph: tf.Graph, inputs: Mapping[str, Any] | None, outputs: Mapping[str, Any]
) -> SignatureDef:
    """With no inputs named, they are the placeholders that the outputs need."""
    if inputs is None:
        placeholders = {op.name: op.outputs[0] for op in graph.get_operations() if op.type == "Placeholder"}
        fetched = signature_def(graph, TENSOR_SIGNATURE, placeholders, outputs).outputs
        needed = ancestors(graph.as_graph_def(), tensors_of(fetched))
        inputs = {name: tensor for name, tensor in placeholders.items() if name in needed}
    return signature_def(graph, TENSOR_SIGNATURE, inputs, outputs)
