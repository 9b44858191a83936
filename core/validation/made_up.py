"""Inputs for a signature that no example feeds. What a model accepts is a guess, so there are several to try."""

import base64
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from ..arrays import Array
from ..graph.functions import all_nodes
from ..graph.parsers import Parsing

ROWS = 8
_MOST_VALUES = 1 << 24  # in one tensor


@dataclass(frozen=True)
class Recipe:
    size: int  # of each dimension that is left open, after the first
    rank: int  # of an input that declares none
    constant: int | None = None  # the value of every number; None for varied ones
    words: tuple[bytes, ...] = (b"1", b"0")  # digits pass for a word and for a number
    image_format: str = "png"
    encoded: bool = False  # text is a sound, a tensor or base64, if the graph decodes such things


# Small sizes first; a convolutional network needs room for its strides.
RECIPES = (
    Recipe(2, 1),
    Recipe(1, 2, image_format="jpeg"),
    Recipe(1, 0, constant=1),
    Recipe(3, 1, constant=0, words=(b"",)),
    Recipe(2, 1, constant=100),  # for a model that takes the logarithm of an age less 18
    Recipe(32, 2, words=(b"a b c", b"d")),
    Recipe(2, 1, encoded=True),
    Recipe(32, 2, image_format="jpeg", encoded=True),
    Recipe(224, 4),
)


class Maker:
    """Makes the same values every time."""

    def __init__(self, recipe: Recipe, parsing: Parsing, graph_def: Any) -> None:
        self._recipe = recipe
        self._parsing = parsing
        self._nodes = {node.op: node for node in all_nodes(graph_def)}
        self._random = np.random.default_rng(0)

    def tensors(self, specs: Mapping[str, Any]) -> dict[str, Any] | None:
        """None if the recipe would make them too large, or cannot make their type."""
        shapes = {key: self._shape(spec) for key, spec in specs.items() if hasattr(spec, "dtype")}
        if len(shapes) < len(specs) or (self._recipe.size > 3 and any(_too_large(shape) for shape in shapes.values())):
            return None
        return {key: self._tensor(specs[key], shape) for key, shape in shapes.items()}

    def records(self) -> Any:
        return tf.constant(self._each(self._record, ROWS), tf.string)

    def _shape(self, spec: Any) -> list[int]:
        sizes = [None] * self._recipe.rank if spec.shape.rank is None else spec.shape.as_list()
        return [size if size is not None else self._recipe.size if axis else ROWS for axis, size in enumerate(sizes)]

    def _tensor(self, spec: Any, shape: list[int]) -> Any:
        if isinstance(spec, tf.SparseTensorSpec):  # it may be declared a million wide
            corner = [size if axis == 0 else min(size, 2) for axis, size in enumerate(shape)]
            indices = np.argwhere(np.ones(corner))
            return tf.SparseTensor(indices, self._values(spec.dtype, [len(indices)]), shape)
        dense = self._values(spec.dtype, shape)
        if isinstance(spec, tf.RaggedTensorSpec):
            return tf.RaggedTensor.from_tensor(
                dense, ragged_rank=spec.ragged_rank, row_splits_dtype=spec.row_splits_dtype
            )
        return dense

    def _values(self, dtype: Any, shape: list[int]) -> Any:
        count = math.prod(shape)
        values = self._each(self._record, count) if dtype == tf.string else self._numbers(dtype, count)
        return tf.constant(values.reshape(shape), dtype)

    def _numbers(self, dtype: Any, count: int) -> Array:
        """Small and positive, to be valid as an index, a logarithm's argument or a divisor."""
        if self._recipe.constant is not None:
            values = np.full(count, self._recipe.constant)
        else:
            values = self._random.uniform(0.1, 0.9, count) if dtype.is_floating else self._random.integers(0, 2, count)
        return values.astype(dtype.as_numpy_dtype)

    def _record(self) -> bytes:
        if self._parsing.format == "proto":
            return bytes(tf.train.Example(features={"feature": dict(self._features())}).SerializeToString())
        if self._parsing.format == "csv":
            parser = self._nodes["DecodeCSV"]
            delimiter = parser.attr["field_delim"].s if "field_delim" in parser.attr else b","
            selected = parser.attr["select_cols"].list.i if "select_cols" in parser.attr else []
            count = max(selected) + 1 if selected else len(parser.attr["OUT_TYPE"].list.type)
            return bytes(delimiter.join(self._each(self._word, count)))
        return self._text()

    def _features(self) -> Iterator[tuple[str, Any]]:
        for name, feature in sorted(self._parsing.features.items()):
            count = min(self._recipe.size, 3) if feature.shape is None else math.prod(feature.shape)
            if feature.dtype == tf.string:
                yield name, {"bytes_list": {"value": self._each(self._text, count).tolist()}}
            else:
                kind = "float_list" if feature.dtype == tf.float32 else "int64_list"
                yield name, {kind: {"value": self._numbers(feature.dtype, count).tolist()}}

    def _text(self) -> bytes:
        """What the graph's decoders would want. They may be for another input, so some recipes leave them out."""
        if not self._recipe.encoded:
            return self._image() if self._parsing.decodes_images else self._word()
        if self._parsing.decodes_images:
            content = self._image()
        elif "DecodeWav" in self._nodes:
            content = tf.audio.encode_wav(self._values(tf.float32, [16000, 1]), 16000).numpy()
        elif parser := self._nodes.get("ParseTensor"):
            dtype, shape = tf.as_dtype(parser.attr["out_type"].type), [self._recipe.size] * self._recipe.rank
            content = tf.io.serialize_tensor(tf.zeros(shape, dtype)).numpy()
        else:
            content = self._word() * 8  # whole numbers of any width, for DecodeRaw
        return base64.urlsafe_b64encode(content) if "DecodeBase64" in self._nodes else bytes(content)

    def _image(self) -> bytes:
        side = max(self._recipe.size, 8)
        pixels = self._random.integers(0, 256, (side, side, 3), np.uint8)
        return bytes((tf.io.encode_png if self._recipe.image_format == "png" else tf.io.encode_jpeg)(pixels).numpy())

    def _word(self) -> bytes:
        return self._recipe.words[self._random.integers(len(self._recipe.words))]

    @staticmethod
    def _each(make: Callable[[], bytes], count: int) -> Array:
        return np.resize(np.array([make() for _ in range(min(count, 4 * ROWS))], object), count)


def _too_large(shape: list[int]) -> bool:
    return math.prod(shape) > _MOST_VALUES
