"""TFRecord's checksums, for many records at once.

A record is its length (8 bytes), the length's checksum (4), the data, and the data's checksum (4). A checksum is a
CRC-32C, rotated and offset.
"""

import functools
import struct
from collections.abc import Sequence
from typing import Any

import google_crc32c
import numpy as np

from ..arrays import Array

HEADER_BYTES = 12
FOOTER_BYTES = 4

_ONES = 0xFFFFFFFF
_MASK_OFFSET = 0xA282EAD8
_FROM_ZERO_TO_ONES = 0x641F6454  # feeding this word takes the CRC's register from all zeros to all ones


def words_of(data: Any) -> Array:
    """The little-endian 32-bit word that starts at each byte, as a view."""
    return np.ndarray(max(len(data) - 3, 0), "<u4", data, strides=(1,))


def record_length(header: bytes) -> int | None:
    """The length in a record's header, or None if this is not one."""
    if len(header) < HEADER_BYTES:
        return None
    length, checksum = struct.unpack_from("<QI", header)
    return int(length) if checksum == checksums_of([bytes(header[:8])])[0] else None


def checksums_of(contents: Sequence[bytes]) -> Array:
    crcs = np.fromiter(map(google_crc32c.value, contents), np.uint32, len(contents))
    masked: Array = ((crcs >> 15 | crcs << 17) + np.uint32(_MASK_OFFSET)).astype("<u4")
    return masked


def lengths_match(lengths: Array, checksums: Array) -> Array:
    """Which of these lengths, all under 2**32, have these checksums."""
    low, high = _length_tables()
    matches: Array = low[lengths & 0xFFFF] ^ high[lengths >> 16] == _unmask(checksums)
    return matches


def first_damaged(data: memoryview, splits: Array) -> int | None:
    """The first record whose data does not have its checksum. `splits` are the records' bounds in `data`."""
    footers = splits[1:] - FOOTER_BYTES
    expected = _unmask(words_of(data)[footers])
    # One CRC checks them all. Feeding the register its own value clears it, so each footer becomes what the register
    # should hold there, and each header what takes a clear register to its starting value. It then ends clear.
    chained = np.frombuffer(data, np.uint8).copy()
    words = words_of(chained)
    words[footers] = ~expected
    words[splits[:-1]] = words[splits[:-1] + 4] = 0
    words[splits[:-1] + 8] = _FROM_ZERO_TO_ONES
    if _crc(chained, start=_ONES) == _ONES:  # the library inverts the register on the way in and out
        return None
    found = [_crc(chained[start + HEADER_BYTES : end]) for start, end in zip(splits, footers, strict=False)]
    return int(np.argmax(np.array(found) != expected))


def _crc(data: Any, start: int = 0) -> int:
    # The library's fallback for platforms without its C extension takes only bytes.
    return int(google_crc32c.extend(start, data if google_crc32c.implementation == "c" else bytes(data)))


def _unmask(checksums: Array) -> Array:
    rotated = checksums - np.uint32(_MASK_OFFSET)
    crcs: Array = (rotated >> 17) | (rotated << 15)
    return crcs


@functools.cache
def _length_tables() -> tuple[Array, Array]:
    """A length's CRC is low[its low half] ^ high[its high half], since a CRC is affine in the bits."""
    of_zero = _crc(bytes(8))
    low, high = np.array([of_zero], np.uint32), np.zeros(1, np.uint32)
    for bit in range(16):
        low = np.concatenate([low, low ^ np.uint32(_crc(struct.pack("<Q", 1 << bit)) ^ of_zero)])
        high = np.concatenate([high, high ^ np.uint32(_crc(struct.pack("<Q", 1 << 16 + bit)) ^ of_zero)])
    return low, high
