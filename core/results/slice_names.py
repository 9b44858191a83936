"""The two ways in which result files name a slice."""

import json
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pyarrow as pa

from ..arrow_buffers import digits, joined, joined_runs, patched, take, text_column
from ..slicing.key_parts import KeyParts
from ..slicing.keys import OVERALL, slice_text, value_text
from .json_text import json_number, json_strings, needing_escapes


def name_columns(keys: Sequence[bytes]) -> tuple[pa.Array, pa.Array]:
    """For each key, text for people (`zip=10001`) and JSON that tells types apart (`{"zip": "10001"}`)."""
    parts = KeyParts(keys)
    either = np.arange(len(parts.texts)) + len(parts.texts) * parts.is_integer
    integers, floats = digits(parts.integers), np.flatnonzero(~parts.is_text & ~parts.is_integer)
    shown = patched(
        take(pa.concat_arrays([parts.texts, integers]), either),
        np.concatenate([floats, needing_escapes(parts.texts)]),
        lambda part: value_text(parts.value(part)).encode(),
    )
    literals = patched(
        take(pa.concat_arrays([json_strings(parts.texts), integers]), either),
        floats,
        lambda part: json_number(float(shown[part].as_py())).encode(),
    )
    features = text_column([name.encode() for name in parts.features])
    pairs = joined(take(features, parts.feature_ids), b"=", shown)
    members = joined(take(json_strings(features), parts.feature_ids), b": ", literals)
    texts, objects = (joined_runs(take(each, parts.ids), parts.splits, b", ") for each in (pairs, members))
    texts = pa.concat_arrays([text_column([slice_text(OVERALL).encode()]), texts])
    return take(texts, np.arange(1, len(texts)) * (np.diff(parts.splits) > 0)), joined(b"{", objects, b"}")


def slice_names(keys: Iterable[bytes]) -> tuple[list[str], list[str]]:
    """`name_columns`, as lists."""
    texts, objects = (column.cast(pa.large_string()).to_pylist() for column in name_columns(list(keys)))
    return texts, objects


def values_json(values: Mapping[str, str | float | None]) -> str:
    """The JSON of `name_columns` again, from its parsed form."""
    members = (
        f"{json.dumps(feature)}: {json_number(value) if isinstance(value, float) else json.dumps(value)}"
        for feature, value in values.items()
    )
    return "{" + ", ".join(members) + "}"
