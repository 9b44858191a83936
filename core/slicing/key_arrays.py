"""`encode_key` for all of one feature's values at once, as there may be a million."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Array
from ..arrow_buffers import TEXT, joined, text_column
from ..varints import shortest_varints
from .keys import SliceValue, encode_key


def encode_keys(feature: str, values: Array) -> pa.Array:
    if values.dtype == object:
        return _with_heads(feature, pa.array(values, TEXT), bytes)
    if values.dtype.kind == "f":
        return text_column([encode_key([(feature, value)]) for value in values.tolist()])
    return _with_heads(feature, shortest_varints(values), lambda length: -1 if length == 10 else 128 ** (length - 1))


def _with_heads(feature: str, tails: pa.Array, value_of_length: Callable[[int], SliceValue]) -> pa.Array:
    """A key ends with its value, and what comes before depends only on the value's length."""
    lengths = pc.binary_length(tails).dictionary_encode()
    heads = [
        encode_key([(feature, value_of_length(length))])[: -length or None] for length in lengths.dictionary.to_pylist()
    ]
    return joined(text_column(heads).take(lengths.indices), tails)
