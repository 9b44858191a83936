"""The key under which a step's artifact is kept. It changes whenever the artifact might."""

import functools
import hashlib
import importlib.metadata
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...components.evaluator import Evaluator
from ...components.nests import leaves, map_leaves
from ...components.running.wheel import package_files
from ...core import storage
from ...core.artifacts import fingerprint_files, hash_folder
from ...core.artifacts.hashing import digest_file, hash_json
from ...core.artifacts.versions import holds_graph, list_versions
from ...core.config.config_pb2 import EvalConfig
from ...core.config.loading import load_config
from ...core.data.locating import find_files
from ...core.errors import InputError
from ...core.models.locating import is_import_path, model_hash
from .wiring import MODEL_FIELDS, Reference, Step, settings


@dataclass(frozen=True)
class Hashed:
    """A folder whose content this run has hashed already. A model may be gigabytes, and on a store."""

    path: str
    content_hash: str

    def __fspath__(self) -> str:
        return self.path


def check_inputs(step: Step) -> None:
    """Raises InputError if a model, config or data file that comes from outside the pipeline is not there."""
    values = settings(step)
    config = _config_of(step)
    _describe_config(config)
    _describe_data(values.get("examples"), config.input.split)
    for field in (*MODEL_FIELDS, "blessings"):
        for value in leaves(values.get(field)):
            if isinstance(value, str | os.PathLike) and not isinstance(value, Reference):
                path = os.fspath(value)
                if not is_import_path(path) and not storage.exists(path):
                    raise InputError(f"{field}: {path} does not exist")


def step_key(step: Step, run: str) -> str:
    """Of a step whose references have been replaced by artifacts and paths.

    What cannot be hashed is stood for by the name of the run, so that no other run reuses the step.
    """
    values = settings(step)
    config = _config_of(step)
    described = {"component": type(step).__name__, "software": _software(), "config": _describe_config(config)}
    for field, value in values.items():
        if field == "examples":
            described[field] = _describe_data(value, config.input.split)
        elif field in MODEL_FIELDS or field in ("preprocessing", "op_libraries"):
            described[field] = map_leaves(functools.partial(_describe_file, run=run), value)
        elif field == "op_modules":
            described[field] = map_leaves(_hash_module, value)
        elif field not in ("config", "input_options"):
            described[field] = map_leaves(functools.partial(_describe_setting, run=run), value)
    return hash_json(described)[:16]


def _config_of(step: Step) -> EvalConfig:
    """The other steps have only the part of a config that says how to read the examples."""
    return (
        load_config(step.config)
        if isinstance(step, Evaluator)
        else EvalConfig(input=settings(step).get("input_options"))
    )


@functools.cache
def _software() -> Any:
    """Our code itself, as an edited checkout keeps its version; and the versions of what computes the results."""
    code = hashlib.sha256(b"".join(map(Path.read_bytes, package_files().values()))).hexdigest()
    names = ("graphgate", "tensorflow", "keras", "tf-keras", "numpy", "pyarrow")
    return code, {name: _version(name) for name in names}


def _version(package: str) -> str | None:
    """Of the one that is imported. Another may lie further down the path, as in the folder that a command runs in."""
    return next((found.version for found in importlib.metadata.distributions(name=package)), None)


def _describe_config(config: EvalConfig) -> Any:
    """The config's meaning, not its spelling, and the files and modules that it names."""
    files = [config.input.schema, *(path for spec in config.model_specs for path in spec.computations)]
    modules = [name for spec in config.model_specs for name in spec.op_modules]
    modules += [metric.module for spec in config.metrics_specs for metric in spec.metrics]
    return [
        config.SerializeToString(deterministic=True).hex(),
        [_hash_path(path) for path in files if path],
        [_hash_module(name) for name in modules if name],
    ]


def _hash_module(name: str) -> str:
    if name.startswith("tensorflow_model_analysis"):  # stands for a built-in metric
        return name
    try:
        return model_hash(f"{name}:source")
    except InputError:  # the step will say so, or knows the name without importing it
        return name


def _describe_data(examples: Any, split: str) -> Any:
    if examples is None:
        return None
    paths = list(leaves(examples))
    if all(isinstance(path, str | os.PathLike) for path in paths):
        return fingerprint_files(find_files([os.fspath(path) for path in paths], split))
    from ...core.data.dataset import open_dataset

    return open_dataset(examples).fingerprint()


def _describe_file(model: Any, run: str) -> Any:
    if isinstance(model, Hashed):
        return model.content_hash
    if not isinstance(model, str | os.PathLike):
        return _describe_setting(model, run)
    path = os.fspath(model)
    if is_import_path(path) or path.endswith(".meta"):
        return run  # its weights are in files that we cannot name
    versions = [] if holds_graph(path) else list_versions(path)
    return _hash_path(versions[-1].path if versions else path)


def _describe_setting(value: Any, run: str) -> Any:
    if value is None or isinstance(value, str | bool | int | float):
        return value
    return run  # a live object, such as a model in memory


def _hash_path(path: str) -> str:
    if storage.file_info(path):
        return digest_file(path).sha256
    if not storage.is_folder(path):
        raise InputError(f"{path} does not exist")
    return hash_folder(path)
