"""Collections of encoded tensor nodes: single nodes, and node maps (parallel lists under one prefix)."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from google.protobuf import any_pb2

from ..errors import ModelError
from .keys import Key, decode_key, encode_key
from .nodes import decode_tensor_node, encode_tensor_node

KEY_SUFFIX = "key"


def get_node_map(meta_graph_def: Any, prefix: str, node_suffixes: Sequence[str]) -> dict[Key, dict[str, any_pb2.Any]]:
    """For each key in `prefix/key`, its node in each `prefix/suffix`. Absent collections give an empty map."""
    key_path = f"{prefix}/{KEY_SUFFIX}"
    encoded_keys = entries(meta_graph_def, key_path, "bytes_list")
    with naming_collection(key_path):
        node_map: dict[Key, dict[str, any_pb2.Any]] = {decode_key(key): {} for key in encoded_keys}
        if len(node_map) != len(encoded_keys):
            raise ModelError("it lists a key twice")
    for suffix in node_suffixes:
        path = f"{prefix}/{suffix}"
        nodes = entries(meta_graph_def, path, "any_list")
        with naming_collection(path):
            if len(nodes) != len(node_map):
                raise ModelError(f'its length is {len(nodes)}, but that of "{key_path}" is {len(node_map)}')
        for by_suffix, node in zip(node_map.values(), nodes, strict=True):
            by_suffix[suffix] = node
    return node_map


def get_node_map_in_graph(
    meta_graph_def: Any, prefix: str, node_suffixes: Sequence[str], graph: Any
) -> dict[Key, dict[str, Any]]:
    """As `get_node_map`, with each node decoded to a tensor of `graph`."""
    node_map: dict[Key, dict[str, Any]] = get_node_map(meta_graph_def, prefix, node_suffixes)
    for by_suffix in node_map.values():
        for suffix, node in by_suffix.items():
            with naming_collection(f"{prefix}/{suffix}"):
                by_suffix[suffix] = decode_tensor_node(graph, node)
    return node_map


def get_node_wrapped_tensor_info(meta_graph_def: Any, path: str) -> any_pb2.Any:
    """The one node in the collection `path`."""
    if path not in meta_graph_def.collection_def:
        raise ModelError(f'the graph has no collection "{path}"')
    nodes: Sequence[any_pb2.Any] = entries(meta_graph_def, path, "any_list")
    with naming_collection(path):
        if len(nodes) != 1:
            raise ModelError(f"it holds {len(nodes)} nodes where exactly one belongs")
    return nodes[0]


def get_node_in_graph(meta_graph_def: Any, path: str, graph: Any) -> Any:
    """The tensor of `graph` that the one node in the collection `path` names."""
    node = get_node_wrapped_tensor_info(meta_graph_def, path)
    with naming_collection(path):
        return decode_tensor_node(graph, node)


def add_node_map(meta_graph_def: Any, prefix: str, node_map: Mapping[Key, Mapping[str, Any]]) -> None:
    """Writes what `get_node_map_in_graph` reads: for each key, a tensor by suffix.

    The first argument is a MetaGraphDef, or a `tf.Graph` that is yet to be exported.
    """
    suffixes = {frozenset(by_suffix) for by_suffix in node_map.values()}
    if len(suffixes) > 1 or any(KEY_SUFFIX in group for group in suffixes):
        raise ValueError(f'every key of "{prefix}" needs the same suffixes, and none can be "{KEY_SUFFIX}"')
    # Encode everything first, so that a bad entry leaves the lists as long as each other.
    additions: list[tuple[str, bytes | any_pb2.Any]] = []
    for key, by_suffix in node_map.items():
        additions.append((KEY_SUFFIX, encode_key(key)))
        additions.extend((suffix, encode_tensor_node(tensor)) for suffix, tensor in by_suffix.items())
    for suffix, value in additions:
        _append(meta_graph_def, f"{prefix}/{suffix}", value)


def add_node(meta_graph_def: Any, path: str, tensor: Any) -> None:
    """Writes what `get_node_in_graph` reads, to a MetaGraphDef or to a `tf.Graph` that is yet to be exported."""
    _append(meta_graph_def, path, encode_tensor_node(tensor))


def entries(meta_graph_def: Any, path: str, kind: str) -> Sequence[Any]:
    """The values of a collection of this kind, such as `bytes_list`. TensorFlow does not write empty collections."""
    collection = meta_graph_def.collection_def.get(path)  # indexing would create it
    found = None if collection is None else collection.WhichOneof("kind")
    with naming_collection(path):
        if found not in (None, kind):
            raise ModelError(f"its kind is {found}, not {kind}")
    return list(getattr(collection, kind).value) if found else []


@contextmanager
def naming_collection(path: str) -> Iterator[None]:
    """Blames the collection for any ModelError."""
    try:
        yield
    except ModelError as error:
        raise ModelError(f'the collection "{path}" is damaged: {error}') from error


def _append(target: Any, path: str, value: bytes | any_pb2.Any) -> None:
    if hasattr(target, "add_to_collection"):
        target.add_to_collection(path, value)
    elif isinstance(value, bytes):
        target.collection_def[path].bytes_list.value.append(value)
    else:
        target.collection_def[path].any_list.value.append(value)
