"""Writes columns as tf.Example records and TFRecord files, with TensorFlow's own writer."""

from pathlib import Path

import numpy as np
import tensorflow as tf


def feature_of(value):
    """A number, text or a list of either. Booleans are integers."""
    values = np.asarray(value, dtype=object).ravel().tolist()
    if not values:
        return tf.train.Feature()
    if isinstance(values[0], str | bytes):
        return tf.train.Feature(bytes_list={"value": [v.encode() if isinstance(v, str) else v for v in values]})
    if any(isinstance(v, float | np.floating) for v in values):
        return tf.train.Feature(float_list={"value": values})
    return tf.train.Feature(int64_list={"value": [int(v) for v in values]})


def serialize_examples(columns):
    """One record for each row of {name: a value per row}. A value of None leaves the feature out of that row."""
    names = list(columns)
    rows = (zip(names, row, strict=True) for row in zip(*(columns[name] for name in names), strict=True))
    features = ({name: feature_of(value) for name, value in row if value is not None} for row in rows)
    return [tf.train.Example(features={"feature": row}).SerializeToString(deterministic=True) for row in features]


def write_records(path, records):
    """Writes one TFRecord file, gzipped if its name ends in .gz, and returns its path."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with tf.io.TFRecordWriter(str(path), "GZIP" if str(path).endswith(".gz") else "") as writer:
        for record in records:
            writer.write(record)
    return str(path)


def write_examples(path, columns):
    """Writes {name: a value per row} as one TFRecord file, and returns its path."""
    return write_records(path, serialize_examples(columns))


def write_example_shards(folder, columns, shards, suffix=".gz"):
    """Writes the rows in order as shards of about equal size, and returns the folder."""
    records = serialize_examples(columns)
    for shard in range(shards):
        part = records[len(records) * shard // shards : len(records) * (shard + 1) // shards]
        write_records(Path(folder, f"data-{shard:05}-of-{shards:05}{suffix}"), part)
    return str(folder)
