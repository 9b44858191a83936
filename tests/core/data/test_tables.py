import datetime
import decimal
import gzip
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tensorflow as tf
from dataset_reading import read_batches, read_columns, read_with_faults, rows_of
from example_files import serialize_examples, write_examples

from graphgate.core.data.dataset import ReadRequest, open_dataset
from graphgate.core.errors import InputError

EXPECTED = {
    "label": [1, 0, 1],
    "score": [0.75, 0.5, 1.0],
    "gappy": [7, None, 9],
    "region": [b"north", None, b"south"],
    "zip": [b"02134", b"10001", b"10001"],
    "day": [b"2024-03-01", b"2024-03-02", None],
    "time": [b"2024-03-01 12:30:00", b"2024-03-01 13:00:10", None],
    "vector": [[0.25, 0.75], [0.5, 0.5], [1.0, 0.0]],
}
FORMATS = ["frame", "arrow", "parquet", "parquet.gz", "csv", "csv.gz", "tsv", "jsonl", "jsonl.bz2", "tfrecord"]


def saved(folder, form):
    frame = pd.DataFrame(
        {
            "label": [True, False, True],
            "score": np.float32(EXPECTED["score"]),
            "gappy": [7, np.nan, 9],
            "region": pd.Categorical(["north", None, "south"], ["west", "south", "north"]),
            "zip": ["02134", "10001", "10001"],
            "day": pd.to_datetime(["2024-03-01", "2024-03-02", None]),
            "time": pd.to_datetime(["2024-03-01 12:30:00", "2024-03-01 13:00:10", None]),
            "vector": list(np.array(EXPECTED["vector"])),
        }
    )
    path = folder / f"a.{form}"
    match form.partition(".")[0]:
        case "frame":
            return frame
        case "arrow":
            return pa.Table.from_pandas(frame)
        case "parquet":
            path.write_bytes((gzip.compress if form.endswith("gz") else bytes)(frame.to_parquet()))
        case "csv" | "tsv":
            frame.to_csv(path, sep="\t" if form == "tsv" else ",")
        case "jsonl":
            frame.assign(day=frame.day.dt.strftime("%F"), time=frame.time.dt.strftime("%F %T")).to_json(
                path, orient="records", lines=True
            )
        case _:
            write_examples(path, EXPECTED)
    return str(path)


@pytest.mark.parametrize("form", FORMATS)
def test_the_same_rows_in_every_format(tmp_path, form):
    assert repr(read_columns(saved(tmp_path, form), EXPECTED)) == repr(EXPECTED)


@pytest.mark.parametrize("form", FORMATS)
def test_the_same_records_from_every_format(tmp_path, form):
    pytest.importorskip("tfx_bsl")
    [batch] = read_batches(saved(tmp_path, form), [], records=True)
    assert repr(read_columns(batch.records.numpy().tolist(), EXPECTED)) == repr(EXPECTED)


def test_tables_import_no_tensorflow(tmp_path):
    script = """if True:
        import sys
        from dataset_reading import read_columns
        for path in sys.argv[1:]:
            print(read_columns(path, ["label", "region"], settle=["gappy"])["label"])
        print({"tensorflow", "apache_beam"} & set(sys.modules))
    """
    paths = [saved(tmp_path, form) for form in ("parquet", "csv.gz", "jsonl")]
    support = Path(__file__).parents[2] / "support"
    output = subprocess.check_output([sys.executable, "-c", script, *paths], cwd=support, text=True)
    assert output.splitlines() == ["[1, 0, 1]"] * 3 + ["set()"]


def test_records_take_the_kinds_that_the_model_parses(tmp_path):
    pytest.importorskip("tfx_bsl")
    (tmp_path / "a.csv").write_text("Fare,month,zip,label,unused\n5,01,10001,yes,x\n6,2.5,10001,no,x\n")
    kinds = {"fare": "float", "month": "int", "zip": "bytes", "label": "bytes", "absent": "int"}
    [batch] = read_batches(tmp_path, ["zip"], records=True, record_kinds=kinds)
    [expected] = serialize_examples({"fare": [5.0], "month": [1], "zip": ["10001"], "label": ["yes"]})
    assert [tf.train.Example.FromString(r) for r in batch.records.numpy()] == [tf.train.Example.FromString(expected)]
    assert rows_of(batch.columns["zip"]) == [10001]
    assert '"month" holds 2.5 where integers' in batch.bad_rows[0].problem


def test_records_from_a_table_say_what_is_missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "tfx_bsl.coders.example_coder", None)
    with pytest.raises(InputError, match=r"needs tfx-bsl.*give the data as TFRecord"):
        read_batches(pa.table({"x": [1]}), [], records=True)


@pytest.mark.parametrize(("name", "options"), [("__raw_record__", {}), ("bytes", {"record_column": "bytes"})])
def test_a_column_of_records_goes_to_the_model_as_it_is(name, options):
    [batch] = read_batches(pa.table({name: [[b"a"], None, [b"b"]]}), [], records=True, options=options)
    assert batch.records.numpy().tolist() == [b"a", b"b"]
    assert batch.bad_rows[0].place == "the table, row 2"


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (pa.array([1, None], pa.uint8()), [1, None]),
        (pa.array([2**63, 1], pa.uint64()), [b"9223372036854775808", b"1"]),
        (pa.array([2**62 + 1, None]), [2**62 + 1, None]),
        (pa.array([1e8 + 0.25, 1.0]), [1e8 + 0.25, 1.0]),
        (pa.array(np.float16([0.5, 1])), [0.5, 1.0]),
        (pa.array([0.5, float("nan"), None]), [0.5, float("nan"), None]),
        (pa.array([decimal.Decimal("0.30"), None]), [0.3, None]),
        (pa.array([datetime.date(2024, 3, 1)]), [b"2024-03-01"]),
        (pa.array(["a", "", None], pa.string_view()), [b"a", b"", None]),
        (pa.array([5, 5, None]).dictionary_encode(), [5, 5, None]),
        (pa.DictionaryArray.from_arrays([0, 1, 0], ["a", None]), [b"a", None, b"a"]),
        (pa.array([[[1, 2], [3]], None, [[], [4]]]), [[1, 2, 3], None, 4]),
        (pa.array([[0, 0], [1, 2], None], pa.list_(pa.int32(), 2))[1:], [[1, 2], None]),
        (pa.array([["a", "b"], []], pa.large_list(pa.string())), [[b"a", b"b"], None]),
        (pa.array([[0.5, None]]), [[0.5, float("nan")]]),
        (pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(4).reshape(1, 2, 2)), [[0, 1, 2, 3]]),
        (pa.nulls(2), [None, None]),
    ],
)
def test_arrow_types(array, expected):
    assert repr(read_columns(pa.table({"x": array}), "x")["x"]) == repr(expected)


def test_pandas_types():
    frame = pd.DataFrame(
        {
            "band": pd.cut([1, 50], [0, 10]),
            "month": pd.period_range("2024-03", periods=2, freq="M"),
            "count": pd.array([1, None], "Int64"),
            "matrix": list(np.arange(8).reshape(2, 2, 2)),
            "junk": [object(), 1],
            3: [0.5, None],
        },
        index=pd.Index(["a", "b"], name="id"),
    )
    expected = {
        "id": [b"a", b"b"],
        "band": [b"(0, 10]", None],
        "month": [b"2024-03", b"2024-04"],
        "count": [1, None],
        "matrix": [[0, 1, 2, 3], [4, 5, 6, 7]],
        "3": [0.5, None],
    }
    assert read_columns(frame, expected) == expected


@pytest.mark.parametrize("before", [0, 30_000])
def test_a_stray_value_in_a_frame_is_named(before):
    frame = pd.DataFrame({"x": [1] * before + ["oops", 2, None, 3]})
    rows, [fault] = read_with_faults(frame, "x", workers=2)
    assert rows == {"x": [1] * before + [2, None, 3]}
    assert fault.startswith(f'the DataFrame, row {before + 1}: "x" holds text')


@pytest.mark.parametrize("array", [pa.array([datetime.timedelta(1)]), pa.array([[1, None]])])
def test_values_that_fit_no_kind_are_faults(array):
    [fault] = read_with_faults(pa.table({"x": array}), "x")[1]
    assert "row 1: " in fault
    assert '"x"' in fault


def test_struct_fields_are_columns(tmp_path):
    pq.write_table(pa.table({"user": [{"age": 3, "home": {"city": "a"}}, None], "a.b": [1, 2]}), tmp_path / "a.parquet")
    expected = {"user.home.city": [b"a", None], "a.b": [1, 2]}
    assert read_columns(tmp_path, expected) == expected


@pytest.mark.parametrize(
    ("early", "late", "expected"),
    [(None, "a", [None, b"a"]), (float("nan"), "a", [None, b"a"]), (7, 2.5, [7.0, 2.5]), (7, None, [7, None])],
)
def test_a_type_that_shows_in_a_later_parquet_shard(tmp_path, early, late, expected):
    pq.write_table(pa.table({"x": [early] * 2000}), tmp_path / "a.parquet")
    pq.write_table(pa.table({"x": [late]}), tmp_path / "b.parquet")
    assert repr(read_columns(tmp_path, "x", settle="x")["x"][-2:]) == repr(expected)


@pytest.mark.parametrize(("early", "late"), [(7, "7"), ("02134", 2134)])
def test_a_parquet_shard_of_another_type_is_named(tmp_path, early, late):
    pq.write_table(pa.table({"x": [early] * 2000}), tmp_path / "a.parquet")
    pq.write_table(pa.table({"x": [late]}), tmp_path / "b.parquet")
    [fault] = read_with_faults(tmp_path, "x", settle="x")[1]
    assert 'b.parquet, row 1: "x" holds' in fault


def test_partition_folders_are_columns(tmp_path):
    pq.write_to_dataset(pa.table({"x": [1, 2, 3], "city": ["a b", "c", None], "n": [5, 5, 5]}), tmp_path, ["n", "city"])
    rows = read_columns(tmp_path, ["x", "city", "n"])
    assert sorted(zip(*rows.values(), strict=True)) == [(1, b"a b", 5), (2, b"c", 5), (3, None, 5)]
    assert read_columns(tmp_path, ["n"]) == {"n": [5, 5, 5]}


def test_a_parquet_file_cut_or_corrupted_is_named(tmp_path):
    pq.write_table(pa.table({"x": range(100)}), tmp_path / "a.parquet", write_page_checksum=True)
    whole = (tmp_path / "a.parquet").read_bytes()
    for damaged in [*(whole[:size] for size in range(0, len(whole), 37)), whole[:90] + b"\xff" + whole[91:]]:
        (tmp_path / "a.parquet").write_bytes(damaged)
        with pytest.raises(InputError, match=r"a\.parquet is cut short, damaged"):
            read_batches(tmp_path, "x")


@pytest.mark.parametrize("in_file", [False, True])
def test_wide_rows_make_short_batches(tmp_path, in_file):
    table = pa.table({"x": pa.FixedSizeListArray.from_arrays(np.zeros(200_000), 1000)})
    pq.write_table(table, tmp_path / "a.parquet")
    batches = read_batches(tmp_path if in_file else table, "x", batch_bytes=100_000)
    assert sum(map(len, batches)) == 200
    assert max(batch.nbytes for batch in batches) <= 100_000


def test_a_split_of_a_table_holds_only_its_rows():
    table = pa.table({"x": np.arange(100_000)})
    assert all(len(pickle.dumps(split)) < table.nbytes / 3 for split in open_dataset(table).splits(4))


def test_a_record_batch_as_tfxio_gives_it():
    steps = pa.array([{"clicks": [[1], [2, 3]]}, {"clicks": None}])
    rows = pa.record_batch({"x": [[1.5], None], "##SEQUENCE##": steps})
    batch = open_dataset(rows).decoder(ReadRequest(("x", "clicks")))(rows)
    assert {name: rows_of(column) for name, column in batch.columns.items()} == {
        "x": [1.5, None],
        "clicks": [[1, 2, 3], None],
    }


def test_a_decoder_reads_categories():
    table = pa.table({"x": pa.array(["a", "b"]).dictionary_encode()})
    assert rows_of(open_dataset(table).decoder(ReadRequest(("x",)))(table[1:]).columns["x"]) == [b"b"]
