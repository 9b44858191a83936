"""What the source model answered on a sample of the examples, kept so that the export can be checked against it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass

from google.protobuf.message import DecodeError

from .. import storage
from ..arrays import Array
from ..errors import InputError
from . import export_pb2

RECORDING_FILE = "recording.pb"


@dataclass(frozen=True)
class Recording:
    """One call of the source model. Text is held as object arrays of bytes."""

    signature: str
    inputs: Mapping[str, Array]  # a whole feed for `signature`
    outputs: Mapping[str, Array]
    records: tuple[bytes, ...] = ()  # the same rows as serialized tf.Examples, if the examples were records
    records_signature: str = ""  # the signature whose one input takes them; it must give `outputs` too


def write_recording(artifact_path: str, recording: Recording) -> None:
    message = export_pb2.Recording(
        signature=recording.signature,
        inputs=encode_arrays(recording.inputs),
        outputs=encode_arrays(recording.outputs),
        records=recording.records,
        records_signature=recording.records_signature,
    )
    storage.write_bytes(storage.join(artifact_path, RECORDING_FILE), message.SerializeToString(deterministic=True))


def read_recording(artifact_path: str | os.PathLike[str]) -> Recording | None:
    """The recording of a Model artifact, or None if it was exported without examples."""
    path = storage.join(os.fspath(artifact_path), RECORDING_FILE)
    if not storage.exists(path):
        return None
    try:
        message = export_pb2.Recording.FromString(storage.read_bytes(path))
        if not message.signature or not message.outputs:
            raise ValueError("it names no signature or no outputs")
        inputs, outputs = _decode_arrays(message.inputs), _decode_arrays(message.outputs)
    except (DecodeError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged ({error}); export the model again") from error
    return Recording(message.signature, inputs, outputs, tuple(message.records), message.records_signature)


def encode_arrays(arrays: Mapping[str, Array]) -> dict[str, bytes]:
    """Each array as a serialized TensorProto."""
    import tensorflow as tf

    return {name: tf.make_tensor_proto(array).SerializeToString() for name, array in arrays.items()}


def _decode_arrays(tensors: Mapping[str, bytes]) -> dict[str, Array]:
    import tensorflow as tf
    from tensorflow.core.framework.tensor_pb2 import TensorProto

    return {name: tf.make_ndarray(TensorProto.FromString(tensors[name])) for name in sorted(tensors)}
