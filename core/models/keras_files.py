"""Loads a `.keras` file, running none of the code that it may hold."""

import json
import os
import re
import tempfile
import zipfile
from typing import Any

from .. import storage
from ..errors import InputError, ModelError
from .modules import import_module


def load_keras_file(path: str) -> Any:
    """Loads in safe mode, with whichever Keras wrote the file."""
    with tempfile.TemporaryDirectory() as scratch:
        local = os.path.join(scratch, "model.keras") if storage.is_remote(path) else path
        if local != path:
            storage.copy_file(path, local)
        try:
            with zipfile.ZipFile(local) as archive:
                version = json.loads(archive.read("metadata.json"))["keras_version"]
        except (KeyError, ValueError, zipfile.BadZipFile) as error:
            raise ModelError(f"{path} is cut short or is not a .keras file: {error}") from error
        keras = import_module("tf_keras" if version.startswith("2.") else "keras")
        try:
            return keras.models.load_model(local, compile=False, safe_mode=True)
        except (KeyError, OSError, TypeError, ValueError) as error:
            raise _load_fault(path, str(error)) from error


def _load_fault(path: str, said: str) -> InputError | ModelError:
    """Keras's own advice names arguments that our users cannot pass. A model that needs their code is not broken."""
    if "safe_mode" in said:
        return InputError(
            f"{path} holds Python code, such as a Lambda layer, which is never run from a file. If you trust it, load "
            "it with safe_mode=False and give the model to Exporter, or save it with model.export()"
        )
    if unknown := re.search(r"Could not locate (class|function) '(.+?)'", said):
        return InputError(
            f'{path} needs the {unknown[1]} "{unknown[2]}"; register it with keras.saving.register_keras_serializable, '
            "and name its module with --op-module (op_modules)"
        )
    return ModelError(f"{path} does not load: {said:.600}")
