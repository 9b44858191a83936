"""Writes the graph of a TF1 session as a SavedModel."""

import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.protobuf.meta_graph_pb2 import MetaGraphDef, SignatureDef, TensorInfo
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from .. import storage
from ..errors import InputError, ModelError
from .dataflow import node_name
from .editing import ancestors, clear_devices, free_name, nodes_by_name
from .meta_graph import ASSETS_COLLECTION, INIT_OP_COLLECTIONS, INIT_OP_SIGNATURE, init_op_name
from .nodes import tensor_info, tensors_of
from .op_kinds import STATIC_TABLE_OPS, TABLE_INITIALIZER_OPS
from .savers import find_or_add_saver, save_variables

DEFAULT_SIGNATURE = "serving_default"
PREDICT_METHOD = "tensorflow/serving/predict"

_Keys = tf.compat.v1.GraphKeys


class _Signature(NamedTuple):
    inputs: Mapping[str, Any]
    outputs: Mapping[str, Any]
    method: str


@dataclass(frozen=True)
class SavedModelWriter:
    """A builder: `SavedModelWriter(path).with_signature({"input": x}, {"sum": z}).export(session)`.

    Each `with_` method returns a new writer. Tensors may be dense, sparse or ragged, or the names of dense ones.
    """

    path: str | os.PathLike[str]
    tags: tuple[str, ...] = ("serve",)
    signatures: Mapping[str, _Signature] = field(default_factory=dict)
    init_op: Any = None
    assets: tuple[Any, ...] = ()
    text: bool = False
    keep_devices: bool = False

    def with_tags(self, *tags: str) -> "SavedModelWriter":
        if not tags or not all(isinstance(tag, str) and tag for tag in tags):
            raise InputError(f'tags must be one or more strings, as in with_tags("serve", "gpu"), not {tags!r}')
        return replace(self, tags=tags)

    def with_signature(
        self,
        inputs: Mapping[str, Any],
        outputs: Mapping[str, Any],
        name: str = DEFAULT_SIGNATURE,
        method: str = PREDICT_METHOD,
    ) -> "SavedModelWriter":
        if name in self.signatures:
            raise InputError(f'there is already a signature "{name}"; give this one another name=')
        if not isinstance(inputs, Mapping) or not isinstance(outputs, Mapping) or not outputs:
            raise InputError(f'signature "{name}" needs a dict of input tensors and a non-empty dict of output tensors')
        return replace(self, signatures={**self.signatures, name: _Signature(dict(inputs), dict(outputs), method)})

    def with_init_op(self, op: Any) -> "SavedModelWriter":
        """Runs `op` on load, in place of the initialisers of the graph's tables and local variables."""
        return replace(self, init_op=op)

    def with_assets(self, *file_names: Any) -> "SavedModelWriter":
        """Copies the files that these string constants name, as is done anyway for the files of lookup tables."""
        return replace(self, assets=self.assets + file_names)

    def as_text(self) -> "SavedModelWriter":
        return replace(self, text=True)

    def with_devices(self) -> "SavedModelWriter":
        """Keeps the devices that the graph names, which the loading machine must then have."""
        return replace(self, keep_devices=True)

    def export(self, session: Any) -> str:
        """Writes the session's graph and variables, and returns the path. The graph gains a saver if it needs one."""
        path = os.fspath(self.path)
        if storage.exists(path) and (not storage.is_folder(path) or storage.list_files(path)):
            raise InputError(f"{path} already exists and is not an empty folder; export to a new one")
        graph = session.graph
        signatures = {name: signature_def(graph, name, *signature) for name, signature in self.signatures.items()}
        saver_def = find_or_add_saver(graph)
        # The graph is taken whole. Pruning it is what loses the functions of tf.data and of control flow.
        with graph.as_default():
            meta_graph = tf.compat.v1.train.export_meta_graph(saver_def=saver_def, strip_default_attrs=True)
        meta_graph.meta_info_def.tags[:] = self.tags
        for name, signature in signatures.items():
            meta_graph.signature_def[name].CopyFrom(signature)
        if not self.keep_devices:
            clear_devices(meta_graph.graph_def)
        self._set_init_op(graph, meta_graph)

        with tempfile.TemporaryDirectory() as scratch:
            self._copy_assets(graph, meta_graph, Path(scratch))
            if saver_def is not None:
                save_variables(session, saver_def, Path(scratch))
            storage.copy_folder(scratch, path)
        write_meta_graph(path, meta_graph, text=self.text)  # last, as it is what makes the folder a SavedModel
        return path

    def _set_init_op(self, graph: tf.Graph, meta_graph: MetaGraphDef) -> None:
        if self.init_op is not None:
            steps = [_element(graph, self.init_op, "the init op")]
        else:
            steps = [op for collection in INIT_OP_COLLECTIONS for op in graph.get_collection(collection)]
            steps += graph.get_collection(_Keys.TABLE_INITIALIZERS)
            local = graph.get_collection(_Keys.LOCAL_VARIABLES)
            steps += [variable.initializer for variable in local if isinstance(variable, tf.Variable)]
            # A graph that was imported from a GraphDef has no collections.
            steps += [
                op
                for op in graph.get_operations()
                if op.type in TABLE_INITIALIZER_OPS and op.inputs[0].op.type in STATIC_TABLE_OPS
            ]
        for collection in INIT_OP_COLLECTIONS:
            meta_graph.collection_def.pop(collection, None)
        add_init_steps(meta_graph, [step.name for step in steps if step is not None])  # an eager table leaves None

    def _copy_assets(self, graph: tf.Graph, meta_graph: MetaGraphDef, folder: Path) -> None:
        """Copies each file, and tells loaders to feed its new path in place of the constant."""
        tensors = [_element(graph, tensor, "an asset") for tensor in self.assets]
        tensors += graph.get_collection(_Keys.ASSET_FILEPATHS)
        for op in graph.get_operations():
            if op.type.startswith("InitializeTableFromTextFile") and op.inputs[1].op.type == "Const":
                tensors.append(op.inputs[1])
        nodes = nodes_by_name(meta_graph.graph_def)
        copies: dict[str, str] = {}
        meta_graph.collection_def.pop(ASSETS_COLLECTION, None)
        for name, tensor in {tensor.name: tensor for tensor in tensors}.items():
            if tensor.op.type != "Const" or tensor.dtype != tf.string or tensor.shape.rank != 0:
                raise InputError(f'the asset "{name}" must be a string constant that holds the path of one file')
            value = nodes[tensor.op.name].attr["value"].tensor
            source = os.fsdecode(tf.make_ndarray(value).item())
            if source not in copies:
                if not storage.exists(source) or storage.is_folder(source):
                    raise ModelError(f'the graph reads {source} (at "{name}"), which is not a file; put it back')
                copies[source] = free_name(os.path.basename(source), copies.values())
                storage.copy_file(source, str(folder / "assets" / copies[source]))
            asset = meta_graph.asset_file_def.add(filename=copies[source], tensor_info=TensorInfo(name=name))
            meta_graph.collection_def[ASSETS_COLLECTION].any_list.value.add().Pack(asset)  # for older loaders
            # A loader that fails to feed it must not quietly read the original.
            value.CopyFrom(tf.make_tensor_proto(copies[source]))


def _element(graph: tf.Graph, element: Any, role: str) -> Any:
    try:
        return graph.as_graph_element(element)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{role} is not in the session's graph: {error}") from error


def _tensor_info(graph: tf.Graph, tensor: Any, role: str) -> TensorInfo:
    if isinstance(tensor, tf.SparseTensor | tf.RaggedTensor):
        for part in tf.nest.flatten(tensor, expand_composites=True):
            _element(graph, part, role)
    else:
        tensor = _element(graph, tensor, role)
        if isinstance(tensor, tf.Operation):
            if len(tensor.outputs) != 1:
                raise InputError(f'{role} is the operation "{tensor.name}"; name one of its tensors')
            tensor = tensor.outputs[0]
    return tensor_info(tensor)


def signature_def(
    graph: tf.Graph, name: str, inputs: Mapping[str, Any], outputs: Mapping[str, Any], method: str = PREDICT_METHOD
) -> SignatureDef:
    """The signature of these tensors, which must be the graph's and must leave no placeholder unfed."""

    def infos(tensors: Mapping[str, Any], side: str) -> dict[str, TensorInfo]:
        return {key: _tensor_info(graph, tensors[key], f'{side} "{key}" of signature "{name}"') for key in tensors}

    inputs, outputs = infos(inputs, "input"), infos(outputs, "output")
    needed = ancestors(graph.as_graph_def(), tensors_of(outputs), tensors_of(inputs))
    if unfed := sorted(node.name for node in needed.values() if node.op == "Placeholder"):
        raise InputError(f'the outputs of signature "{name}" need the placeholder "{unfed[0]}"; add it to the inputs')
    return SignatureDef(inputs=inputs, outputs=outputs, method_name=method)


def add_init_steps(meta_graph: MetaGraphDef, steps: list[str]) -> None:
    """Makes these nodes run on load, beside whatever already does. The graph then has one init op, its main op."""
    if not steps:
        return
    if earlier := init_op_name(meta_graph):
        steps = [earlier, *steps]
    meta_graph.signature_def.pop(INIT_OP_SIGNATURE, None)
    for collection in INIT_OP_COLLECTIONS:
        meta_graph.collection_def.pop(collection, None)
    name = free_name("initialize_on_load", nodes_by_name(meta_graph.graph_def))
    meta_graph.graph_def.node.add(name=name, op="NoOp", input=sorted({f"^{node_name(step)}" for step in steps}))
    meta_graph.collection_def[INIT_OP_COLLECTIONS[0]].node_list.value.append(name)


def write_meta_graph(folder: str, meta_graph: MetaGraphDef, text: bool = False) -> None:
    """Writes the `saved_model.pb` (or `.pbtxt`) of a SavedModel with this one graph."""
    saved_model = SavedModel(saved_model_schema_version=1, meta_graphs=[meta_graph])
    if text:
        content = text_format.MessageToString(saved_model).encode()
    else:
        content = saved_model.SerializeToString(deterministic=True)
    storage.write_bytes(storage.join(folder, "saved_model.pbtxt" if text else "saved_model.pb"), content)
