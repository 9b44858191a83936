"""Arrow arrays, built from and read as buffers, because `pyarrow.array` and `to_numpy` import pandas.

Text is large binary throughout.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .arrays import Array, splits_of

TEXT = pa.large_binary()


def number_column(values: Array, present: Array | None = None) -> pa.Array:
    content = _bits(values) if values.dtype == bool else pa.py_buffer(np.ascontiguousarray(values))
    validity = None if present is None else _bits(present)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, content])


def text_column(texts: Sequence[bytes]) -> pa.Array:
    return cut(b"".join(texts), splits_of(np.fromiter(map(len, texts), np.int64, len(texts))))


def cut(content: bytes | Array, splits: Array) -> pa.Array:
    """The stretches of the content between these positions."""
    offsets = pa.py_buffer(np.ascontiguousarray(splits, np.int64))
    return pa.Array.from_buffers(TEXT, len(splits) - 1, [None, offsets, pa.py_buffer(content)])


def content_of(texts: pa.Array) -> tuple[Array, Array]:
    """The inverse of `cut`."""
    if not len(texts):
        return np.zeros(0, np.uint8), np.zeros(1, np.int64)
    _, offsets, content = texts.buffers()
    splits = np.frombuffer(offsets, np.int64, len(texts) + 1, 8 * texts.offset)
    return np.frombuffer(content or b"", np.uint8)[splits[0] : splits[-1]], splits - splits[0]


def numbers_of(column: pa.Array) -> Array:
    """Integers or flags without nulls, as int64."""
    wide = column.cast(pa.int64())
    return np.frombuffer(wide.buffers()[1] or b"", np.int64, len(wide), 8 * wide.offset)


def coded(texts: pa.Array) -> tuple[Array, pa.Array]:
    """Each text's place among the distinct ones, and those in the order of their first appearance."""
    encoded = texts.dictionary_encode()
    return numbers_of(encoded.indices), encoded.dictionary


def take(column: pa.Array, ids: Array) -> pa.Array:
    return column.take(number_column(ids))


def digits(numbers: Array) -> pa.Array:
    """The shortest text that reads back as each number."""
    return number_column(numbers).cast(pa.large_string()).cast(TEXT)


def joined(*parts: pa.Array | bytes) -> pa.Array:
    """Row by row. Bytes are the same in every row."""
    return pc.binary_join_element_wise(*(_scalar(part) if isinstance(part, bytes) else part for part in (*parts, b"")))


def joined_runs(texts: pa.Array, splits: Array, separator: bytes = b"") -> pa.Array:
    """One text for each run of texts."""
    return pc.binary_join(pa.LargeListArray.from_arrays(number_column(splits), texts), _scalar(separator))


def patched(texts: pa.Array, where: Array, make: Callable[[int], bytes]) -> pa.Array:
    """With the rare texts that need Python made one by one, from their positions."""
    sources = np.arange(len(texts))
    sources[where] = len(texts) + np.arange(len(where))
    return take(pa.concat_arrays([texts, text_column(list(map(make, where.tolist())))]), sources)


def _scalar(text: bytes) -> pa.Scalar:
    return text_column([text])[0]


def _bits(flags: Array) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags.astype(bool, copy=False), bitorder="little"))
