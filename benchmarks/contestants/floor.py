"""The floor: only reads the data and calls the models. Usage: floor.py FOLDER BATCH_ROWS MODEL..."""

import gc
import inspect
import pkgutil
import sys

from sources import files_in, record_batches

gc.set_threshold(200_000, 20, 100)  # as graphgate does; it saves seconds in any script that imports TensorFlow
files, rows, paths = files_in(sys.argv[1]), int(sys.argv[2]), sys.argv[3:]
models = []


def call_function(predict):
    names = list(inspect.signature(predict).parameters)
    for path in files:
        for batch in record_batches(path, names):
            predict(**{name: batch[name].to_numpy(zero_copy_only=False) for name in names})


def load(path):
    if not path.endswith(".keras"):
        models.append(tf.saved_model.load(path))  # its variables live as long as it does
        return models[-1].signatures["serving_default"]
    import keras

    network = keras.saving.load_model(path, compile=False)
    specs = {name: tf.TensorSpec(given.shape, given.dtype) for name, given in network.input.items()}
    return tf.function(lambda **inputs: {"score": network(inputs)}).get_concrete_function(**specs)


def from_records(inputs):
    records = tf.data.TFRecordDataset(files, "GZIP" if files[0].endswith(".gz") else "").batch(rows)
    if "examples" in inputs:
        return records.map(lambda batch: {"examples": batch}).prefetch(2)
    features = {name: tf.io.FixedLenFeature([1], spec.dtype) for name, spec in inputs.items()}
    return records.map(lambda batch: tf.io.parse_example(batch, features)).prefetch(2)


def from_tables(inputs):
    for path in files:
        for batch in record_batches(path, [*inputs]):
            yield {
                name: tf.constant(batch[name].to_numpy(zero_copy_only=False).reshape(-1, 1), spec.dtype)
                for name, spec in inputs.items()
            }


def tables_as_records():
    from tfx_bsl.coders.example_coder import RecordBatchToExamples
    from workloads import INTEGERS, NUMBERS, TEXTS, as_lists

    for path in files:
        for batch in record_batches(path, NUMBERS + INTEGERS + TEXTS):
            lists = batch.from_arrays(list(map(as_lists, batch.columns)), batch.schema.names)
            yield {"examples": tf.constant(RecordBatchToExamples(lists))}


def batches(inputs):
    if ".tfrecord" in files[0]:
        return from_records(inputs)
    return tables_as_records() if "examples" in inputs else from_tables(inputs)


if ":" in paths[0]:
    call_function(pkgutil.resolve_name(paths[0]))
else:
    import tensorflow as tf

    signatures = list(map(load, paths))
    for batch in batches(signatures[0].structured_input_signature[1]):
        for signature in signatures:
            for output in signature(**batch).values():
                output.numpy()
gc.freeze()
