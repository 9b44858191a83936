"""Kinds of damage, each with the finding that the Validator must make of it.

A builder saves a damaged model to a folder. It may give settings for the Validator, `rows` among them.
"""

import shutil
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from export_sources import FEEDS, ROWS, Scorer, build_graph, expected_scores, write_vocabulary
from validating import editing, node, save_function, save_graph

from graphgate.components import Exporter
from graphgate.core.export.export_pb2 import WarmupLog
from graphgate.core.export.recording import Recording, encode_arrays, write_recording

v1 = tf.compat.v1

SIGNATURE = 'signature "serving_default"'
Y, SCORE = f'{SIGNATURE}, output "y"', f'{SIGNATURE}, output "score"'
X = tf.TensorSpec([None], tf.float32, "x")
NUMBERS = [{"x": row / 100} for row in range(1, 201)]
# Beyond the first rows, so that only the pass over the examples meets it.
ODD_ROW = {"rows": [*NUMBERS[:149], {"x": -1.0}, *NUMBERS[150:]]}


class Damage(NamedTuple):
    build: Callable
    code: str
    place: str  # a regular expression for all of it
    message: str  # a part of it
    remedy: str  # a part of it


DAMAGE = {}


def damage(code, place, message, remedy):
    def register(build):
        DAMAGE[build.__name__] = Damage(build, code, place, message, remedy)
        return build

    return register


def tf1_scorer(folder, **options):
    vocabulary = write_vocabulary(folder.parent / "vocabulary")
    return save_graph(folder, lambda session: build_graph(session, vocabulary), **options)


def scorer(folder):
    return Scorer(write_vocabulary(folder.parent / "vocabulary"))


def tf2_scorer(folder):
    module = scorer(folder)
    tf.saved_model.save(module, str(folder), signatures=module.__call__)
    return folder


def of_x(folder, function, **variables):
    """A model of one number a row. The function also gets the variables, by name."""
    module = tf.Module()
    module.state = {name: tf.Variable(value) for name, value in variables.items()}
    return save_function(folder, lambda x: {"y": function(x, **module.state)}, X, module=module)


def after(op, x):
    with tf.control_dependencies([op]):
        return tf.identity(x)


def if_negative(x, fault):
    return tf.cond(tf.reduce_any(x < 0), lambda: fault(x), lambda: x)


def for_ever(x):
    return tf.while_loop(lambda value: tf.size(value) > 0, lambda value: (tf.sin(value),), (x,))[0]


def write_checkpoint(folder, **tensors):
    prefix = str(folder / "variables" / "variables")
    tf.raw_ops.SaveV2(prefix=prefix, tensor_names=list(tensors), shape_and_slices=[""], tensors=list(tensors.values()))


def data_file(folder):
    return next(folder.glob("variables/*.data-*"))


# Seen without running the model.


@damage("model-unreadable", "saved_model.pb", "saved_model.pb", "Copy or export")
def truncated_graph(folder):
    graph = tf1_scorer(folder) / "saved_model.pb"
    graph.write_bytes(graph.read_bytes()[:1001])


@damage("function-missing", 'node ".*" of function ".*"', "inner", "function library")
def nested_function_removed(folder):
    @tf.function(autograph=False)
    def inner(x):
        return x + 1

    with editing(of_x(folder, inner)) as meta_graph:
        functions = meta_graph.graph_def.library.function
        functions.remove(next(function for function in functions if "inner" in function.signature.name))


@damage("op-unknown", 'node "Sigmoid"', "no op Squash", "--op-library")
def custom_op(folder):
    with editing(tf1_scorer(folder)) as meta_graph:
        node(meta_graph, "Sigmoid").op = "Squash"


@damage("kernel-missing", 'node "BoostedTreesBucketize" of .*', "no kernel for BoostedTreesBucketize", "can run")
def op_without_a_kernel(folder):
    of_x(folder, lambda x: tf.raw_ops.BoostedTreesBucketize(float_values=[x], bucket_boundaries=[[0.5]])[0])


@damage("python-op", 'node "PyFunc" of .*', "Python code", "TensorFlow ops")
def numpy_function(folder):
    of_x(folder, lambda x: tf.numpy_function(np.sqrt, [x], tf.float32))


@damage("python-op", 'node "cond/EagerPyFunc" of .*', "Python code", "TensorFlow ops")
def py_function_in_a_branch(folder):
    of_x(folder, lambda x: if_negative(x, lambda x: tf.py_function(abs, [x], tf.float32)))


@damage("file-op", 'node "ReadFile" of .*', "ReadFile", "--allow-op")
def reads_a_file(folder):
    path = write_vocabulary(folder.parent / "vocabulary")
    of_x(folder, lambda x: x + tf.cast(tf.strings.length(tf.io.read_file(path)), tf.float32))


@damage("file-op", 'node "WriteFile" of .*', "WriteFile", "--allow-op")
def writes_a_file(folder):
    of_x(folder, lambda x: after(tf.io.write_file(str(folder.parent / "written"), "text"), x))


@damage("file-op", 'node ".*InitializeTableFromTextFileV2"', "assets", "make its file an asset")
def vocabulary_left_outside(folder):
    tf1_scorer(folder, assets_collection=None)


@damage("node-missing", SCORE, '"gone:0"', "keeping every node")
def output_names_no_node(folder):
    with editing(tf1_scorer(folder)) as meta_graph:
        meta_graph.signature_def["serving_default"].outputs["score"].name = "gone:0"


@damage("node-missing", 'collection "summaries"', '"gone:0"', "keeping every node")
def collection_names_no_node(folder):
    with editing(tf1_scorer(folder)) as meta_graph:
        meta_graph.collection_def["summaries"].node_list.value.append("gone:0")


@damage("graph-malformed", 'node "score"', '"Sigmoid"', "whatever edited")
def node_removed(folder):
    with editing(tf1_scorer(folder)) as meta_graph:
        meta_graph.graph_def.node.remove(node(meta_graph, "Sigmoid"))


@damage("signature-mismatch", f'{SIGNATURE}, input "x"', "declared as int64", "own tensors")
def input_of_another_type(folder):
    with editing(tf1_scorer(folder)) as meta_graph:
        meta_graph.signature_def["serving_default"].inputs["x"].dtype = tf.int64.as_datatype_enum


@damage("signature-mismatch", SIGNATURE, 'placeholder "region"', "own tensors")
def input_left_out(folder):
    with editing(tf1_scorer(folder)) as meta_graph:
        del meta_graph.signature_def["serving_default"].inputs["region"]


@damage("signature-missing", "tags serve", "no signature", "with a signature")
def no_signature(folder):
    tf.saved_model.save(tf.Module(), str(folder))


@damage("variables-damaged", "variables/", "cannot load the checkpoint", "variables folder")
def truncated_variables(folder):
    data = data_file(tf1_scorer(folder))
    data.write_bytes(data.read_bytes()[:3])


@damage("variables-damaged", "variables/", "Checksum", "variables folder")
def flipped_bit(folder):
    data = data_file(tf2_scorer(folder))
    content = data.read_bytes()
    data.write_bytes(bytes([content[0] ^ 1]) + content[1:])


@damage("variables-damaged", "variables/variables.index", "not there", "variables folder")
def variables_removed(folder):
    shutil.rmtree(tf2_scorer(folder) / "variables")


@damage("variable-missing", 'variable "weights"', "lacks it", "checkpoint")
def checkpoint_of_another_model(folder):
    write_checkpoint(tf1_scorer(folder), bias=tf.zeros([2, 1]))


@damage("variable-mismatch", 'variable "weights"', "(3, 1)", "same version")
def checkpoint_of_another_size(folder):
    write_checkpoint(tf1_scorer(folder), weights=tf.zeros([3, 1]))


@damage("variable-not-finite", 'variable "state/table/.*"', "1 of its 100 values", "diverged")
def one_embedding_diverged(folder):
    of_x(folder, lambda x, table: tf.gather(table, tf.cast(x, tf.int32)), table=[1.0] * 99 + [np.nan])


@damage("asset-missing", "assets/regions.txt", "regions.txt", "assets folder")
def asset_removed(folder):
    (tf2_scorer(folder) / "assets" / "regions.txt").unlink()


@damage("table-uninitialised", 'node "hash_table"', "no init op", "tables_initializer")
def no_init_op(folder):
    tf1_scorer(folder, main_op=None)


# Seen by running it.


@damage("load-failed", "loading the model", "different value for same key", "a server would fail")
def vocabulary_with_a_word_twice(folder):
    (tf2_scorer(folder) / "assets" / "regions.txt").write_text("north\nnorth\n")


@damage("load-failed", "loading the model", "GPU:7", "a server would fail")
def pinned_to_a_gpu(folder):
    with editing(tf1_scorer(folder)) as meta_graph:
        node(meta_graph, "MatMul").device = "/device:GPU:7"


@damage("call-failed", SIGNATURE, "uninitialized", "accept this input")
def variable_never_saved(folder):
    def build(session):
        x = v1.placeholder(tf.float32, [None])
        return {"x": x}, {"y": x * v1.get_variable("scale", [], collections=["unsaved"], use_resource=False)}

    save_graph(folder, build)


@damage("call-failed", SIGNATURE, "row 150", "accept this input")
def fails_on_one_row(folder):
    of_x(folder, lambda x: after(tf.debugging.assert_positive(x), x))
    return ODD_ROW


@damage("signature-unproven", SIGNATURE, "made-up input", "--examples")
def fails_on_everything(folder):
    of_x(folder, lambda x: after(tf.debugging.assert_less(x, x), x))


@damage("batch-refused", SIGNATURE, "not all in one call", "any number of rows")
def takes_one_row_only(folder):
    of_x(folder, lambda x: tf.reshape(x, [1]))


@damage("crash", SIGNATURE, "SIGABRT", "take a server down")
def aborts(folder):
    of_x(folder, lambda x: after(tf.raw_ops.Abort(error_msg="no"), x))


@damage("crash", SIGNATURE, "exited with status 0", "take a server down")
def exits_quietly_on_one_row(folder):
    of_x(folder, lambda x: if_negative(x, lambda x: after(tf.raw_ops.Abort(exit_without_error=True), x)))
    return ODD_ROW


@damage("memory-limit", SIGNATURE, "1,000 MiB", "--memory-limit")
def outgrows_its_memory(folder):
    def grow(x):
        large = tf.fill([tf.size(x) * 0 + 2**28], x[0])
        return x + for_ever(x + large[0]) * tf.gather(large, tf.cast(for_ever(x), tf.int32))

    of_x(folder, grow)
    return {"memory_limit": 1000}


@damage("output-not-finite", Y, "nan for the table, row 150", "logarithm")
def logarithm_of_a_negative(folder):
    of_x(folder, tf.math.log)
    return ODD_ROW


@damage("output-not-finite", Y, "inf for made-up input", "division by zero")
def divides_by_zero(folder):
    of_x(folder, lambda x, spread: (x + 1) / spread, spread=0.0)


@damage("output-shape", SCORE, "declared as (None, 3)", "declare the shape")
def output_of_another_shape(folder):
    with editing(tf1_scorer(folder)) as meta_graph:
        meta_graph.signature_def["serving_default"].outputs["score"].tensor_shape.dim[1].size = 3


@damage("output-rows", f'{SIGNATURE}, output "outputs"', "a row for each", "one row of output")
def regression_without_rows(folder):
    with editing(save_function(folder, lambda inputs: {"outputs": tf.reduce_sum(inputs)}, X)) as meta_graph:
        meta_graph.signature_def["serving_default"].method_name = "tensorflow/serving/regress"


@damage("depends-on-batch", Y, "alone", "training=False")
def normalises_over_the_batch(folder):
    of_x(folder, lambda x: x - tf.reduce_mean(x))
    return {"rows": NUMBERS}


@damage("depends-on-batch", Y, "alone", "no batch axis")
def sorts_its_rows(folder):
    of_x(folder, tf.sort)


@damage("depends-on-earlier-calls", Y, "made again", "no dropout")
def dropout_left_on(folder):
    of_x(folder, lambda x: tf.nn.dropout(tf.tile(x[:, None], [1, 20]), 0.5))


@damage("depends-on-earlier-calls", Y, "made again", "variable updates")
def drifts_slowly(folder):
    """Too little to see from one call to the next."""
    of_x(folder, lambda x, drift: x + drift.assign_add(2e-6), drift=0.0)


@damage("depends-on-earlier-calls", Y, "whose first call was another", "variable updates")
def remembers_its_first_call(folder):
    of_x(folder, lambda x, first: x - first.assign(tf.where(first > 0, first, x[0])), first=0.0)


@damage("python-differs", Y, "12.0 in Python, and 5.0 through the C API", "behave alike")
def reads_the_original_of_its_asset(folder):
    """A server points only the init op at the copy in the assets folder."""
    path = write_vocabulary(folder.parent / "vocabulary")

    def build(session):
        x, asset = v1.placeholder(tf.float32, [None]), tf.constant(path)
        v1.add_to_collection(v1.GraphKeys.ASSET_FILEPATHS, asset)
        return {"x": x}, {"y": x * 0 + tf.cast(tf.strings.length(tf.io.read_file(asset)), tf.float32)}

    save_graph(folder, build)
    (folder.parent / "vocabulary" / "regions.txt").write_text("east\n")
    return {"allow_ops": ["ReadFile"]}


@damage("recording-differs", SCORE, "recorded row 5", "left out")
def differs_from_its_source(folder):
    tf2_scorer(folder.parent / "serving").rename(folder.mkdir() or folder / "Format-Serving")
    scores = expected_scores().astype(np.float32)
    scores[4] += 0.001
    feeds = FEEDS | {"region": np.array([word.encode() for word in FEEDS["region"]], object)}
    write_recording(str(folder), Recording("serving_default", feeds, {"score": scores}))


def _with_another_eval_graph(folder):
    for name, weights in (("Format-Serving", 2.0), ("Format-TFMA", 2.1)):
        module = scorer(folder)
        module.weights.assign([[0.5], [weights]])
        Exporter(module).run(folder.parent / name)
        shutil.copytree(folder.parent / name / name, folder / name)


@damage("eval-graph-differs", 'the eval graph, output "score"', "the table, row 1", "both graphs from one model")
def eval_graph_of_another_model(folder):
    _with_another_eval_graph(folder)
    return {"rows": ROWS}


@damage("eval-graph-differs", 'the eval graph, output "score"', "made-up input", "both graphs from one model")
def eval_graph_of_another_model_and_no_examples(folder):
    _with_another_eval_graph(folder)


@damage("artifact-altered", "artifact.json", "regions.txt", "change nothing")
def artifact_edited(folder):
    Exporter(scorer(folder)).run(folder)
    for vocabulary in folder.glob("*/assets/regions.txt"):
        vocabulary.write_text("south\nnorth\n")


@damage("warmup-failed", "assets.extra/tf_serving_warmup_requests", "float64", "would not start")
def warmup_of_another_type(folder):
    (of_x(folder, tf.abs) / "assets.extra").mkdir()
    log = WarmupLog(predict_log={"request": {"inputs": encode_arrays({"x": np.ones(2)})}})
    with tf.io.TFRecordWriter(str(folder / "assets.extra" / "tf_serving_warmup_requests")) as writer:
        writer.write(log.SerializeToString())


@damage("breaks-clients", SCORE, "it is gone", "Keep the old signature")
def output_renamed(folder):
    with editing(shutil.copytree(tf1_scorer(folder.parent / "baseline"), folder)) as meta_graph:
        outputs = meta_graph.signature_def["serving_default"].outputs
        outputs["probability"].CopyFrom(outputs["score"])
        del outputs["score"]
    return {"baseline": folder.parent / "baseline"}
