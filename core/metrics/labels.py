"""Labels as they are in the data, which may be names, to numbers."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ..arrays import Array
from ..data.column import Column

_TRUTH = {
    **dict.fromkeys(("true", "t", "yes", "y"), 1.0),
    **dict.fromkeys(("false", "f", "no", "n"), 0.0),
}


def label_numbers(column: Column, class_names: tuple[str, ...], *, binary: bool) -> Array:
    """A number for each flat value; NaN for one that names no class."""
    if column.kind == "bytes":
        codes, words = column.coded()
        texts = [word.decode(errors="replace") for word in words]
        numbers: Array = np.array([_text_number(text, class_names, binary) for text in texts], np.float64)[codes]
        return numbers
    named_numbers = _as_numbers(class_names)
    if named_numbers is None:
        return column.values
    order = np.argsort(named_numbers)
    nearest = order[np.searchsorted(named_numbers[order], column.values).clip(max=len(order) - 1)]
    return np.where(named_numbers[nearest] == column.values, nearest, np.nan)


def _text_number(text: str, class_names: tuple[str, ...], binary: bool) -> float:
    folded = text.strip().casefold()
    if class_names:
        ids = _class_ids(class_names)
        return ids.get(text, ids.get(folded, np.nan))
    return _TRUTH[folded] if binary and folded in _TRUTH else _number(folded)


@lru_cache(maxsize=64)
def _class_ids(class_names: tuple[str, ...]) -> dict[str, float]:
    """Each name as written and, where that is no other class's name, in lower case."""
    folded = {name.strip().casefold(): float(index) for index, name in enumerate(class_names)}
    exact = {name: float(index) for index, name in enumerate(class_names)}
    return folded | exact if len(folded) == len(exact) else exact


@lru_cache(maxsize=64)
def _as_numbers(class_names: Sequence[str]) -> Array | None:
    """The classes' values, if all are named by numbers such as -1 and 1. Otherwise a number is a class's position."""
    numbers = np.array([_number(name) for name in class_names])
    return None if not class_names or np.isnan(numbers).any() else numbers


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan
