"""Reads the cases of the reference corpus."""

import json
from pathlib import Path

import numpy as np
import tensorflow as tf

CORPUS = Path(__file__).resolve().parents[3] / "shared" / "corpus"


def case_names():
    """With no corpus there is one name, so that the `corpus` fixture reports a skip."""
    return sorted(path.parent.name for path in CORPUS.glob("*/expected.json")) or ["absent"]


def expected(folder):
    return json.loads((folder / "expected.json").read_text())


def read_records(folder):
    data = expected(folder)["data"]
    paths = sorted(map(str, folder.glob(data["path"])))
    if data["format"] == "text":
        return [line for path in paths for line in Path(path).read_bytes().splitlines()]
    dataset = tf.data.TFRecordDataset(paths, "GZIP" if data["format"] == "tfrecord_gzip" else "")
    return list(dataset.batch(data["records"]).get_single_element().numpy())


def read_tensor(folder, tensor):
    if tensor["kind"] == "records":
        return np.array(read_records(folder)[: tensor["count"]], object)
    if tensor["dtype"] == "string":
        values = np.array([value.encode() for value in tensor["values"]], object)
    else:
        values = np.array(tensor["values"], tensor["dtype"])
    if tensor["kind"] == "sparse":
        indices = np.array(tensor["indices"], np.int64).reshape(-1, len(tensor["shape"]))
        return tf.compat.v1.SparseTensorValue(indices, values, np.array(tensor["shape"]))
    values = values.reshape(tensor["shape"])
    for splits in reversed(tensor.get("row_splits", [])):
        values = tf.compat.v1.ragged.RaggedTensorValue(values, np.array(splits))
    return values
