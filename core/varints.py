"""Protobuf's variable-length integers, for whole arrays of numbers at once."""

import numpy as np
import pyarrow as pa

from .arrays import Array, splits_of
from .arrow_buffers import cut


def padded_varints(values: Array) -> Array:
    """Bytes as [..., width], each number as wide as the widest needs. Parsers accept the padding."""
    unsigned = values.astype(np.int64).view(np.uint64)
    shifts = np.arange(0, max(int(unsigned.max(initial=0)).bit_length(), 1), 7, dtype=np.uint64)
    octets: Array = (unsigned[..., None] >> shifts).astype(np.uint8) & 0x7F
    octets[..., :-1] |= 0x80
    return octets


def shortest_varints(values: Array) -> pa.Array:
    """Each as protobuf itself writes it."""
    octets = padded_varints(values)
    places = np.arange(octets.shape[1])
    last = np.where(octets & 0x7F, places, 0).max(axis=1)
    octets[np.arange(len(octets)), last] &= 0x7F
    return cut(octets[places <= last[:, None]], splits_of(last + 1))


def read_varints(content: Array, starts: Array, where: Array | None = None) -> tuple[Array, Array]:
    """The numbers at these positions, and the positions after them."""
    numbers, ends = np.zeros(len(starts), np.uint64), starts.copy()
    unfinished = np.arange(len(starts)) if where is None else np.flatnonzero(where)
    shift = np.uint64(0)
    while len(unfinished):
        groups = content[ends[unfinished]]
        numbers[unfinished] |= (groups & 0x7F).astype(np.uint64) << shift
        ends[unfinished] += 1
        unfinished, shift = unfinished[groups >= 0x80], shift + np.uint64(7)
    return numbers.view(np.int64), ends
