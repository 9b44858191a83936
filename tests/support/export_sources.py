"""Small models and examples for the Exporter's tests."""

import numpy as np
import tensorflow as tf

v1 = tf.compat.v1

WORDS = ["north", "south", "elsewhere"]
ROWS = [
    {"x": [row / 8, 1 - row / 4], "region": WORDS[row % 3], "label": int(row % 4 < 2), "secret": f"person {row}"}
    for row in range(12)
]
FEEDS = {
    "x": np.array([row["x"] for row in ROWS], np.float32),
    "region": np.array([row["region"] for row in ROWS], object),
}
SPECS = {"x": tf.TensorSpec([None, 2], tf.float32), "region": tf.TensorSpec([None], tf.string)}


def example(row):
    features = {}
    for name, value in row.items():
        values = value if isinstance(value, list) else [value]
        field = {int: "int64_list", float: "float_list", str: "bytes_list"}[type(values[0])]
        features[name] = {field: {"value": [each.encode() if isinstance(each, str) else each for each in values]}}
    return tf.train.Example(features={"feature": features}).SerializeToString()


RECORDS = [example(row) for row in ROWS]


def write_examples(path, rows=ROWS):
    with tf.io.TFRecordWriter(str(path)) as writer:
        for row in rows:
            writer.write(example(row))
    return path


def write_vocabulary(folder):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "regions.txt").write_text("north\nsouth\n")
    return str(folder / "regions.txt")


def region_table(vocabulary):
    return tf.lookup.StaticHashTable(tf.lookup.TextFileInitializer(vocabulary, tf.string, -2, tf.int64, -1), -1)


def score(x, region_ids, weights):
    return tf.sigmoid(tf.matmul(x, weights) + tf.cast(region_ids[:, None], tf.float32))


def expected_scores():
    """What the module and the graphs below compute, worked out without TensorFlow."""
    region_ids = np.array([{"north": 0, "south": 1}.get(row["region"], -1) for row in ROWS])
    return 1 / (1 + np.exp(-(FEEDS["x"] @ [[0.5], [2.0]] + region_ids[:, None])))


class Scorer(tf.Module):
    def __init__(self, vocabulary):
        self.table = region_table(vocabulary)
        self.weights = tf.Variable([[0.5], [2.0]])

    @tf.function(input_signature=[SPECS["x"], SPECS["region"]])
    def __call__(self, x, region):
        return {"score": score(x, self.table.lookup(region), self.weights)}


def build_graph(session, vocabulary, resource=False):
    """The scorer as a TF1 graph whose variable no longer has its initial value. Returns its inputs and outputs."""
    inputs = {name: v1.placeholder(spec.dtype, spec.shape, name) for name, spec in SPECS.items()}
    weights = v1.get_variable("weights", initializer=tf.zeros([2, 1]), use_resource=resource)
    output = tf.identity(score(inputs["x"], region_table(vocabulary).lookup(inputs["region"]), weights), "score")
    session.run([v1.tables_initializer(), weights.assign([[0.5], [2.0]])])
    return inputs, {"score": output}


def keras_model(keras, vocabulary):
    """A functional model with a file-backed lookup, and layers that act differently in training."""
    keras.utils.set_random_seed(0)
    inputs = {"x": keras.Input((2,), name="x"), "region": keras.Input((), dtype="string", name="region")}
    region = keras.layers.Embedding(3, 2)(keras.layers.StringLookup(vocabulary=vocabulary)(inputs["region"]))
    hidden = keras.layers.BatchNormalization()(keras.layers.Concatenate()([inputs["x"], region]))
    return keras.Model(inputs, {"score": keras.layers.Dense(1, "sigmoid")(keras.layers.Dropout(0.5)(hidden))})
