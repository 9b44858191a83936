import collections
import pickle
from typing import NamedTuple

import numpy as np
import pytest
import tensorflow as tf

from graphgate.core.errors import InputError
from graphgate.core.graph import Computation, serialize_computation
from graphgate.core.graph.functions import all_nodes

INT = tf.TensorSpec([], tf.int32)
WORDS = tf.TensorSpec([None], tf.string)
NUMBERS = tf.data.DatasetSpec(tf.TensorSpec([], tf.int64))


class Given(NamedTuple):
    x: object
    y: object


class Returned(NamedTuple):
    A: object
    B: object


def travelled(computation):
    return Computation.from_bytes(computation.to_bytes())


def run_bare(computation, make_argument=None):
    """Runs a computation of one tensor or dataset with nothing but its proto and a session."""
    proto = computation.proto
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        name = proto.parameter.tensor.tensor_name or proto.parameter.sequence.variant_tensor_name
        graph_def = tf.compat.v1.GraphDef.FromString(proto.graph_def)
        tf.import_graph_def(graph_def, {name: make_argument()} if name else {}, name="")
        if proto.initialize_op:
            session.run(proto.initialize_op)
        return session.run(proto.result.tensor.tensor_name)


def table_of(words):
    return tf.lookup.StaticHashTable(
        tf.lookup.KeyValueTensorInitializer(words, tf.range(len(words), dtype="int64")), -1
    )


def test_no_parameter():
    constant = serialize_computation(lambda: 99, None)
    assert str(constant.type) == "( -> int32)"
    assert constant.parameter_specs is None
    assert travelled(constant)() == run_bare(constant) == 99


def test_add_three():
    add = serialize_computation(lambda x: x + 3, INT)
    assert str(add.type) == "(int32 -> int32)"
    assert add.proto.initialize_op == ""
    assert travelled(add)(1000) == run_bare(add, lambda: tf.constant(1000)) == 1003
    assert pickle.loads(pickle.dumps(add))(1) == 4


def test_named_tuples_are_kept():
    def scale(given):
        assert isinstance(given, Given)
        x = tf.cast(given.x, tf.float32)
        return Returned(x, x * given.y)

    computation = serialize_computation(scale, Given(INT, tf.TensorSpec([2], tf.float32)))
    assert str(computation.type) == "(<x=int32,y=float32[2]> -> <A=float32,B=float32[2]>)"
    assert isinstance(computation(Given(2, [1.0, 3.0])), Returned)
    copy = travelled(computation)
    for result in copy(Given(2, [1.0, 3.0])), copy(2, [1.0, 3.0]), copy(y=[1.0, 3.0], x=2):
        assert (type(result).__name__, result.A.numpy(), result.B.numpy().tolist()) == ("Returned", 2, [2, 6])
    assert copy.parameter_specs == {"x": INT, "y": tf.TensorSpec([2], tf.float32)}


def test_other_containers_are_kept_in_order():
    def shuffle(z, a):
        return {"z": [z, (a,)], "a": collections.OrderedDict(second=a - z, first=z)}

    computation = travelled(serialize_computation(shuffle, {"z": INT, "a": INT}))
    assert str(computation.type) == "(<z=int32,a=int32> -> <z=<int32,<int32>>,a=<second=int32,first=int32>>)"
    result = computation({"a": 5, "z": 1})
    assert result == {"z": [1, (5,)], "a": {"second": 4, "first": 1}}
    assert isinstance(result["a"], collections.OrderedDict)


@pytest.mark.parametrize("made", ["inside", "outside", "inside a tf.function", "outside, used in a branch"])
def test_vocabulary_table(made):
    outside = table_of(["a", "b", "c"])

    def inside(words):
        return table_of(["a", "b", "c"]).lookup(words)

    def in_branch(words):
        return tf.cond(tf.size(words) > 0, lambda: outside.lookup(words), lambda: tf.zeros_like(words, tf.int64))

    fn = {"inside": inside, "outside": outside.lookup, "inside a tf.function": tf.function(inside)}.get(made, in_branch)
    lookup = serialize_computation(fn, WORDS)
    assert str(lookup.type) == "(string[?] -> int64[?])"
    assert lookup.proto.initialize_op
    assert travelled(lookup)(["b", "c", "a", "?"]).numpy().tolist() == [1, 2, 0, -1]
    assert run_bare(lookup, lambda: tf.constant(["b", "c", "a"])).tolist() == [1, 2, 0]


def test_a_vocabulary_file_is_stored_by_value(tmp_path):
    vocabulary = tmp_path / "words.txt"
    vocabulary.write_text("a\nb\nc\n")

    def lookup(words):
        lines = tf.lookup.TextFileInitializer(str(vocabulary), tf.string, -2, tf.int64, -1)
        return tf.lookup.StaticVocabularyTable(lines, num_oov_buckets=1).lookup(words)

    computation = serialize_computation(lookup, WORDS)
    vocabulary.unlink()
    assert str(tmp_path).encode() not in computation.to_bytes()
    assert run_bare(computation, lambda: tf.constant(["b", "c", "a", "?"])).tolist() == [1, 2, 0, 3]


def test_two_computations_keep_their_tables_apart():
    first, second = (serialize_computation(table_of(words).lookup, WORDS) for words in (["a", "b"], ["b", "a"]))
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        results = [first(["a"]), second(["a"]), first(["b"])]
        session.run(tf.compat.v1.tables_initializer())
        assert np.ravel(session.run(results)).tolist() == [0, 1, 1]


def total(numbers):
    return numbers.reduce(np.int64(0), lambda so_far, number: so_far + number)


def total_by_loop(numbers):
    so_far = tf.constant(0, tf.int64)
    for number in numbers.map(lambda number: number):
        so_far += number
    return so_far


@pytest.mark.parametrize("fn", [total, tf.function(total), lambda numbers: tf.function(total)(numbers), total_by_loop])
def test_sum_of_a_dataset(fn):
    computation = serialize_computation(fn, NUMBERS)
    assert str(computation.type) == "(int64* -> int64)"
    assert not {node.op for node in all_nodes(computation.graph_def)} & {
        "OptimizeDataset",
        "OptimizeDatasetV2",
        "ModelDataset",
    }
    copy = travelled(computation)
    assert copy(tf.data.Dataset.range(5)) == 10
    assert copy(tf.data.experimental.to_variant(tf.data.Dataset.range(5))) == 10
    assert tf.function(lambda: copy(tf.data.Dataset.range(5)))() == 10
    assert run_bare(computation, lambda: tf.data.experimental.to_variant(tf.data.Dataset.range(5))) == 10


def test_a_dataset_as_the_result():
    count = travelled(serialize_computation(tf.data.Dataset.range, tf.int64))
    assert str(count.type) == "(int64 -> int64*)"
    assert list(count(3).as_numpy_iterator()) == [0, 1, 2]


def test_variables_are_stored_by_value_and_copies_share_none():
    scale = tf.Variable(10)

    def count(x):
        so_far = tf.Variable(tf.zeros([], tf.int32) + 1)
        so_far.assign_add(x)
        return so_far * scale

    computation = serialize_computation(count, INT)
    scale.assign(0)
    first, second = travelled(computation), travelled(computation)
    assert [first(1), first(1), second(1), first(1)] == [20, 30, 20, 40]
    assert run_bare(computation, lambda: tf.constant(4)) == 50


def test_sparse_and_ragged_values():
    split = travelled(serialize_computation(lambda lines: tf.strings.split(lines), WORDS))
    assert str(split.type) == "(string[?] -> ragged(string[?,?]))"
    spec = tf.RaggedTensorSpec([None, None], tf.string)
    to_sparse = travelled(serialize_computation(lambda words: words.to_sparse(), spec))
    size = travelled(serialize_computation(lambda words: tf.size(words.values), to_sparse.result_specs))
    assert size(to_sparse(split(["a b", "c"]))) == 3


def test_it_is_saved_with_a_module(tmp_path):
    module = tf.Module()
    table = table_of(["a", "b"])
    module.computation = serialize_computation(lambda words: tf.map_fn(table.lookup, words, tf.int64), WORDS)
    module.serve = tf.function(lambda words: module.computation(words), [WORDS])
    tf.saved_model.save(module, str(tmp_path), module.serve)
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:  # a session shares no table with this process
        signature = tf.compat.v1.saved_model.load(session, ["serve"], str(tmp_path)).signature_def["serving_default"]
        assert session.run(signature.outputs["output_0"].name, {signature.inputs["words"].name: ["b"]}) == [1]


@pytest.mark.parametrize(
    ("parameter_type", "named"),
    [("int32", "str"), ({"x": 3.5}, "float"), (tf.OptionalSpec(INT), "OptionalSpec"), ({1: INT}, "unlike 1")],
)
def test_an_unsupported_parameter_type_is_named(parameter_type, named):
    with pytest.raises(TypeError, match=named):
        serialize_computation(lambda x: x, parameter_type)


def test_what_cannot_travel_is_refused():
    with pytest.raises(ValueError, match="calls back into Python"):
        serialize_computation(lambda x: tf.numpy_function(abs, [x], tf.int32), INT)
    with pytest.raises(ValueError, match="from the parameter"):
        serialize_computation(lambda x: tf.Variable(x) + 1, INT)
    with pytest.raises(TypeError, match="cannot return NoneType"):
        serialize_computation(lambda x: None, INT)
    numbers = tf.data.Dataset.range(3)
    with pytest.raises(TypeError, match="captures a variant"):
        serialize_computation(lambda: total(numbers), None)


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ({"x": 1}, 'lacks "y"'),
        ({"x": 1, "y": [1, 2], "xx": 1}, 'no part "xx"'),
        ({"x": 1.5, "y": [1, 2]}, r"\['x'\] must be int32"),
        ({"x": 1, "y": [1]}, r"must be int32\[2\], not int32\[1\]"),
    ],
)
def test_a_wrong_argument_is_named(argument, message):
    computation = serialize_computation(lambda x, y: x + y, {"x": INT, "y": tf.TensorSpec([2], tf.int32)})
    with pytest.raises(TypeError, match=message):
        computation(argument)


def test_damaged_bytes_are_refused(tmp_path):
    whole = serialize_computation(table_of(["a"]).lookup, WORDS).to_bytes()
    for size in range(len(whole)):
        with pytest.raises(InputError, match="not a whole serialized computation"):
            Computation.from_bytes(whole[:size])
    (tmp_path / "notes.txt").write_text("some text")
    with pytest.raises(InputError, match=r"notes\.txt"):
        Computation.load(tmp_path / "notes.txt")
