"""Whether every name in the graph, its signatures, its saver and its collections leads to a node."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import tensorflow as tf
from google.protobuf.message import DecodeError
from tensorflow.core.framework.variable_pb2 import VariableDef
from tensorflow.python.framework import op_def_registry

from ...errors import ModelError
from ..collections import KEY_SUFFIX, get_node_map
from ..nodes import component_names, tensors_of, unwrap_node
from .findings import Code, Finding
from .subject import Subject, fed_inputs
from .wiring import Site, Wiring

_EVAL_COLLECTIONS = "evaluation_only/"
_VARIABLE_COLLECTIONS = (*tf.compat.v1.GraphKeys._VARIABLE_COLLECTIONS, tf.compat.v1.GraphKeys.GLOBAL_STEP)
_REF_OFFSET = 100  # from a DataType to its reference type
_OPAQUE_TYPES = (tf.resource.as_datatype_enum, tf.variant.as_datatype_enum)


def check_edges(subject: Subject) -> Iterator[Finding]:
    wiring = subject.wiring
    for function, body in wiring.bodies.items():
        counts = Counter(node.name for node in body)
        for name in (name for name, count in counts.items() if count > 1):
            yield Finding.of(Code.GRAPH_MALFORMED, str(Site(function, name)), "two nodes have this name")
        known = set(counts)
        if function:
            known.update(parameter.name for parameter in wiring.functions[function].signature.input_arg)
        for node in body:
            for reference in (reference for reference in node.input if Site.of(reference).name not in known):
                message = f'its input "{reference}" is not in the graph'
                yield Finding.of(Code.GRAPH_MALFORMED, str(Site(function, node.name)), message)


def check_signatures(subject: Subject) -> Iterator[Finding]:
    for name, signature in subject.signatures.items():
        for role, infos in (("input", signature.inputs), ("output", signature.outputs)):
            for key in sorted(infos):
                yield from _check_info(subject.wiring, f'signature "{name}", {role} "{key}"', infos[key])
        if not signature.outputs:
            yield Finding.of(Code.SIGNATURE_MISMATCH, f'signature "{name}"', "it has no outputs")
        for name_fed in sorted(set(tensors_of(signature.outputs)).intersection(tensors_of(fed_inputs(signature)))):
            message = f'it both feeds and fetches "{name_fed}", which only Python allows; return a tf.identity of it'
            yield Finding.of(Code.SIGNATURE_MISMATCH, f'signature "{name}"', message)
        for site in sorted(subject.run_by(signature)):
            if not site.function and subject.wiring.nodes[site].op == "Placeholder":
                message = f'its outputs need the placeholder "{site.name}", which is not among its inputs'
                yield Finding.of(Code.SIGNATURE_MISMATCH, f'signature "{name}"', message)


def check_loading_nodes(subject: Subject) -> Iterator[Finding]:
    named = [("init op", subject.init_op)] if subject.init_op else []
    named += [(f'asset "{file}"', tensor) for tensor, file in subject.assets.items()]
    if subject.meta_graph.HasField("saver_def"):
        saver = subject.meta_graph.saver_def
        named += [("saver", saver.restore_op_name), ("saver", saver.filename_tensor_name)]
    for place, name in named:
        yield from _check_name(subject.wiring, place, name)


def check_collections(subject: Subject) -> Iterator[Finding]:
    meta_graph = subject.meta_graph
    for path in sorted(meta_graph.collection_def):
        place = f'collection "{path}"'
        try:
            for name in _names_in(path, meta_graph.collection_def[path]):
                yield from _check_name(subject.wiring, place, name)
            prefix, _, suffix = path.rpartition("/")
            if path.startswith(_EVAL_COLLECTIONS) and suffix in (KEY_SUFFIX, "node", "value_op", "update_op"):
                get_node_map(meta_graph, prefix, ["value_op", "update_op"] if prefix.endswith("/metrics") else ["node"])
        except (ModelError, DecodeError) as error:
            yield Finding.of(Code.GRAPH_MALFORMED, place, str(error))


def _names_in(path: str, collection: Any) -> Iterator[str]:
    yield from collection.node_list.value
    for node in collection.any_list.value:
        if path.startswith(_EVAL_COLLECTIONS) or node.TypeName() == "tensorflow.TensorInfo":
            yield from component_names(unwrap_node(node))
    if path in _VARIABLE_COLLECTIONS:
        for variable in map(VariableDef.FromString, collection.bytes_list.value):
            yield from filter(None, (variable.variable_name, variable.initializer_name, variable.snapshot_name))


def _check_info(wiring: Wiring, place: str, info: Any) -> Iterator[Finding]:
    names = component_names(info)
    if not names:
        yield Finding.of(Code.NODE_MISSING, place, "it names no tensor")
    elif missing := [finding for name in names for finding in _check_name(wiring, place, name)]:
        yield from missing
    elif info.HasField("name") and (types := _output_types(wiring, Site.of(info.name))):
        actual, declared = types[int(names[0].partition(":")[2])] % _REF_OFFSET, info.dtype % _REF_OFFSET
        if actual != declared:
            message = f'it is declared as {_spell(declared)}, but "{info.name}" is {_spell(actual)}'
            yield Finding.of(Code.SIGNATURE_MISMATCH, place, message)
        elif actual in _OPAQUE_TYPES:
            yield Finding.of(Code.SIGNATURE_MISMATCH, place, f"no client can send or receive a {_spell(actual)} tensor")


def _check_name(wiring: Wiring, place: str, name: str) -> Iterator[Finding]:
    site, (_, colon, index) = Site.of(name), name.partition(":")
    if site not in wiring.nodes:
        yield Finding.of(Code.NODE_MISSING, place, f'it names "{name}", which is not in the graph')
    elif colon and (types := _output_types(wiring, site)) is not None and index not in map(str, range(len(types))):
        yield Finding.of(Code.NODE_MISSING, place, f'it names "{name}", but that node has no such output')


def _output_types(wiring: Wiring, site: Site) -> list[int] | None:
    """None if the node's op is unknown, which is another check's business."""
    node = wiring.nodes[site]
    op_def = wiring.functions[node.op].signature if node.op in wiring.functions else op_def_registry.get(node.op)
    if op_def is None:
        return None
    attributes = {attribute.name: attribute.default_value for attribute in op_def.attr} | dict(node.attr)
    types: list[int] = []
    for output in op_def.output_arg:
        if output.type_list_attr:
            types += attributes[output.type_list_attr].list.type
        else:
            count = attributes[output.number_attr].i if output.number_attr else 1
            types += [attributes[output.type_attr].type if output.type_attr else output.type] * count
    return types


def _spell(dtype: int) -> str:
    try:
        return str(tf.as_dtype(dtype).name)
    except TypeError:
        return "no type"
