"""Ordinary models with nothing wrong, which the Validator must pass.

Each builder saves one to a folder, and gives rows that feed it, or None if flat features cannot.
"""

import numpy as np
import tensorflow as tf
from export_sources import ROWS, keras_model, write_vocabulary
from validating import save_function

SOUND = {}

_RANDOM = np.random.default_rng(0)
_SENTENCES = [{"text": text} for text in ("the cat sat", "a dog", "", "the dog sat on the cat", "cat", "é è") * 3]
_TOKENS = [{"ids": _RANDOM.integers(1, 20, 1 + row % 5).tolist()} for row in range(20)]
_VECTORS = [{"x": _RANDOM.normal(size=8).tolist()} for _ in range(40)]


def sound(build):
    SOUND[build.__name__] = build
    return build


def _keras(legacy=False):
    keras = __import__("tf_keras" if legacy else "keras")
    keras.utils.set_random_seed(0)
    return keras, keras.layers


def _export(keras, folder, source, *layers):
    output = source
    for layer in layers:
        output = layer(output)
    model = keras.Model(source, output)
    if keras.__name__ == "keras":
        model.export(str(folder), verbose=False)
    else:
        model.save(str(folder), save_format="tf")


def _vectorizer(layers, **options):
    return layers.TextVectorization(vocabulary=["the", "cat", "dog", "sat"], **options)


@sound
def keras3_tabular(folder):
    keras_model(_keras()[0], write_vocabulary(folder.parent / "vocabulary")).export(str(folder), verbose=False)
    return ROWS


@sound
def tf_keras_tabular(folder):
    keras_model(_keras(True)[0], write_vocabulary(folder.parent / "vocabulary")).save(str(folder), save_format="tf")
    return ROWS


@sound
def keras3_text(folder):
    keras, layers = _keras()
    source, vectorize = keras.Input((1,), dtype="string", name="text"), _vectorizer(layers, output_sequence_length=6)
    _export(keras, folder, source, vectorize, layers.Embedding(6, 4), layers.GRU(3), layers.Dense(1, "sigmoid"))
    return _SENTENCES


@sound
def tf_keras_masked_lstm(folder):
    keras, layers = _keras(True)
    embed = layers.Embedding(20, 4, mask_zero=True)
    _export(keras, folder, keras.Input((None,), dtype="int64", name="ids"), embed, layers.LSTM(3), layers.Dense(2))
    return _TOKENS


@sound
def keras3_padded_tokens(folder):
    keras, layers = _keras()
    source = keras.Input((), dtype="string", name="text")
    _export(keras, folder, source, _vectorizer(layers), layers.Embedding(6, 4), layers.Dense(3, "softmax"))
    return _SENTENCES


@sound
def keras3_attention(folder):
    keras, layers = _keras()
    attend = layers.MultiHeadAttention(2, 4, dropout=0.1)
    source, embed = keras.Input((None,), dtype="int32", name="ids"), layers.Embedding(20, 8)
    _export(keras, folder, source, embed, lambda x: attend(x, x), layers.LayerNormalization(), layers.Dense(20))
    return _TOKENS


@sound
def keras3_convolutions(folder):
    keras, layers = _keras()
    blocks = [layers.Conv2D(4, 7, 4), layers.MaxPool2D(3), layers.Conv2D(4, 5)]
    source = keras.Input((None, None, 3), name="image")
    _export(keras, folder, source, *blocks, layers.GlobalAveragePooling2D(), layers.Dense(3, "softmax"))


@sound
def keras3_mixed_precision(folder):
    keras, layers = _keras()
    hidden = [layers.Dense(256, "relu", dtype="mixed_bfloat16") for _ in range(3)]
    _export(keras, folder, keras.Input((8,), name="x"), *hidden, layers.Dense(4, dtype="float32"))
    return _VECTORS


@sound
def large_values(folder):
    """Sums of large terms, some of which nearly cancel."""
    keras, layers = _keras()
    stack = [layers.Rescaling(1e6), layers.Dense(1024, "relu"), layers.Dense(1024, "relu"), layers.Dense(1)]
    _export(keras, folder, keras.Input((8,), name="x"), *stack)
    return _VECTORS


@sound
def encoded_images(folder):
    def decode(encoded):
        return tf.image.resize(tf.io.decode_jpeg(encoded, 3), (8, 8))

    def serve(image):
        return {"brightness": tf.reduce_mean(tf.map_fn(decode, image, fn_output_signature=tf.float32), (1, 2, 3))}

    save_function(folder, serve, tf.TensorSpec([None], tf.string))
    pictures = [_RANDOM.integers(0, 256, (9 + row, 12, 3), np.uint8) for row in range(5)]
    return [{"image": tf.io.encode_jpeg(picture).numpy()} for picture in pictures]


@sound
def base64_images(folder):
    def serve(image):
        pixels = tf.io.decode_image(tf.io.decode_base64(image), 3, expand_animations=False)
        return {"brightness": tf.reduce_mean(tf.cast(pixels, tf.float32))}

    save_function(folder, serve, tf.TensorSpec([], tf.string))


@sound
def sparse_input(folder):
    def serve(ids):
        return {"total": tf.sparse.reduce_sum(ids, 1), "doubled": tf.sparse.map_values(lambda v: v * 2, ids)}

    save_function(folder, serve, tf.SparseTensorSpec([None, None], tf.int64))
    return _TOKENS


@sound
def tf_keras_ragged(folder):
    keras, layers = _keras(True)
    source = keras.Input((None,), dtype="int64", ragged=True, name="ids")
    _export(keras, folder, source, layers.Embedding(20, 4), layers.GlobalAveragePooling1D(), layers.Dense(1))
    return [{"args_0": row["ids"]} for row in _TOKENS]  # tf-keras does not name a ragged input


@sound
def ragged_output(folder):
    save_function(folder, lambda text: {"words": tf.strings.split(text)}, tf.TensorSpec([None], tf.string))
    return _SENTENCES


@sound
def retrieval(folder):
    """Scores, names, and a value for the whole call."""
    items = tf.constant(_RANDOM.normal(size=(8, 50)), tf.float32)

    def serve(x):
        scores, best = tf.math.top_k(x @ items, 5)
        return {"scores": scores, "items": tf.as_string(best), "liked": scores > 3, "version": tf.constant("v1")}

    save_function(folder, serve, tf.TensorSpec([None, 8]))
    return _VECTORS


@sound
def class_names(folder):
    """An output without rows, whose length some batches share."""

    def serve(x):
        return {"probabilities": tf.nn.softmax(x), "names": tf.constant(list("abcdefgh"))}

    save_function(folder, serve, tf.TensorSpec([None, 8]))
    return _VECTORS[:8]


@sound
def compiled_by_xla(folder):
    inner = tf.function(lambda x: tf.nn.softmax(x * 2), jit_compile=True, autograph=False)
    save_function(folder, lambda x: {"y": inner(x)}, tf.TensorSpec([None, 8]))
    return _VECTORS


@sound
def sequence_examples(folder):
    def serve(examples):
        context = {"user": tf.io.FixedLenFeature([], tf.int64, 0)}
        lists = {"clicks": tf.io.FixedLenSequenceFeature([], tf.float32, allow_missing=True)}
        users, steps, _ = tf.io.parse_sequence_example(examples, context, lists)
        return {"y": tf.cast(users["user"], tf.float32) + tf.reduce_sum(steps["clicks"], 1)}

    save_function(folder, serve, tf.TensorSpec([None], tf.string))


@sound
def encoded_sound(folder):
    def serve(audio):
        return {"peak": tf.reduce_max(tf.audio.decode_wav(audio, 1).audio)}

    save_function(folder, serve, tf.TensorSpec([], tf.string))


@sound
def checkpointed_table(folder):
    module = tf.Module()
    module.table = tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, 0.0)
    module.table.insert(["cat", "a dog"], [1.0, 2.0])
    save_function(
        folder, lambda text: {"y": module.table.lookup(text)}, tf.TensorSpec([None], tf.string), module=module
    )
    return _SENTENCES


@sound
def file_in_the_assets(folder):
    module = tf.Module()
    module.file = tf.saved_model.Asset(write_vocabulary(folder.parent / "vocabulary"))

    def serve(x):
        return {"y": x * tf.cast(tf.strings.length(tf.io.read_file(module.file)), tf.float32)}

    save_function(folder, serve, tf.TensorSpec([None, 8]), module=module)
    return _VECTORS


@sound
def with_a_rate(folder):
    """A scalar beside the rows, and an input that is handed back."""

    def serve(x, key, temperature):
        return {"y": tf.nn.softmax(x / temperature), "key": key}

    save_function(folder, serve, tf.TensorSpec([None, 8]), tf.TensorSpec([None], tf.string), tf.TensorSpec([]))


@sound
def adults_only(folder):
    save_function(folder, lambda age: {"y": tf.math.log(age - 17)}, tf.TensorSpec([None]))
    return [{"age": 18.0 + row} for row in range(5)]
