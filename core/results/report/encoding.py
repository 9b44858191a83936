"""How numbers and users' text are put in a report."""

import base64
import json
import math
from typing import Any

import numpy as np

from ...arrays import Array
from ...wording import printable

Json = dict[str, Any]

BYTES_PER_NUMBER = 8 * 4 / 3
_MOST_DECIMALS = 8


def pack(values: Array) -> str:
    """Doubles in base 64: exact, of known size, quick to write, and able to hold NaN, unlike JSON's numbers."""
    return base64.b64encode(np.ascontiguousarray(values, "<f8").tobytes()).decode()


def unpack(text: str) -> Array:
    return np.frombuffer(base64.b64decode(text), "<f8")


def to_json(value: object) -> str:
    """JSON that cannot end the script element that holds it."""
    return json.dumps(value, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")


def shown(text: str, limit: int = 300) -> str:
    """Printable, and of bounded length."""
    if len(text) > limit:
        text = f"{text[: limit // 2]}…{text[-(limit // 2) :]}"
    return printable(text)


def decimals_for(values: Array) -> int:
    """The decimal places that give a typical one of these values four significant digits; none for whole numbers."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    if np.array_equal(sizes, np.floor(sizes)) and (sizes > 1).any():
        return 0
    typical = float(np.median(sizes)) if len(sizes) else 1
    return 4 if 0.01 <= typical <= 1 else max(3 - math.floor(math.log10(typical)), 0)


def number(value: float, decimals: int | None = None, signed: bool = False) -> str:
    """A metric's values and changes share their decimal places, so they line up. `format` in page.js is its twin."""
    if math.isnan(value):
        return "undefined"
    if decimals is None:
        decimals = decimals_for(np.array([value]))
    sign = "+" if signed and value else ""
    if abs(value) >= 1e15 or (value and decimals > _MOST_DECIMALS):
        return f"{value:{sign}.3e}"
    if not signed and 0 < abs(value) < 10.0**-decimals:
        return f"{value:.2g}"
    return f"{value + 0:{sign},.{min(decimals, _MOST_DECIMALS)}f}"
