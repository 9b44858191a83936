import numpy as np
import pytest
import tensorflow as tf
from example_files import serialize_examples
from serving_models import batch_of, doubler, opened, predict, save_function, save_graph, v1

from graphgate.core.errors import BadRowsError, InputError, ModelError

RECORDS = tf.TensorSpec([None], tf.string)


def save_unary(path, function, dtype, shape):
    def build():
        x = v1.placeholder(dtype, shape)
        return {"x": x}, {"y": function(x)}

    return save_graph(path, build)


def batch_size(x):
    return tf.fill([tf.shape(x)[0]], tf.shape(x)[0])


def test_flat_features_take_the_shape_and_type_of_the_input(tmp_path):
    images = np.arange(24).reshape(2, 2, 3, 2)
    model = save_unary(tmp_path, lambda x: x[:, 1, 2], tf.uint8, [None, 2, 3, 2])
    assert predict(model, {"x": images.reshape(2, -1).astype(float)})["y"].tolist() == images[:, 1, 2].tolist()


@pytest.mark.parametrize(
    ("value", "problem"),
    [
        ([1, 256], 'feature "x" is 256, which the model\'s input "x" cannot hold in its type, uint8'),
        ([1, 0.5], "is 0.5, which"),
        ([1, np.nan], "is nan, which"),
        ([1, 2, 3], "has 3 values, .* takes 2"),
        (None, 'feature "x" is missing'),
    ],
)
def test_a_row_that_does_not_fit_is_a_bad_row(tmp_path, value, problem):
    with pytest.raises(BadRowsError, match=problem) as raised:
        predict(save_unary(tmp_path, tf.identity, tf.uint8, [None, 2]), {"x": [[1, 2], value, [3, 4]]})
    assert raised.value.rows.tolist() == [1]


def test_rows_of_unequal_length_are_not_padded(tmp_path):
    model = save_unary(tmp_path, lambda x: tf.reduce_mean(x, axis=1), tf.float32, [None, None])
    assert predict(model, {"x": [[1, 3], [8], [2, 4], [1, 2, 9]]})["y"].tolist() == [2, 8, 3, 4]


def test_sparse_and_ragged_inputs_take_any_number_of_values(tmp_path):
    def function(words, prices):
        return {"text": tf.strings.reduce_join(words, axis=1), "total": tf.sparse.reduce_sum(prices, axis=1)}

    specs = {"words": tf.RaggedTensorSpec([None] * 2, tf.string), "prices": tf.SparseTensorSpec([None] * 2, tf.float32)}
    columns = {"words": [["a", "b"], None, "c"], "prices": [None, [1, 2], 4]}
    outputs = predict(save_function(tmp_path, function, **specs), columns)
    assert (outputs["text"].tolist(), outputs["total"].tolist()) == ([b"ab", b"", b"c"], [0, 3, 4])


@pytest.mark.parametrize("shape", [[], [1], [3], [3, 1], None])
def test_a_fixed_number_of_rows_is_honoured(tmp_path, shape):
    outputs = predict(save_unary(tmp_path, tf.negative, tf.float32, shape), {"x": range(7)})
    assert outputs["y"].ravel().tolist() == [0, -1, -2, -3, -4, -5, -6]


@pytest.mark.parametrize("shape", [[], [2], [None, 1]])
def test_records_take_the_shape_of_the_input(tmp_path, shape):
    def parse(x):
        parsed = tf.io.parse_example(tf.reshape(x, [-1]), {"p": tf.io.FixedLenFeature([], tf.int64)})["p"]
        return parsed if shape else parsed[0]

    assert predict(save_unary(tmp_path, parse, tf.string, shape), {"p": [4, 5, 6]})["y"].tolist() == [4, 5, 6]


def test_inference_batch_size_is_honoured(tmp_path):
    model = save_unary(tmp_path, batch_size, tf.float32, [None])
    assert predict(model, {"x": range(5)})["y"].tolist() == [5] * 5
    assert predict(model, {"x": range(5)}, inference_batch_size=2)["y"].tolist() == [2, 2, 2, 2, 1]


def test_a_call_is_bounded_by_the_bytes_of_its_input(tmp_path):
    model = opened(save_unary(tmp_path, batch_size, tf.string, [None]), ["x"])
    assert model.run(batch_of({"x": [b"a" * (3 << 20)] * 3}, [b""] * 3)).outputs["y"].tolist() == [2, 2, 1]


def test_a_call_is_bounded_by_the_largest_tensor_inside(tmp_path):
    def function(examples):
        ids = tf.io.parse_example(examples, {"id": tf.io.FixedLenFeature([], tf.int64)})["id"]
        return {"y": batch_size(tf.one_hot(ids, 5_000_000, dtype=tf.uint8))}

    assert predict(save_function(tmp_path, function, examples=RECORDS), {"id": range(4)})["y"].tolist() == [3, 3, 3, 1]


def test_rows_on_which_the_model_fails_are_found(tmp_path):
    model = save_unary(tmp_path, lambda x: tf.gather([5, 6], x), tf.int64, [None])
    with pytest.raises(ModelError, match=r"fails on every row: .*is not in \[0, 2\)"):
        predict(model, {"x": [9] * 100})
    with pytest.raises(BadRowsError, match="fails on this row, and not on others") as raised:
        predict(model, {"x": [0, 1, 7, 0, 1, 0, 9]})
    assert raised.value.rows.tolist() == [2, 6]
    assert predict(model, {"x": [0, 1]})["y"].tolist() == [5, 6]


@pytest.mark.parametrize(
    ("record", "problem"),
    [
        (b"\xff\xfe", "cannot parse this row"),
        (b"", 'feature "p" is missing'),
        (serialize_examples({"p": [[1, 2]]})[0], 'feature "p" is not as the model expects'),
    ],
)
def test_a_record_that_does_not_parse_is_a_bad_row(tmp_path, record, problem):
    spec = {"p": tf.io.FixedLenFeature([], tf.int64)}
    model = opened(save_unary(tmp_path, lambda x: tf.io.parse_example(x, spec)["p"], tf.string, [None]))
    with pytest.raises(BadRowsError, match=problem) as raised:
        model.run(batch_of({}, [*serialize_examples({"p": [1]}), record]))
    assert raised.value.rows.tolist() == [1]


def test_an_output_without_rows_cannot_be_chosen(tmp_path):
    model = opened(save_unary(tmp_path, tf.reduce_sum, tf.float32, [None]))
    with pytest.raises(InputError, match='output "y" does not have a value for each row'):
        model.run(batch_of({"x": [1, 2]}), outputs=["y"])


def test_inputs_are_mapped_to_features(tmp_path):
    model = save_graph(tmp_path, doubler)
    assert predict(model, {"x": [1], "fare": [4]}, input_features={"x": "fare"})["y"] == [8]
    assert predict(model, {"fare": [4]}, input_tensors={"fare": "x:0"}, output_tensors={"out": "y"})["out"] == [8]
    with pytest.raises(InputError, match=r'takes the feature "x", which the data does not have.*input_features'):
        predict(model, {"fare": [4]})
    with pytest.raises(BadRowsError, match="holds text"):
        predict(model, {"x": ["four"]})


@pytest.mark.parametrize(
    ("spec", "problem"),
    [
        ({"signature_name": "serving"}, 'no signature "serving"; did you mean "serving_default"'),
        ({"tags": ["train"]}, r"no graph tagged \{train\}"),
        ({"input_features": {"z": "x"}}, 'names "z", which is not an input'),
        ({"input_tensors": {"x": "x:0"}}, "give both"),
        ({"model_type": "tfma_eval"}, "holds no EvalSavedModel"),
        ({"model_type": "tf_lite"}, "TFLite models are not supported"),
        ({"inference_batch_size": -1}, "must be positive"),
        ({"preprocessing_function_names": ["transform"]}, 'no function "transform"'),
        ({"op_modules": ["no_such_ops"]}, 'module "no_such_ops" cannot be imported'),
    ],
)
def test_a_wrong_spec_is_explained(tmp_path, spec, problem):
    with pytest.raises(InputError, match=problem):
        opened(save_graph(tmp_path, doubler), **spec)


def test_a_model_opens_once_until_it_is_replaced(tmp_path):
    first = opened(save_graph(tmp_path / "model", doubler))
    assert opened(tmp_path / "model") is first
    (tmp_path / "model").rename(tmp_path / "old")
    assert predict(save_unary(tmp_path / "model", tf.negative, tf.float32, [None]), {"x": [1]})["y"] == [-1]
