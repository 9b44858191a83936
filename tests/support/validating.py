"""Running the Validator in tests, and editing the models that it is given."""

import contextlib
import json

import pyarrow as pa
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from graphgate.components import Validator


def validate(model, output, rows=None, **settings):
    """The content of verdict.json, which the artifact and its marker file must agree with."""
    examples = pa.Table.from_pylist(rows) if isinstance(rows, list) else rows
    artifact = Validator(model, examples, **settings).run(output)
    verdict = json.loads((output / "verdict.json").read_text())
    assert artifact.blessed == verdict["blessed"] == (not errors(verdict))
    assert [path.name for path in output.glob("INFRA_*")] == ["INFRA_" + "NOT_" * (not artifact.blessed) + "BLESSED"]
    return verdict


def errors(verdict):
    return [finding for finding in verdict["findings"] if finding["severity"] == "error"]


def codes(findings):
    return {finding["code"] for finding in findings}


def skip_second_copy(monkeypatch):
    """For tests of other things: the copy in Python takes seconds to start."""
    from graphgate.core.validation import probing

    monkeypatch.setattr(probing, "compare_with_second_copy", lambda _, calls, python: python.close() or ())


def save_function(folder, function, *specs, module=None):
    module = module or tf.Module()
    module.serve = tf.function(function, autograph=False)
    tf.saved_model.save(module, str(folder), signatures=module.serve.get_concrete_function(*specs))
    return folder


def save_graph(folder, build, **options):
    """A TF1 model. `build` takes the session and gives the inputs and the outputs."""
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        signature = v1.saved_model.predict_signature_def(*build(session))
        builder = v1.saved_model.Builder(str(folder))
        assets = v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS)
        options = {"main_op": v1.tables_initializer(), "assets_collection": assets} | options
        builder.add_meta_graph_and_variables(session, ["serve"], {"serving_default": signature}, **options)
        builder.save()
    return folder


@contextlib.contextmanager
def editing(folder):
    """The model's first meta graph, which is written back."""
    saved_model = SavedModel.FromString((folder / "saved_model.pb").read_bytes())
    yield saved_model.meta_graphs[0]
    (folder / "saved_model.pb").write_bytes(saved_model.SerializeToString())


def node(meta_graph, name):
    return next(each for each in meta_graph.graph_def.node if each.name == name)
