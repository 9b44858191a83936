"""Which model to open and how: small, frozen and picklable, so that it travels to the workers."""

import os
from collections.abc import Collection
from dataclasses import dataclass

from .. import storage
from ..config.binding import STORED_MODEL_TYPE
from ..config.config_pb2 import ModelSpec
from ..errors import InputError, suggest
from .locating import find_saved_model, is_import_path, is_keras_file

EVAL_MODEL_TYPE = "tfma_eval"

_MODEL_TYPES = ("tf_generic", "tf_keras", "tf_estimator", EVAL_MODEL_TYPE, STORED_MODEL_TYPE)
_REFUSED_TYPES = {"tf_lite": "TFLite", "tf_js": "TensorFlow.js (TFJS)"}
_SAVED_MODEL_FIELDS = ("signature_name", "tags", "input_tensors", "output_tensors", "preprocessing_function_names")


@dataclass(frozen=True)
class ModelSource:
    location: str  # a SavedModel's own folder, a .keras file, an import path, or "" for stored predictions
    serialized_spec: bytes
    features: tuple[str, ...] | None  # those that the data has, if known
    stamp: tuple[storage.FileInfo, ...]  # tells a model from the one that it replaced at the same path

    @classmethod
    def of(
        cls, location: str | os.PathLike[str], spec: ModelSpec | None = None, features: Collection[str] | None = None
    ) -> "ModelSource":
        """Checks what can be checked without TensorFlow, and settles which version of the model is meant."""
        location, given = os.fspath(location), spec or ModelSpec()
        spec = ModelSpec()
        spec.CopyFrom(given)
        _check_spec(location, spec)
        spec.computations[:] = map(storage.absolute, spec.computations)
        files = list(spec.computations)
        stamp: list[storage.FileInfo] = []
        if is_keras_file(location):
            location = storage.absolute(location)
            files.append(location)
        elif location and not is_import_path(location):
            location = storage.absolute(find_saved_model(location, eval_graph=asks_for_eval_graph(spec)))
            stamp = storage.list_files(location)
        for path in files:
            info = storage.file_info(path)
            if info is None:
                raise InputError(f"the {'model' if path == location else 'computation'} {path} does not exist")
            stamp.append(info)
        known = None if features is None else tuple(features)
        return cls(location, spec.SerializeToString(deterministic=True), known, tuple(stamp))

    @property
    def spec(self) -> ModelSpec:
        return ModelSpec.FromString(self.serialized_spec)


def asks_for_eval_graph(spec: ModelSpec) -> bool:
    return spec.signature_name == "eval" or spec.model_type == EVAL_MODEL_TYPE or "eval" in spec.tags


def _check_spec(location: str, spec: ModelSpec) -> None:
    if spec.model_type in _REFUSED_TYPES:
        raise InputError(
            f'{_REFUSED_TYPES[spec.model_type]} models are not supported (model_type "{spec.model_type}"); '
            "evaluate the SavedModel that it was converted from"
        )
    if spec.model_type and spec.model_type not in _MODEL_TYPES:
        raise InputError(f'model_type "{spec.model_type}" is unknown; {suggest(spec.model_type, _MODEL_TYPES)}')
    if location and spec.model_type == STORED_MODEL_TYPE:
        raise InputError(f'model_type "{STORED_MODEL_TYPE}" reads stored predictions, so it takes no model: {location}')
    if spec.inference_batch_size < 0:
        raise InputError(f"inference_batch_size is {spec.inference_batch_size}; it must be positive")
    if bool(spec.input_tensors) != bool(spec.output_tensors):
        raise InputError("input_tensors and output_tensors stand in for a signature together; give both")
    if spec.output_tensors and (spec.signature_name or asks_for_eval_graph(spec)):
        raise InputError("output_tensors stands in for a signature; give either that or signature_name")
    if not location or is_import_path(location) or is_keras_file(location):
        unused = [name for name in _SAVED_MODEL_FIELDS if getattr(spec, name)]
        unused += ["model_type"] if spec.model_type == EVAL_MODEL_TYPE else []
        if unused:
            raise InputError(
                f"{unused[0]} is for SavedModels, and means nothing for {location or 'stored predictions'}"
            )
