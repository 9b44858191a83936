"""The shared libraries behind a Python package of custom ops. A server has those, and none of its Python."""

import importlib.util
from pathlib import Path

from ..errors import InputError


def libraries_of(module: str) -> list[str]:
    """Found without importing the package, which would import TensorFlow."""
    try:
        spec = importlib.util.find_spec(module)
    except (ImportError, ValueError):
        spec = None
    if spec is None:
        raise InputError(f'the module "{module}" is not installed; install it on the launcher and on the workers')
    folders = map(Path, spec.submodule_search_locations or ())
    files = [file for folder in folders for pattern in ("*.so", "*.dylib") for file in folder.rglob(pattern)]
    libraries = sorted(str(file.absolute()) for file in files if _holds_ops(file.read_bytes()))
    if not libraries:
        raise InputError(f'the module "{module}" holds no library of ops; give the file itself with --op-library')
    return libraries


def _holds_ops(content: bytes) -> bool:
    """By the symbols that it links to: TensorFlow's, to define an op, and not those of a Python extension."""
    return b"OpDefBuilder" in content and b"PyInit_" not in content
