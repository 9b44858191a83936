"""What identifies a slice on every worker.

A key is bytes: TFMA's `SliceKey` message in its wire form, columns in sorted order. Equal slices have equal bytes, and
a cross's key is its features' keys joined, so Arrow can build and match keys as whole arrays.
"""

from collections.abc import Iterable

import numpy as np

from .slice_key_pb2 import SliceKey

SliceValue = bytes | int | float
Slice = tuple[tuple[str, SliceValue], ...]  # sorted by feature

OVERALL = b""


def encode_key(parts: Iterable[tuple[str, SliceValue]]) -> bytes:
    key = SliceKey()
    for feature, value in sorted(parts, key=lambda part: part[0]):
        if isinstance(value, bytes):
            key.single_slice_keys.add(column=feature, bytes_value=value)
        elif isinstance(value, float):
            single = key.single_slice_keys.add(column=feature, float_value=value)
            if single.float_value != value and value == value:
                single.double_value = value
        else:
            key.single_slice_keys.add(column=feature, int64_value=value)
    return key.SerializeToString()


def decode_key(key: bytes) -> Slice:
    return tuple(
        (single.column, single.double_value or getattr(single, single.WhichOneof("kind") or "bytes_value"))
        for single in SliceKey.FromString(key).single_slice_keys
    )


def value_text(value: SliceValue) -> str:
    """A value as a person would write it."""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, float) and abs(value) < 1e38 and float(np.float32(value)) == value:
        return str(np.float32(value))  # 0.1, not 0.10000000149
    return str(value)


def slice_text(key: bytes) -> str:
    """Such as `hour=3, payment=Cash`."""
    return ", ".join(f"{feature}={value_text(value)}" for feature, value in decode_key(key)) or "Overall"
