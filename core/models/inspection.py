"""A description of a SavedModel, from its files alone, so that one which does not load can be inspected too."""

from collections.abc import Mapping
from typing import Any

from .. import storage
from ..errors import ModelError
from ..graph.collections import KEY_SUFFIX, entries, get_node_map, naming_collection
from ..graph.eval_layout import eval_generation, read_eval_layout
from ..graph.functions import library_of, missing_functions, missing_ops
from ..graph.installed import message_class
from ..graph.keys import flat_name
from ..graph.meta_graph import asset_files, init_op_name, read_into, select_meta_graph, signature_defs, tags_of
from ..graph.metric_state import find_metric_state
from ..graph.nodes import component_names, unwrap_node
from ..graph.repairs import needed_repairs
from .locating import find_saved_model
from .starter_config import starter_config

_TYPE_NAMES = {"float": "float32", "double": "float64", "half": "float16", "invalid": None}


def describe_model(path: str, tags: Any = None) -> dict[str, Any]:
    """Plain values, ready for JSON. With `tags`, only that meta graph is described."""
    folder = find_saved_model(path, eval_graph="eval" in (tags or ()))
    saved_model = read_into(message_class("SavedModel")(), folder)
    chosen = [select_meta_graph(saved_model, tags)] if tags else list(saved_model.meta_graphs)
    sizes = {storage.relative(file.path, folder): file.size for file in storage.list_files(folder)}
    return {
        "path": folder,
        "size_bytes": sum(sizes.values()),
        "variables_bytes": sum(size for name, size in sizes.items() if name.startswith("variables/")),
        "tag_sets": [sorted(tags_of(meta_graph)) for meta_graph in saved_model.meta_graphs],
        "starter_config": starter_config(saved_model, chosen[0] if tags else None),
        "meta_graphs": [_describe_graph(meta_graph, sizes) for meta_graph in chosen],
    }


def _describe_graph(meta_graph: Any, sizes: Mapping[str, int]) -> dict[str, Any]:
    graph_def = meta_graph.graph_def
    problems: list[str] = []

    def attempt(read: Any, *arguments: Any) -> Any:
        try:
            return read(meta_graph, *arguments)
        except ModelError as error:
            problems.append(str(error))
            return None

    assets = sorted(set((attempt(asset_files) or {}).values()))
    problems += [f'the asset "{name}" is missing' for name in assets if f"assets/{name}" not in sizes]
    problems += [f"the function {name} is called and not defined" for name in missing_functions(graph_def)]
    problems += [f"the op {name} is not registered; name its module in op_modules" for name in missing_ops(graph_def)]
    description = {
        "tags": sorted(tags_of(meta_graph)),
        "tensorflow_version": meta_graph.meta_info_def.tensorflow_version or None,
        "signatures": {
            name: {"method": each.method_name, "inputs": _tensors(each.inputs), "outputs": _tensors(each.outputs)}
            for name, each in signature_defs(meta_graph).items()
        },
        "eval_graph": attempt(_describe_eval_graph) if eval_generation(meta_graph) else None,
        "collections": {path: attempt(_describe_collection, path) for path in sorted(meta_graph.collection_def)},
        "init_op": attempt(init_op_name),
        "assets": [{"name": name, "size_bytes": sizes.get(f"assets/{name}")} for name in assets],
        "nodes": len(graph_def.node),
        "functions": sorted(library_of(graph_def)),
        "repairs": needed_repairs(meta_graph),
    }
    return description | {"problems": list(dict.fromkeys(problems))}


def _describe_eval_graph(meta_graph: Any) -> dict[str, Any]:
    layout = read_eval_layout(meta_graph)
    state = find_metric_state(meta_graph.graph_def, layout)
    return {
        "generation": layout.generation,
        "records": layout.records,
        "features": _tensors(layout.features),
        "labels": _tensors(layout.labels),
        "predictions": _tensors(layout.predictions),
        "metrics": list(state.accepted),
        "refused_metrics": dict(state.refused),
    }


def _describe_collection(meta_graph: Any, path: str) -> dict[str, Any]:
    """Encoded nodes are decoded, under their keys if they have any. Other serialized messages are only counted."""
    collection = meta_graph.collection_def[path]
    kind = collection.WhichOneof("kind")
    values = entries(meta_graph, path, kind) if kind else []
    description: dict[str, Any] = {"kind": kind, "length": len(values)}
    prefix, _, suffix = path.rpartition("/")
    if kind == "any_list" and all(value.type_url.endswith("tensorflow.TensorInfo") for value in values):
        if f"{prefix}/{KEY_SUFFIX}" in meta_graph.collection_def:
            nodes = {flat_name(key): found[suffix] for key, found in get_node_map(meta_graph, prefix, [suffix]).items()}
        else:
            nodes = {str(position): value for position, value in enumerate(values)}
        with naming_collection(path):
            description["tensors"] = _tensors({key: unwrap_node(node) for key, node in nodes.items()})
    elif kind == "bytes_list" and suffix == KEY_SUFFIX and prefix:
        description["values"] = list(map(flat_name, get_node_map(meta_graph, prefix, [])))
    elif kind == "bytes_list":
        texts = [value.decode(errors="replace") for value in values]
        if all(text.isprintable() and "\ufffd" not in text for text in texts):
            description["values"] = texts
    elif kind != "any_list":
        description["values"] = list(values)
    return description


def _tensors(infos: Mapping[str, Any]) -> dict[str, Any]:
    return {key: _tensor(infos[key]) for key in sorted(infos)}


def _tensor(info: Any) -> dict[str, Any]:
    form, datatype = "sparse" if info.HasField("coo_sparse") else "dense", info.dtype
    shape = info.tensor_shape if info.HasField("tensor_shape") else None
    if info.HasField("composite_tensor"):
        spec = info.composite_tensor.type_spec
        form = {spec.RAGGED_TENSOR_SPEC: "ragged", spec.SPARSE_TENSOR_SPEC: "sparse"}.get(spec.type_spec_class, "other")
        state = spec.type_state.tuple_value.values
        if form != "other" and len(state) > 1:
            shape, datatype = state[0].tensor_shape_value, state[1].tensor_dtype_value
    enum_value = info.DESCRIPTOR.fields_by_name["dtype"].enum_type.values_by_number.get(datatype)
    name = enum_value.name.removeprefix("DT_").removesuffix("_REF").lower() if enum_value else "invalid"
    sizes = None if shape is None or shape.unknown_rank else [None if dim.size < 0 else dim.size for dim in shape.dim]
    return {"form": form, "dtype": _TYPE_NAMES.get(name, name), "shape": sizes, "tensors": component_names(info)}
