"""Seeded models for the benchmarks. Each is made once, under benchmarks/work."""

import itertools

import numpy as np
from workloads import CLICK_COUNTS, CLICK_IDS, INTEGERS, NUMBERS, TEXTS, made_once, taxi_rows


def taxi_network(seed):
    """A small Keras DNN over named inputs, trained for a moment."""
    import keras
    import tensorflow as tf

    keras.utils.set_random_seed(seed)
    rows = taxi_rows(20_000, 10**6 + seed)
    features = {name: rows[name].to_numpy().reshape(-1, 1) for name in NUMBERS + INTEGERS + TEXTS}
    dtypes = dict.fromkeys(NUMBERS, "float32") | dict.fromkeys(INTEGERS, "int64") | dict.fromkeys(TEXTS, "string")
    inputs = {name: keras.Input((1,), name=name, dtype=dtype) for name, dtype in dtypes.items()}
    scale = keras.layers.Normalization()
    scale.adapt(np.hstack([features[name] for name in NUMBERS + INTEGERS]).astype(np.float32))
    numbers = keras.layers.Concatenate()([keras.ops.cast(inputs[name], "float32") for name in NUMBERS + INTEGERS])
    payment = keras.layers.Hashing(16, output_mode="one_hot")(inputs["payment_type"])
    hidden = keras.layers.Concatenate()([scale(numbers), payment])
    for width in (64, 32):
        hidden = keras.layers.Dense(width, "relu")(hidden)
    network = keras.Model(inputs, keras.layers.Dense(1, "sigmoid")(hidden))
    network.compile("adam", "binary_crossentropy")
    batches = tf.data.Dataset.from_tensor_slices((features, rows["label"].to_numpy())).batch(128)
    network.fit(batches, epochs=2, verbose=0)
    return network, dtypes


@made_once
def taxi_model(path, seed):
    """Holds the network as `records/`, with a tf.Example signature; as `named/`; and as `network.keras`."""
    import keras
    import tensorflow as tf

    network, dtypes = taxi_network(seed)
    network.save(path / "network.keras")
    parsed = {name: tf.io.FixedLenFeature([1], dtype) for name, dtype in dtypes.items()}
    endpoints = {
        "records": (
            lambda examples: {"score": network(tf.io.parse_example(examples, parsed))},
            tf.TensorSpec([None], tf.string, "examples"),
        ),
        "named": (
            lambda features: {"score": network(features)},
            {name: tf.TensorSpec([None, 1], dtype, name) for name, dtype in dtypes.items()},
        ),
    }
    for name, (function, spec) in endpoints.items():
        archive = keras.export.ExportArchive()
        archive.track(network)
        archive.add_endpoint("serving_default", function, [spec])
        archive.write_out(str(path / name), verbose=False)


@made_once
def image_model(path):
    """An untrained convolutional network over JPEGs in tf.Examples."""
    import keras
    import tensorflow as tf

    keras.utils.set_random_seed(0)
    convolutions = [keras.layers.Conv2D(width, 3, 2, activation="relu") for width in (32, 64, 128, 128)]
    top = [keras.layers.GlobalAveragePooling2D(), keras.layers.Dense(10, "softmax")]
    network = keras.Sequential([keras.Input((96, 96, 3)), *convolutions, *top])

    def serve(examples):
        jpegs = tf.io.parse_example(examples, {"image": tf.io.FixedLenFeature([], tf.string)})["image"]
        pixels = tf.map_fn(tf.io.decode_jpeg, jpegs, fn_output_signature=tf.uint8)
        return {"score": network(tf.cast(tf.reshape(pixels, [-1, 96, 96, 3]), tf.float32) / 255)}

    archive = keras.export.ExportArchive()
    archive.track(network)
    archive.add_endpoint("serving_default", serve, [tf.TensorSpec([None], tf.string, "examples")])
    archive.write_out(str(path), verbose=False)


@made_once
def click_model(path):
    """An untrained click model with an embedding of each id and two heads, over tf.Examples with gaps."""
    import tensorflow as tf

    tf.random.set_seed(0)
    features = {name: tf.io.FixedLenFeature([], tf.int64, 0) for name in CLICK_COUNTS}
    features |= {name: tf.io.FixedLenFeature([], tf.string, "") for name in CLICK_IDS}
    module = tf.Module()
    module.table = tf.Variable(tf.random.normal([1 << 16, 8], stddev=0.3))
    widths = [len(CLICK_COUNTS) + 8 * len(CLICK_IDS), 128, 32, 2]
    module.layers = [
        tf.Variable(tf.random.normal(shape, stddev=shape[0] ** -0.5)) for shape in itertools.pairwise(widths)
    ]

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "examples")])
    def serve(examples):
        parsed = tf.io.parse_example(examples, features)
        counts = tf.math.log1p(tf.cast(tf.stack([parsed[name] for name in CLICK_COUNTS], 1), tf.float32))
        ids = tf.strings.to_hash_bucket_fast(tf.stack([parsed[name] for name in CLICK_IDS], 1), 1 << 16)
        hidden = tf.concat([counts, tf.reshape(tf.gather(module.table, ids), [-1, 8 * len(CLICK_IDS)])], 1)
        for layer in module.layers:
            hidden = tf.tanh(hidden) @ layer
        return {"score": tf.sigmoid(hidden[:, :1]), "spend": tf.exp(hidden[:, 1:])}

    tf.saved_model.save(module, str(path), signatures=serve)
