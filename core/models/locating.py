"""From what a user calls a model to the files that are one. Nothing here imports TensorFlow."""

import hashlib
import importlib.util
import os
import re
from collections.abc import Collection
from io import BufferedReader
from typing import cast

from .. import storage
from ..artifacts import hash_folder
from ..artifacts.versions import GRAPH_FILES, holds_graph
from ..errors import InputError

SERVING_FOLDER = "Format-Serving"
EVAL_FOLDER = "Format-TFMA"

# Each with the name that TFX used before 0.29.
_SERVING_FOLDERS = (SERVING_FOLDER, "serving_model_dir")
_EVAL_FOLDERS = (EVAL_FOLDER, "eval_model_dir")
_IMPORT_PATH = re.compile(r"[^\W\d][\w.]*:[^\W\d][\w.]*")
_EXPORT_INSTEAD = "use the SavedModel that it was converted from"


def is_import_path(location: str) -> bool:
    """Whether this is `package.module:callable`."""
    return bool(_IMPORT_PATH.fullmatch(location)) and not os.path.exists(location)


def is_keras_file(location: str) -> bool:
    return location.endswith(".keras") and not storage.is_folder(location)


def find_saved_model(path: str | os.PathLike[str], eval_graph: bool = False) -> str:
    """The SavedModel's own folder, given that, a folder of numbered versions (the highest wins) or a Model artifact.

    Of an artifact's two models, `eval_graph` picks the one to prefer.
    """
    path = os.fspath(path)
    if holds_graph(path):
        return path
    if not storage.exists(path):
        raise InputError(f"the model {path} does not exist")
    if not storage.is_folder(path):
        if os.path.basename(path) in GRAPH_FILES:
            return os.path.dirname(path) or "."
        raise InputError(f"{path} is not a SavedModel folder{_advice([path])}")

    files = [storage.relative(file.path, path) for file in storage.list_files(path)]
    folders = {tuple(parts[:-1]) for parts in (file.split("/") for file in files) if parts[-1] in GRAPH_FILES}
    for name in _EVAL_FOLDERS + _SERVING_FOLDERS if eval_graph else _SERVING_FOLDERS + _EVAL_FOLDERS:
        if inside := {folder for folder in folders if folder[0] == name}:
            return storage.join(path, *_newest(path, inside))
    if not folders:
        raise InputError(f"{path} holds no saved_model.pb or saved_model.pbtxt{_advice(files)}")
    return storage.join(path, *_newest(path, folders))


def model_hash(path: str | os.PathLike[str]) -> str:
    """A hash of the model's content, the same for a Model artifact, its serving folder and a pushed copy of that.

    For a Python callable it covers the import path and the module's source, not what the module goes on to load.
    """
    location = os.fspath(path)
    if is_import_path(location):
        return hashlib.sha256(location.encode() + _module_source(location.partition(":")[0])).hexdigest()
    if is_keras_file(location):
        if not storage.exists(location):
            raise InputError(f"the model {location} does not exist")
        with storage.open_read(location) as file:
            return hashlib.file_digest(cast(BufferedReader, file), "sha256").hexdigest()
    return hash_folder(find_saved_model(location))


def _newest(path: str, folders: set[tuple[str, ...]]) -> tuple[str, ...]:
    """The only SavedModel folder, or the highest of one series of versions."""
    versions = {folder for folder in folders if folder[-1].isdecimal()}
    series = {folder for folder in versions if len(folder) == 1} or versions
    if len({folder[:-1] for folder in series}) == 1 and (len(min(series)) == 1 or series == folders):
        return max(series, key=lambda folder: int(folder[-1]))
    if len(folders) == 1 and not any(part.startswith(".") for part in min(folders)):  # hidden: an unfinished copy
        return min(folders)
    names = ", ".join(sorted("/".join(folder) for folder in folders)[:8])
    raise InputError(f"{path} is not one SavedModel or a series of numbered versions; name a folder in it: {names}")


def _advice(files: Collection[str]) -> str:
    for file in files:
        name = os.path.basename(file)
        if name.endswith("tflite"):
            return f"; TFLite models are not supported, so {_EXPORT_INSTEAD}"
        if name == "model.json":
            return f"; TensorFlow.js (TFJS) models are not supported, so {_EXPORT_INSTEAD}"
        if name.endswith((".h5", ".hdf5")):
            return "; load the HDF5 file with Keras, and save it as a .keras file or export it as a SavedModel"
        if name.endswith((".keras", ".meta")):
            return f"; `graphgate export` makes one from {name}"
    return ""


def _module_source(module: str) -> bytes:
    try:
        spec = importlib.util.find_spec(module)
    except ImportError:
        spec = None
    except ValueError:  # a script or a notebook, which has no spec
        return b""
    if spec is None:
        raise InputError(f'the module "{module}" cannot be imported; install it, or add its folder to PYTHONPATH')
    return storage.read_bytes(spec.origin) if spec.origin and os.path.isfile(spec.origin) else b""
