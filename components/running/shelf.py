"""Values that workers in the launcher's own process share with it, with no copy."""

import uuid
import weakref
from typing import Any

_shelves: "weakref.WeakValueDictionary[str, Shelf]" = weakref.WeakValueDictionary()


class Shelf:
    """Pickles as a reference to itself, which holds for as long as the transform that keeps it."""

    def __init__(self, value: Any = None) -> None:
        self.value = value
        self._name = uuid.uuid4().hex
        _shelves[self._name] = self

    def __reduce__(self) -> tuple[Any, ...]:
        return _find, (self._name,)


def _find(name: str) -> Shelf:
    return _shelves[name]
