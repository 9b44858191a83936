"""The requests that TF Serving replays before it takes traffic. One that failed would stop the model from loading."""

import math
import os
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf.message import DecodeError

from .. import storage
from ..arrays import Array
from ..data.batch import Batch
from ..errors import InputError, ModelError
from ..models.loading import LoadedModel
from . import export_pb2
from .front import Front
from .recorder import signature_inputs
from .recording import encode_arrays
from .settings import EXAMPLES_SIGNATURE, TENSOR_SIGNATURE, WARMUP_FILE

_ROWS = 4
_LISTS = {tf.int64: ("int64_list", 0), tf.float32: ("float_list", 0.0), tf.string: ("bytes_list", b"")}


def write_warmup(folder: str, model: LoadedModel, front: Front, sample: Batch | None) -> list[str]:
    """Writes a request for each of our signatures, once it has run on the export. Returns notes on those left out."""
    path = os.path.join(folder, WARMUP_FILE)
    if (
        sample is None
        and front.is_transparent
        and os.path.exists(path)
        and f"source_{TENSOR_SIGNATURE}" not in model.signatures
    ):
        return []  # the source's own requests still fit, and are better than made-up ones
    if sample is not None and not front.batch_rows:
        sample = sample.take(np.arange(min(_ROWS, len(sample))))
    requests, notes = [], []
    for name in (TENSOR_SIGNATURE, EXAMPLES_SIGNATURE):
        if name not in model.signatures:
            continue
        problem = "a request cannot hold its sparse or ragged inputs"
        for inputs in _candidates(model.signatures[name], front, sample):
            try:
                model.signatures[name](**inputs)
            except (InputError, ModelError) as error:
                problem = f"it fails on made-up inputs ({error})"
            else:
                requests.append(_request(name, inputs))
                break
        else:
            notes.append(f'wrote no warm-up request for "{name}", as {problem}')
    storage.remove_file(path)
    if requests:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with tf.io.TFRecordWriter(path) as writer:
            for request in requests:
                writer.write(request)
    return notes


def _request(signature: str, inputs: Mapping[str, Array]) -> bytes:
    log = export_pb2.WarmupLog()
    log.predict_log.request.model_spec.signature_name = signature
    log.predict_log.request.inputs.update(encode_arrays(inputs))
    return log.SerializeToString(deterministic=True)


def _candidates(signature: Any, front: Front, sample: Batch | None) -> Iterator[dict[str, Array]]:
    """Sampled rows, and failing those made-up ones."""
    rows = front.batch_rows or 1
    if signature.name == EXAMPLES_SIGNATURE or (front.takes_records and not front.obstacle):
        (key,) = signature.input_specs.keys() - signature.optional_inputs
        features = signature.parsing.features
        if sample is not None and sample.records is not None:
            yield {key: np.array([_only_features(record, features) for record in sample.records.numpy()], object)}
        yield {key: np.array([_made_up_example(features, front)] * rows, object)}
    elif all(isinstance(spec, tf.TensorSpec) for spec in front.specs.values()):
        if sample is not None:
            yield {name: tensor.numpy() for name, tensor in signature_inputs(front, sample).items()}
        yield {name: _made_up_tensor(spec, rows) for name, spec in front.specs.items()}


def _only_features(record: bytes, names: Collection[str]) -> bytes:
    """The file is deployed with the model, so labels and whatever else the model does not read stay behind."""
    try:
        features = tf.train.Example.FromString(record).features.feature
    except DecodeError:
        return b""
    return _serialize({name: features[name] for name in names if name in features})


def _made_up_example(parsed: Mapping[str, Any], front: Front) -> bytes:
    features = {}
    for name, feature in parsed.items():
        shape = front.readers[name].row_shape if name in front.readers else feature.shape or ()
        field, zero = _LISTS[feature.dtype]
        features[name] = tf.train.Feature(**{field: {"value": [zero] * math.prod(size or 1 for size in shape)}})
    return _serialize(features)


def _serialize(features: Mapping[str, Any]) -> bytes:
    return bytes(tf.train.Example(features={"feature": features}).SerializeToString(deterministic=True))


def _made_up_tensor(spec: tf.TensorSpec, rows: int) -> Array:
    shape = [rows] if spec.shape.rank is None else [1 if size is None else size for size in spec.shape]
    return np.full(shape, b"", object) if spec.dtype == tf.string else np.zeros(shape, spec.dtype.as_numpy_dtype)
