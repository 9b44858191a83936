"""How numbers and users' text are put in a report."""

import base64
import json
import math
from typing import Any

import numpy as np

from ...arrays import Array

Json = dict[str, Any]

BYTES_PER_NUMBER = 8 * 4 / 3


def pack(values: Array) -> str:
    """Doubles in base 64: exact, of known size, quick to write, and able to hold NaN, unlike JSON's numbers."""
    return base64.b64encode(np.ascontiguousarray(values, "<f8").tobytes()).decode()


def unpack(text: str) -> Array:
    return np.frombuffer(base64.b64decode(text), "<f8")


def to_json(value: object) -> str:
    """JSON that cannot end the script element that holds it."""
    return json.dumps(value, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")


def shown(text: str, limit: int = 300) -> str:
    """Of bounded length, and with control and direction-changing characters spelt out."""
    if len(text) > limit:
        text = f"{text[: limit // 2]}…{text[-(limit // 2) :]}"
    return text if text.isprintable() else "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def number(value: float, signed: bool = False) -> str:
    """Four significant digits, but whole numbers in full. `format` in page.js is its twin."""
    if math.isnan(value):
        return "undefined"
    sign = "+" if signed and value else ""
    if abs(value) < 1e15 and (abs(value) >= 1000 or value == round(value)):
        return f"{value + 0:{sign},.0f}"
    return f"{value:{sign}#.4g}"
