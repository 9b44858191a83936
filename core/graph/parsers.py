"""What a graph's own parsing ops expect of the records that it is fed, and how large a row of it grows."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from .dataflow import Dataflow, data_inputs, node_name
from .functions import called_functions
from .installed import message_class

_EXAMPLE_PARSERS = frozenset({"ParseExample", "ParseExampleV2", "ParseSingleExample"})
_OTHER_PROTO_PARSERS = frozenset(
    {"ParseSequenceExample", "ParseSequenceExampleV2", "ParseSingleSequenceExample", "DecodeProtoV2"}
    | {"ParseExampleDataset", "ParseExampleDatasetV2", "DecodeProtoSparseV2", "DecodeProtoSparseV4"}
)
_IMAGE_DECODERS = frozenset({"DecodeImage", "DecodeJpeg", "DecodePng", "DecodeGif", "DecodeBmp", "DecodeWebP"})
_OPEN_SIZES = 128  # a guess at the product of a row's sizes that the graph leaves open, such as a sentence's length


@dataclass(frozen=True)
class ParsedFeature:
    datatype: int  # the number of `dtype`
    shape: tuple[int, ...] | None = None  # None: any number of values
    required: bool = False

    @property
    def dtype(self) -> Any:
        """tf.int64, tf.float32 or tf.string."""
        import tensorflow as tf

        return tf.as_dtype(self.datatype)


@dataclass(frozen=True)
class Parsing:
    format: Literal["proto", "csv"] | None  # None: it parses no records
    features: Mapping[str, ParsedFeature]  # those that it reads from a tf.Example
    decodes_images: bool
    widest_row: int = 0  # the most values that any tensor on the way holds for one row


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
    widest_row = max((width for body in bodies for node in body for width in _row_widths(node)), default=0)
    parses_protos = ops & (_EXAMPLE_PARSERS | _OTHER_PROTO_PARSERS)
    return Parsing(
        "proto" if parses_protos else "csv" if "DecodeCSV" in ops else None,
        features,
        bool(ops & _IMAGE_DECODERS),
        widest_row,
    )


def _row_widths(node: Any) -> Iterator[int]:
    """For each output whose first size is open, and so most likely the number of rows, the product of the others."""
    for shape in node.attr["_output_shapes"].list.shape if "_output_shapes" in node.attr else ():
        sizes = [dim.size for dim in shape.dim]
        if sizes[:1] == [-1]:
            yield abs(math.prod(sizes)) * (_OPEN_SIZES if -1 in sizes[1:] else 1)


def _features(parser: Any, nodes: Mapping[str, Any]) -> Iterator[tuple[str, ParsedFeature]]:
    def listed(attribute: str) -> Any:
        return parser.attr[attribute].list if attribute in parser.attr else message_class("AttrValue.ListValue")()

    def constant(reference: str) -> Any:
        node = nodes.get(node_name(reference))
        while node is not None and node.op in ("Identity", "Reshape"):
            node = nodes.get(node_name(node.input[0]))
        return None if node is None or node.op != "Const" else node.attr["value"].tensor

    inputs = data_inputs(parser)
    dense_types = listed("Tdense").type
    first_default = len(inputs) - len(dense_types)
    if parser.op == "ParseSingleExample":
        keys = [*listed("sparse_keys").s, *listed("dense_keys").s]
    else:
        key_tensors = [constant(reference) for reference in inputs[2:first_default]]
        if any(tensor is None or len(tensor.string_val) != _size(tensor) for tensor in key_tensors):
            return
        keys = [key for tensor in key_tensors for key in tensor.string_val]

    # The keys come in this order: sparse, dense, ragged.
    features = [ParsedFeature(dtype) for dtype in listed("sparse_types").type]
    for dtype, shape, reference in zip(dense_types, listed("dense_shapes").shape, inputs[first_default:], strict=True):
        sizes, default = tuple(dim.size for dim in shape.dim), constant(reference)
        required = -1 not in sizes and default is not None and not _size(default)
        features.append(ParsedFeature(dtype, None if -1 in sizes else sizes, required))
    features.extend(ParsedFeature(dtype) for dtype in listed("ragged_value_types").type)
    yield from zip((key.decode(errors="replace") for key in keys), features, strict=False)


def _size(tensor: Any) -> int:
    return math.prod(int(dim.size) for dim in tensor.tensor_shape.dim)
