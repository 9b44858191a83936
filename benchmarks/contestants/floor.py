"""The floor: only reads the data and calls the models. Usage: floor.py FOLDER BATCH_ROWS MODEL..."""

import sys
from pathlib import Path

import tensorflow as tf

files, rows = sorted(map(str, Path(sys.argv[1]).iterdir())), int(sys.argv[2])
models = [tf.saved_model.load(path) for path in sys.argv[3:]]
signatures = [model.signatures["serving_default"] for model in models]
inputs = signatures[0].structured_input_signature[1]


def record_batches():
    records = tf.data.TFRecordDataset(files, "GZIP" if files[0].endswith(".gz") else "").batch(rows)
    if "examples" in inputs:
        return records.map(lambda batch: {"examples": batch}).prefetch(2)
    features = {name: tf.io.FixedLenFeature([1], spec.dtype) for name, spec in inputs.items()}
    return records.map(lambda batch: tf.io.parse_example(batch, features)).prefetch(2)


def table_batches():
    import pyarrow.csv
    import pyarrow.parquet

    for path in files:
        if path.endswith(".csv"):
            batches = pyarrow.csv.open_csv(path, convert_options=pyarrow.csv.ConvertOptions(include_columns=[*inputs]))
        else:
            batches = pyarrow.parquet.ParquetFile(path).iter_batches(rows, columns=[*inputs])
        for batch in batches:
            yield {
                name: tf.constant(batch[name].to_numpy(zero_copy_only=False).reshape(-1, 1), spec.dtype)
                for name, spec in inputs.items()
            }


for batch in record_batches() if ".tfrecord" in files[0] else table_batches():
    for signature in signatures:
        signature(**batch)["score"].numpy()
