"""Protobuf's wire format, for whole arrays of messages at once.

Every number is written, zeros too, and at a fixed width. So all the messages of an array have one length and one
layout, and differ only in the bytes of their numbers: a template that NumPy fills with a few strided copies.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ..arrays import Array
from ..arrow_buffers import content_of, cut, joined
from ..varints import padded_varints

_VARINT, _FIXED64, _DELIMITED = 0, 1, 2


def varint(number: int) -> bytes:
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


def header(field: int, length: int) -> bytes:
    """What precedes a nested message or a string of this length."""
    return varint(field << 3 | _DELIMITED) + varint(length)


def nested(field: int, content: bytes) -> bytes:
    return header(field, len(content)) + content


def nested_each(field: int, contents: pa.Array) -> pa.Array:
    """`nested`, for a column of messages of any lengths."""
    lengths = Template((padded_varints(np.diff(content_of(contents)[1])),))
    return joined(varint(field << 3 | _DELIMITED), lengths.to_column(len(contents)), contents)


@dataclass(frozen=True)
class Template:
    """An array of messages, as runs of bytes: uint8 arrays [..., width] whose leading axes broadcast."""

    runs: tuple[Array, ...] = ()

    @staticmethod
    def constant(content: bytes) -> "Template":
        return Template((np.frombuffer(content, np.uint8),))

    @property
    def width(self) -> int:
        return sum(run.shape[-1] for run in self.runs)

    def __add__(self, other: "Template") -> "Template":
        return Template(self.runs + other.runs)

    def inside(self, *fields: int) -> "Template":
        """These messages as the value of a field; with several, of the first one's field, and so on."""
        template = self
        for field in reversed(fields):
            template = Template.constant(header(field, template.width)) + template
        return template

    def repeated(self) -> "Template":
        """The messages along the last axis, one after another."""
        messages = self.render()
        return Template((messages.reshape(*messages.shape[:-2], messages.shape[-2] * messages.shape[-1]),))

    def render(self, shape: tuple[int, ...] = ()) -> Array:
        """The messages as [..., width], their leading axes broadcast with `shape`."""
        shape = np.broadcast_shapes(shape, *(run.shape[:-1] for run in self.runs))
        ends = np.cumsum([run.shape[-1] for run in self.runs]).tolist()
        blank = np.zeros(self.width, np.uint8)
        for run, end in zip(self.runs, ends, strict=True):
            if run.ndim == 1:
                blank[end - len(run) : end] = run
        messages = np.empty((*shape, len(blank)), np.uint8)
        messages[...] = blank
        for run, end in zip(self.runs, ends, strict=True):
            if run.ndim > 1 and run.size:
                # As one opaque item a message, which copies several times faster than byte by byte.
                item = f"V{run.shape[-1]}"
                messages[..., end - run.shape[-1] : end].view(item)[...] = run.view(item)
        return messages

    def to_column(self, count: int) -> pa.Array:
        return cut(self.render((count,)).ravel(), self.width * np.arange(count + 1))


def doubles(field: int, values: Array) -> Template:
    return Template.constant(varint(field << 3 | _FIXED64)) + Template((_bytes_of(np.asarray(values)[..., None]),))


def packed_doubles(field: int, values: Array) -> Template:
    """The last axis, as a repeated field."""
    return Template((_bytes_of(values),)).inside(field)


def integers(field: int, values: Array) -> Template:
    return Template.constant(varint(field << 3 | _VARINT)) + Template((padded_varints(values),))


def _bytes_of(values: Array) -> Array:
    return np.ascontiguousarray(values, "<f8").view(np.uint8)
