"""Calls that came with the model: the exporter's recording, and the warm-up requests that a server replays."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf.message import DecodeError
from tensorflow.core.framework.tensor_pb2 import TensorProto

from ..arrays import Array
from ..errors import InputError, ModelError
from ..export.export_pb2 import WarmupLog
from ..export.recording import Recording
from ..export.settings import WARMUP_FILE
from ..graph.checks.findings import Code, Notes
from .answers import by_first_axis, first_difference
from .endpoint import SignatureEndpoint
from .examiner import Examiner

_MOST_WARMUP_REQUESTS = 1000  # TF Serving's limit

Signatures = Mapping[str, SignatureEndpoint]


def replay_recording(recording: Recording, signatures: Signatures, notes: Notes, examiner: Examiner) -> None:
    calls = {recording.signature: recording.inputs}
    if recording.records and recording.records_signature:
        keys = signatures[recording.records_signature].input_specs if recording.records_signature in signatures else {}
        calls[recording.records_signature] = dict.fromkeys(keys, np.array(recording.records, object))
    for name, inputs in calls.items():
        try:
            reply = _call(signatures, name, inputs)
        except (InputError, ModelError) as error:
            notes.add(Code.RECORDING_DIFFERS, f'signature "{name}"', f"the recorded call fails: {error}")
            continue
        for key, recorded in recording.outputs.items():
            if message := _departure(reply.get(key), recorded, examiner.tolerance(signatures[name])):
                notes.add(Code.RECORDING_DIFFERS, signatures[name].output_place(key), message)


def replay_warmup(folder: str, signatures: Signatures, notes: Notes) -> dict[str, Mapping[str, Array]]:
    """Replays the Predict requests in a local SavedModel folder, and gives each signature's first that worked."""
    worked: dict[str, Mapping[str, Array]] = {}
    number = 1
    try:
        for record in _warmup_records(folder):
            if number > _MOST_WARMUP_REQUESTS:
                raise ModelError(f"TensorFlow Serving takes at most {_MOST_WARMUP_REQUESTS:,}")
            log = WarmupLog.FromString(record)
            if log.HasField("predict_log"):
                request = log.predict_log.request
                name = request.model_spec.signature_name or "serving_default"
                inputs = {key: _decode(key, proto) for key, proto in request.inputs.items()}
                _call(signatures, name, inputs)
                worked.setdefault(name, inputs)
            number += 1
    except (tf.errors.OpError, UnicodeDecodeError, DecodeError, InputError, ModelError) as error:
        notes.add(Code.WARMUP_FAILED, WARMUP_FILE, f"request {number} fails: {error}")
    return worked


def _warmup_records(folder: str) -> Iterator[bytes]:
    path = os.path.join(folder, WARMUP_FILE)
    if os.path.isfile(path):
        yield from tf.data.TFRecordDataset(path).as_numpy_iterator()


def _decode(key: str, proto: bytes) -> Array:
    try:
        return np.asarray(tf.make_ndarray(TensorProto.FromString(proto)))
    except (TypeError, ValueError) as error:
        raise ModelError(f'its input "{key}" is not a tensor: {error}') from None


def _call(signatures: Signatures, name: str, inputs: Mapping[str, Array]) -> dict[str, Any]:
    """Python would convert an input to the right type. A server does not."""
    if name not in signatures:
        raise ModelError(f'the model has no signature "{name}"')
    endpoint = signatures[name]
    for key, info in endpoint.definition.inputs.items():
        if key in inputs and (given := tf.as_dtype(inputs[key].dtype)) != tf.as_dtype(info.dtype).base_dtype:
            raise ModelError(f'its input "{key}" is {given.name}, and the model takes {tf.as_dtype(info.dtype).name}')
    endpoint.server.place = endpoint.place
    return endpoint.signature(**inputs)


def _departure(value: Any, recorded: Array, tolerance: float) -> str | None:
    if not isinstance(value, np.ndarray):
        return "the source model gave this output, and the export does not"
    if value.shape != recorded.shape:
        return f"its shape is {value.shape}, and the source model's was {recorded.shape}"
    if found := first_difference(by_first_axis(value), by_first_axis(recorded), tolerance):
        return f"for recorded row {found.row + 1} it is {found.got}, and the source model gave {found.expected}"
    return None
