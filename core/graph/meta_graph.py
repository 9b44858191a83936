"""Reading a SavedModel's proto, and what a MetaGraphDef says about how to load it."""

from collections.abc import Iterable
from typing import Any

from google.protobuf import text_format
from google.protobuf.message import DecodeError

from .. import storage
from ..errors import InputError, ModelError
from .collections import entries, naming_collection
from .installed import message_class

INIT_OP_SIGNATURE = "__saved_model_init_op"
INIT_OP_COLLECTIONS = ("saved_model_main_op", "legacy_init_op")
ASSETS_COLLECTION = "saved_model_assets"
_TRAIN_OP_SIGNATURE = "__saved_model_train_op"


def read_saved_model(folder: str) -> Any:
    """The SavedModel message in `saved_model.pb` or `saved_model.pbtxt`."""
    from tensorflow.core.protobuf import saved_model_pb2

    return read_into(saved_model_pb2.SavedModel(), folder)


def read_into(saved_model: Any, folder: str) -> Any:
    """Fills and returns an empty SavedModel message."""
    binary, text = storage.join(folder, "saved_model.pb"), storage.join(folder, "saved_model.pbtxt")
    path = next(filter(storage.exists, (binary, text)), None)
    if path is None:
        raise InputError(f"{folder} holds no saved_model.pb or saved_model.pbtxt")
    try:
        if path == binary:
            saved_model.ParseFromString(storage.read_bytes(path))
        else:
            text_format.Parse(storage.read_bytes(path), saved_model)
    except (DecodeError, text_format.ParseError, UnicodeDecodeError) as error:
        raise ModelError(f"{path} is cut short or is not a SavedModel: {str(error)[:200]}") from error
    if not saved_model.meta_graphs:
        raise ModelError(f"{path} holds no graph")
    return saved_model


def tag_set(tags: str | Iterable[str]) -> frozenset[str]:
    """Tags given one by one, or as `serve,gpu`."""
    return frozenset(filter(None, map(str.strip, tags.split(","))) if isinstance(tags, str) else tags)


def tags_of(meta_graph: Any) -> frozenset[str]:
    return frozenset(meta_graph.meta_info_def.tags)


def select_meta_graph(saved_model: Any, tags: str | Iterable[str] | None = None) -> Any:
    """The meta graph with exactly these tags. With none: the only one, the one tagged `serve`, or the untagged."""
    wanted = tag_set(tags or ())
    if not wanted and len(saved_model.meta_graphs) == 1:
        return saved_model.meta_graphs[0]
    # TensorFlow Hub's TF1 modules leave the graph for inference untagged.
    choices = [wanted] if wanted else [frozenset({"serve"}), frozenset()]
    for choice in choices:
        for meta_graph in saved_model.meta_graphs:
            if tags_of(meta_graph) == choice:
                return meta_graph
    known = " and ".join(_spell(tags_of(meta_graph)) for meta_graph in saved_model.meta_graphs)
    raise InputError(f"the model has no graph tagged {_spell(choices[0])}; choose among its tag sets: {known}")


def signature_defs(meta_graph: Any) -> dict[str, Any]:
    """The signatures that are meant to be called."""
    names = sorted(set(meta_graph.signature_def) - {INIT_OP_SIGNATURE, _TRAIN_OP_SIGNATURE})
    return {name: meta_graph.signature_def[name] for name in names}


def init_op_name(meta_graph: Any) -> str | None:
    """The op to run once after the variables are restored. Of several declarations, the newest kind counts."""
    if INIT_OP_SIGNATURE in meta_graph.signature_def:
        info = meta_graph.signature_def[INIT_OP_SIGNATURE].outputs.get(INIT_OP_SIGNATURE)
        if info is None:
            raise ModelError(f'the signature "{INIT_OP_SIGNATURE}" names no op')
        return str(info.name).partition(":")[0]
    for path in INIT_OP_COLLECTIONS:
        names = entries(meta_graph, path, "node_list")
        with naming_collection(path):
            if len(names) > 1:
                raise ModelError(f"it holds {len(names)} ops where exactly one belongs")
        if names:
            return str(names[0]).partition(":")[0]
    return None


def asset_files(meta_graph: Any) -> dict[str, str]:
    """For each tensor that takes the path of an asset, the file's name under `assets/`."""
    assets = list(meta_graph.asset_file_def)
    if not assets:
        for wrapped in entries(meta_graph, ASSETS_COLLECTION, "any_list"):
            assets.append(message_class("AssetFileDef")())
            with naming_collection(ASSETS_COLLECTION):
                if not wrapped.Unpack(assets[-1]):
                    raise ModelError(f'it holds "{wrapped.type_url}" where a tensorflow.AssetFileDef belongs')
    return {asset.tensor_info.name: asset.filename for asset in assets}


def _spell(tags: Iterable[str]) -> str:
    return "{" + ", ".join(sorted(tags)) + "}"
