"""Strict JSON for whole columns of values."""

import json
import math

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Array
from ..arrow_buffers import digits, joined, numbers_of, patched, take, text_column

# Strict JSON has no NaN and no infinity, but every parser reads 1e999 as infinity.
_NOT_FINITE = ("null", "1e999", "-1e999")


def json_number(value: float) -> str:
    return repr(value) if math.isfinite(value) else _NOT_FINITE[(value > 0) + 2 * (value < 0)]


def json_numbers(values: Array) -> pa.Array:
    texts = pa.concat_arrays([text_column([text.encode() for text in _NOT_FINITE]), digits(values)])
    own = len(_NOT_FINITE) + np.arange(len(values))
    return take(texts, np.where(np.isfinite(values), own, (values > 0) + 2 * (values < 0)))


def json_strings(texts: pa.Array) -> pa.Array:
    """A byte that is not UTF-8 becomes a lone surrogate, as in Python's file names."""
    return patched(
        joined(b'"', texts, b'"'),
        needing_escapes(texts),
        lambda i: json.dumps(texts[i].as_py().decode(errors="surrogateescape")).encode(),
    )


def needing_escapes(texts: pa.Array) -> Array:
    """The positions of the texts that hold a quote, a backslash or anything but printable ASCII."""
    return np.flatnonzero(numbers_of(pc.match_substring_regex(texts, r"[^ !#-\[\]-~]")))
