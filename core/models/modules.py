"""Imports the Python modules that a user names."""

import importlib
from collections.abc import Iterable
from types import ModuleType

from ..errors import InputError


def import_module(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except (ImportError, ValueError, TypeError) as error:
        raise InputError(
            f'the module "{name}" cannot be imported ({error}); '
            "install it on the launcher and on the workers, or add its folder to PYTHONPATH"
        ) from error


def import_modules(names: Iterable[str]) -> None:
    """For what they register: ops with TensorFlow, or layers with Keras."""
    for name in names:
        import_module(name)
