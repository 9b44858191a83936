"""The two ways in which result files name a slice."""

import json
import math
from collections.abc import Iterable, Mapping
from functools import lru_cache

from ..slicing.keys import SliceValue, decode_key, slice_text, value_text


def slice_names(keys: Iterable[bytes]) -> tuple[list[str], list[str]]:
    """For each key, text for people (`zip=10001`) and JSON that tells types apart (`{"zip": "10001"}`)."""
    texts, objects = [], []
    for key in keys:
        parts = [_part_names(feature, value) for feature, value in decode_key(key)]
        texts.append(", ".join([text for text, _ in parts]) if parts else slice_text(key))
        objects.append("{" + ", ".join([member for _, member in parts]) + "}")
    return texts, objects


@lru_cache(maxsize=4096, typed=True)  # the slices of a cross share their parts
def _part_names(feature: str, value: SliceValue) -> tuple[str, str]:
    text = literal = value_text(value)
    if isinstance(value, bytes):
        literal = json.dumps(value.decode(errors="surrogateescape"))
    elif isinstance(value, float):
        literal = json_number(float(text))
    return f"{feature}={text}", f"{json.dumps(feature)}: {literal}"


def values_json(values: Mapping[str, str | float | None]) -> str:
    """The JSON of `slice_names` again, from its parsed form."""
    members = (
        f"{json.dumps(feature)}: {json_number(value) if isinstance(value, float) else json.dumps(value)}"
        for feature, value in values.items()
    )
    return "{" + ", ".join(members) + "}"


def json_number(value: float) -> str:
    """Strict JSON has no NaN and no infinity, but every parser reads 1e999 as infinity."""
    if math.isfinite(value):
        return repr(value)
    return "null" if math.isnan(value) else "1e999" if value > 0 else "-1e999"
