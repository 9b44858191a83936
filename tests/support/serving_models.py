"""Writes small serving models, and runs a model on columns as an evaluation would."""

from contextlib import contextmanager

import numpy as np
import tensorflow as tf
from example_files import serialize_examples

from graphgate.core.config.config_pb2 import ModelSpec
from graphgate.core.data.batch import Batch, Origin
from graphgate.core.data.column import Column
from graphgate.core.graph import read_saved_model
from graphgate.core.models.opening import open_model
from graphgate.core.models.source import ModelSource

v1 = tf.compat.v1


def save_function(path, function, **specs):
    """A TF2 model whose serving_default is this function."""
    module = tf.Module()
    module.serve = tf.function(function, autograph=False).get_concrete_function(**specs)
    tf.saved_model.save(module, str(path), signatures=module.serve)
    return str(path)


def save_graph(path, build, tags=("serve",), as_text=False, **options):
    """A TF1 model. `build` returns the inputs and outputs of its serving_default, or None for no signature."""
    with tf.Graph().as_default(), v1.Session() as session:
        sides = build()
        signatures = {"serving_default": v1.saved_model.predict_signature_def(*sides)} if sides else {}
        session.run(v1.global_variables_initializer())
        builder = v1.saved_model.Builder(str(path))
        made = {name: make() for name, make in options.items()}
        builder.add_meta_graph_and_variables(session, list(tags), signatures, **made)
        builder.save(as_text)
    return str(path)


def doubler():
    x = v1.placeholder(tf.float32, [None], "x")
    return {"x": x}, {"y": tf.multiply(x, v1.get_variable("factor", initializer=2.0, use_resource=False), "y")}


@contextmanager
def editing(folder):
    """Gives the first meta graph, and writes the file again afterwards."""
    saved_model = read_saved_model(str(folder))
    yield saved_model.meta_graphs[0]
    with open(f"{folder}/saved_model.pb", "wb") as file:
        file.write(saved_model.SerializeToString())


def batch_of(columns, records=None):
    """The rows of {name: a value per row}, both as columns and as tf.Examples."""
    records = serialize_examples(columns) if records is None else records
    made = {}
    for name, values in columns.items():
        rows = [[] if value is None else np.ravel(value).tolist() for value in values]
        flat = [value.encode() if isinstance(value, str) else value for row in rows for value in row]
        array = np.array(flat, object if flat and isinstance(flat[0], bytes) else None)
        made[name] = Column.from_lengths(array, np.array([len(row) for row in rows]))
    return Batch(Origin("rows", 0), np.arange(len(records)), made, tf.constant(records, tf.string))


def opened(location, features=None, **spec):
    return open_model(ModelSource.of(location, ModelSpec(**spec), features))


def predict(location, columns, **spec):
    return opened(location, list(columns), **spec).run(batch_of(columns)).outputs
