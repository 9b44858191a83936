"""What a graph's own parsing ops expect of the records that it is fed."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import tensorflow as tf

from .dataflow import Dataflow, data_inputs, node_name
from .functions import called_functions

_EXAMPLE_PARSERS = frozenset({"ParseExample", "ParseExampleV2", "ParseSingleExample"})
_OTHER_PROTO_PARSERS = frozenset(
    {"ParseSequenceExample", "ParseSequenceExampleV2", "ParseSingleSequenceExample", "DecodeProtoV2"}
    | {"ParseExampleDataset", "ParseExampleDatasetV2", "DecodeProtoSparseV2", "DecodeProtoSparseV4"}
)
_IMAGE_DECODERS = frozenset({"DecodeImage", "DecodeJpeg", "DecodePng", "DecodeGif", "DecodeBmp", "DecodeWebP"})


@dataclass(frozen=True)
class ParsedFeature:
    dtype: Any  # tf.int64, tf.float32 or tf.string
    shape: tuple[int, ...] | None = None  # None: any number of values
    required: bool = False


@dataclass(frozen=True)
class Parsing:
    format: Literal["proto", "csv"] | None  # None: it parses no records
    features: Mapping[str, ParsedFeature]  # those that it reads from a tf.Example
    decodes_images: bool


def find_parsing(graph_def: Any, wanted: Iterable[str], fed: Collection[str] = ()) -> Parsing:
    """The parsing done on the way to the `wanted` tensors or ops, inside functions too."""
    nodes, _ = Dataflow(graph_def.node).upstream(wanted, fed)
    bodies = [nodes, *(function.node_def for function in called_functions(graph_def, nodes).values())]
    ops = {node.op for body in bodies for node in body}
    features: dict[str, ParsedFeature] = {}
    for body in bodies:
        for node in body:
            if node.op in _EXAMPLE_PARSERS:
                features.update(_features(node, Dataflow(body).nodes))
    parses_protos = ops & (_EXAMPLE_PARSERS | _OTHER_PROTO_PARSERS)
    return Parsing(
        "proto" if parses_protos else "csv" if "DecodeCSV" in ops else None, features, bool(ops & _IMAGE_DECODERS)
    )


def _features(parser: Any, nodes: Mapping[str, Any]) -> Iterator[tuple[str, ParsedFeature]]:
    def listed(attribute: str) -> Any:
        return parser.attr[attribute].list if attribute in parser.attr else tf.compat.v1.AttrValue.ListValue()

    def constant(reference: str) -> Any:
        node = nodes.get(node_name(reference))
        while node is not None and node.op in ("Identity", "Reshape"):
            node = nodes.get(node_name(node.input[0]))
        return None if node is None or node.op != "Const" else tf.make_ndarray(node.attr["value"].tensor)

    inputs = data_inputs(parser)
    dense_types = listed("Tdense").type
    first_default = len(inputs) - len(dense_types)
    if parser.op == "ParseSingleExample":
        keys = [*listed("sparse_keys").s, *listed("dense_keys").s]
    else:
        key_arrays = [constant(reference) for reference in inputs[2:first_default]]
        if any(array is None for array in key_arrays):
            return
        keys = [key for array in key_arrays for key in np.ravel(array)]

    # The keys come in this order: sparse, dense, ragged.
    features = [ParsedFeature(tf.as_dtype(dtype)) for dtype in listed("sparse_types").type]
    for dtype, shape, reference in zip(dense_types, listed("dense_shapes").shape, inputs[first_default:], strict=True):
        sizes, default = tuple(dim.size for dim in shape.dim), constant(reference)
        required = -1 not in sizes and default is not None and default.size == 0
        features.append(ParsedFeature(tf.as_dtype(dtype), None if -1 in sizes else sizes, required))
    features.extend(ParsedFeature(tf.as_dtype(dtype)) for dtype in listed("ragged_value_types").type)
    yield from zip((key.decode(errors="replace") for key in keys), features, strict=False)
