import pickle

import pytest
import tensorflow as tf
from dataset_reading import read_batches, read_columns, read_with_faults, rows_of
from example_files import feature_of, serialize_examples, write_examples, write_records

from graphgate.core.config.input_pb2 import InputOptions
from graphgate.core.data.dataset import ReadRequest, open_dataset
from graphgate.core.errors import InputError

GOOD = serialize_examples({"x": [1]})


def test_values_lists_and_gaps(tmp_path):
    columns = {"n": [1, None, 2**62], "f": [[0.5, 1.5], 2.0, None], "t": [b"\xff", [b"a", b""], b"a\0"]}
    path = write_examples(tmp_path / "a.gz", columns)
    assert read_columns(path, columns) == columns
    types = open_dataset(path).feature_types
    assert {name: (found.kind, found.is_list) for name, found in types.items()} == {
        "n": ("int", False),
        "f": ("float", True),
        "t": ("bytes", True),
    }


def test_text_is_coded_and_records_are_a_tensor_only_if_asked_for(tmp_path):
    path = write_examples(tmp_path / "a", {"t": ["a", "b", "a"]})
    [batch] = read_batches(path, ["t"], records=True)
    assert batch.columns["t"].values.tolist() == [0, 1, 0]
    assert tf.is_tensor(batch.records)
    assert read_batches(path, ["t"])[0].records is None


@pytest.mark.parametrize("value", [7, 0.5, b"late"])
def test_a_feature_that_the_sample_lacks(tmp_path, value):
    path = write_records(tmp_path / "a", GOOD * 9000 + serialize_examples({"rare": [value]}))
    assert open_dataset(path).resolve("rare") is None
    assert read_columns(path, ["rare"]) == {"rare": [None] * 9000 + [value]}


def test_a_rare_feature_cannot_change_type_between_files(tmp_path):
    write_records(tmp_path / "a", GOOD * 2000 + serialize_examples({"rare": [7]}))
    write_examples(tmp_path / "b", {"rare": ["7"]})
    [fault] = read_with_faults(tmp_path, ["rare"], settle=["rare"])[1]
    assert 'b, row 1: "rare" holds text here and integers' in fault


@pytest.mark.parametrize("before", [0, 9000])
@pytest.mark.parametrize(
    ("record", "problem"),
    [
        (serialize_examples({"x": ["1"]})[0], '"x" holds text here and integers'),
        (serialize_examples({"x": [1.0]})[0], '"x" holds floats here and integers'),
        (b"not a record", "not a tf.Example"),
        (GOOD[0][:-1], "not a tf.Example"),
    ],
)
def test_a_faulty_record_is_named_and_left_out(tmp_path, before, record, problem):
    path = write_records(tmp_path / "a", GOOD * before + [record] + GOOD * 5)
    batches = read_batches(path, ["x"], records=True)
    [bad] = [bad for batch in batches for bad in batch.bad_rows]
    assert bad.place == f"{path}, row {before + 1}"
    assert problem in bad.problem
    assert [record for batch in batches for record in batch.records.numpy()] == GOOD * (before + 5)
    assert batches[-1].place(-1) == f"{path}, row {before + 6}"


def test_an_unused_feature_may_change_type(tmp_path):
    assert read_columns(write_examples(tmp_path / "a", {"x": [1, 2], "y": [1, "a"]}), ["x"]) == {"x": [1, 2]}


def test_an_empty_list_of_another_type_is_a_gap():
    empty = tf.train.Example(features={"feature": {"x": {"bytes_list": {}}}}).SerializeToString()
    assert read_columns([*GOOD, empty], ["x"]) == {"x": [1, None]}


def sequence(label, steps):
    lists = {"clicks": {"feature": [feature_of(step) for step in steps]}} if steps else {}
    return tf.train.SequenceExample(
        context={"feature": {"label": feature_of(label)}}, feature_lists={"feature_list": lists}
    ).SerializeToString()


def test_sequence_examples(tmp_path):
    records = [sequence(1, ["a", ["b", "c"]]), sequence(0, []), sequence(1, [5]), sequence(0, ["d"])]
    path = write_records(tmp_path / "a", records)
    assert open_dataset(path).format == "tf_sequence_example"
    rows, [fault] = read_with_faults(path, ["label", "clicks"])
    assert rows == {"label": [1, 0, 0], "clicks": [[b"a", b"b", b"c"], None, b"d"]}
    assert 'row 3: "clicks" holds integers' in fault


def test_raw_records(tmp_path):
    records = [b"3.0,english,1", b"4.0,chinese,0"]
    [batch] = read_batches(write_records(tmp_path / "a", records), ["record"], records=True)
    assert batch.records.numpy().tolist() == rows_of(batch.columns["record"]) == records


def test_a_declared_type_outvotes_the_records():
    rows, faults = read_with_faults(
        GOOD * 2 + serialize_examples({"x": [0.5]}), ["x"], options={"column_types": {"x": "float"}}
    )
    assert (rows, len(faults)) == ({"x": [0.5]}, 2)


def test_a_decoder_keeps_the_types_of_its_sample_and_no_rows():
    decoder = open_dataset(GOOD * 5000).decoder(ReadRequest(("x",)))
    assert len(pickle.dumps(decoder)) < 2000
    batch = pickle.loads(pickle.dumps(decoder))(serialize_examples({"x": ["a", "b", 3]}))
    assert (rows_of(batch.columns["x"]), len(batch.bad_rows)) == ([3], 2)
    assert len(decoder([])) == 0


def test_a_batch_of_records_is_known_by_its_content():
    decode = open_dataset(GOOD).decoder(ReadRequest(("x",)))
    first, again, other = (decode(serialize_examples({"x": values})) for values in ([1, 2], [1, 2], [1, 3]))
    assert first.origin.stream == again.origin.stream != other.origin.stream


def test_records_in_memory_have_limits_and_must_be_bytes():
    with pytest.raises(InputError, match=r"row 1: .* limit of 3 bytes"):
        open_dataset(GOOD, InputOptions(max_record_bytes=3)).sample(ReadRequest(("x",)))
    with pytest.raises(InputError, match="holds a dict"):
        open_dataset([*GOOD, {"x": 1}])
