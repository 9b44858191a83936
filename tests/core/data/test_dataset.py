import gzip
import os
import threading

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from dataset_reading import read_batches, read_columns, rows_of
from example_files import serialize_examples, write_example_shards, write_examples, write_records
from google.protobuf import text_format
from tensorflow_metadata.proto.v0 import schema_pb2

from graphgate.core.config.input_pb2 import InputOptions
from graphgate.core.data.dataset import ReadRequest, open_dataset
from graphgate.core.data.splits import gather_small, read_ahead
from graphgate.core.errors import InputError

X = ReadRequest(("x",))
SCHEMA = 'feature { name: "zip" type: BYTES } feature { name: "x" type: FLOAT } feature { name: "rare" type: INT }'


def test_files_patterns_folders_and_lists(tmp_path):
    folder = write_example_shards(tmp_path / "run [1]", {"x": range(4)}, 6)
    (tmp_path / "run [1]/_SUCCESS").write_text("done")
    (tmp_path / "run [1]/.data.crc").write_text("junk")
    for source in (folder, f"{folder}/*", f"{folder}/data-*.gz", [f"{folder}/*00001-*", folder]):
        assert read_columns(source, "x") == {"x": [0, 1, 2, 3]}


@pytest.mark.parametrize("prefix", ["Split-", ""])
def test_a_tfx_artifact_gives_its_eval_split(tmp_path, prefix):
    write_examples(tmp_path / f"{prefix}train/data.gz", {"x": [1]})
    write_examples(tmp_path / f"{prefix}eval/data.gz", {"x": [2]})
    assert read_columns(tmp_path, "x") == {"x": [2]}
    assert read_columns(tmp_path, "x", options={"split": "train"}) == {"x": [1]}
    with pytest.raises(InputError, match='no split "evl"; did you mean "eval"'):
        open_dataset(tmp_path, InputOptions(split="evl"))


@pytest.mark.parametrize(
    ("files", "problem"),
    [
        ({}, "no data file matches"),
        ({"a.tfrecord": b"", "b.gz": gzip.compress(b"")}, "has no rows"),
        ({"a.csv": b"x,y\n"}, "has no rows"),
        ({"a.csv": b"\n\n"}, "has no rows"),
        ({"a.jsonl": b"\n"}, "has no rows"),
        ({"a.parquet": pd.DataFrame({"x": []}).to_parquet()}, "has no rows"),
        ({"a.csv": b"x\n1\n", "b.jsonl": b"{}"}, "different formats"),
        ({"a.csv": b"x\n1\n", "README.md": b"Notes\n"}, r"README\.md"),
        ({"train/a.csv": b"x\n1\n", "test/a.csv": b"x\n1\n"}, "has subfolders"),
        ({"a.dat": b"x,y\n1,2\n"}, r"set input\.format"),
        ({"a.xlsx": b"PK\x03\x04" + bytes(20)}, "save it as CSV"),
    ],
)
def test_a_folder_that_cannot_be_read(tmp_path, files, problem):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=problem):
        open_dataset(tmp_path)


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("absent/*.gz", "no data file matches absent"),
        ([], "no examples"),
        (pd.DataFrame({"x": []}), "no rows"),
        (3, "int"),
    ],
)
def test_a_source_that_cannot_be_read(source, problem):
    with pytest.raises(InputError, match=problem):
        open_dataset(source)


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"format": "parket"}, 'did you mean "parquet"'),
        ({"column_types": {"x": "txt"}}, 'did you mean "text"'),
        ({"delimiter": ";"}, "input.delimiter means nothing"),
        ({"delimiter": ";;"}, "one ASCII character"),
        ({"encoding": "klingon"}, "unknown encoding"),
        ({"split": "eval"}, "not a TFX Examples artifact"),
        ({"schema": "absent.pbtxt"}, "does not exist"),
        ({"max_record_bytes": -1}, "must be between"),
    ],
)
def test_options_that_are_wrong_or_would_be_ignored(tmp_path, options, problem):
    with pytest.raises(InputError, match=problem):
        open_dataset(write_examples(tmp_path / "a", {"x": [1]}), InputOptions(**options))


def test_a_misspelt_column_type_is_not_ignored(tmp_path):
    (tmp_path / "a.csv").write_text("zip,x\n10001,1\n")
    with pytest.raises(InputError, match=r'did you mean "zip"\? \(input.column_types\)'):
        open_dataset(tmp_path, InputOptions(column_types={"zipp": "text"}))


@pytest.mark.parametrize("form", ["tfrecord", "gz", "csv", "jsonl", "parquet", "row groups", "frame"])
def test_one_big_file_uses_all_workers_and_rows_keep_their_positions(tmp_path, form):
    values = np.random.default_rng(0).integers(2**60, size=12_000)
    frame, path = pd.DataFrame({"x": values, "y": values}), tmp_path / f"a.{form}"
    if form in ("tfrecord", "gz"):
        write_examples(path, {"x": values})
    elif form == "csv":
        frame.to_csv(path)
    elif form == "jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        frame.to_parquet(path, row_group_size=2000 if form == "row groups" else None)
    dataset = open_dataset(frame if form == "frame" else path)
    shares = [list(split.read(ReadRequest(("x",), batch_rows=1000))) for split in dataset.splits(3)]
    assert [sum(map(len, share)) for share in shares] == [4000] * 3
    batches = [batch for share in shares for batch in share]
    positions = np.concatenate([batch.positions for batch in batches])
    assert sorted(positions) == list(range(12_000))
    assert (np.concatenate([batch.columns["x"].values for batch in batches]) == values[positions]).all()
    assert {batch.origin.stream for batch in batches} == {0}
    [whole] = dataset.splits(1)
    assert sum(batch.bytes_read for batch in whole.read(X)) == whole.size_bytes == dataset.size_bytes


def test_a_sample_spans_small_files_and_keeps_each_row_s_place(tmp_path):
    folder = write_example_shards(tmp_path, {"x": range(9)}, 3)
    sample = open_dataset(folder).sample(ReadRequest(("x",), records=True), rows=5)
    assert rows_of(sample.columns["x"]) == [0, 1, 2, 3, 4]
    assert sample.records.numpy().tolist() == serialize_examples({"x": range(5)})
    assert sample.place(4) == f"{folder}/data-00001-of-00003.gz, row 2"


def test_a_reader_that_is_dropped_leaves_no_thread(tmp_path):
    [split] = open_dataset(write_examples(tmp_path / "a", {"x": range(9)})).splits(1)
    batches = split.read(ReadRequest(("x",), batch_rows=1))
    next(batches)
    assert any(thread.name.startswith("graphgate-read") for thread in threading.enumerate())
    batches.close()
    assert not any(thread.name.startswith("graphgate-read") for thread in threading.enumerate())


def test_a_split_reads_from_another_working_folder(tmp_path, monkeypatch):
    write_examples(tmp_path / "a", {"x": [1]})
    monkeypatch.chdir(tmp_path)
    [split] = open_dataset("a").splits(1)
    monkeypatch.chdir(tmp_path.parent)
    assert [batch.place(0) for batch in split.read(X)] == ["a, row 1"]


def test_fingerprints_follow_the_data(tmp_path):
    path = write_examples(tmp_path / "a", {"x": [1]})
    before = open_dataset(path).fingerprint()
    assert open_dataset(path).fingerprint() == before
    os.utime(path, (0, 0))
    assert open_dataset(path).fingerprint() != before
    a, again, b = (open_dataset(pd.DataFrame({"x": pd.Categorical([word])})).fingerprint() for word in "aab")
    assert a == again != b


def test_text_lines_are_records(tmp_path):
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(b'\xef\xbb\xbf3.0,"english \r\n\r\n007'))
    [batch] = read_batches(tmp_path, ["record"], records=True)
    assert batch.records.numpy().tolist() == rows_of(batch.columns["record"]) == [b'3.0,"english ', b"007"]


def test_a_schema_decides_types(tmp_path):
    (tmp_path / "schema.pbtxt").write_text(SCHEMA)
    table = pa.table({"ZIP": [10001], "x": [1]})
    found = read_columns(table, ["zip", "x", "rare"], options={"schema": str(tmp_path)})
    assert repr(found) == repr({"zip": [b"10001"], "x": [1.0], "rare": [None]})
    assert open_dataset(table, InputOptions(schema=str(tmp_path))).feature_types["rare"].kind == "int"


def test_tfxio(tmp_path):
    tfxio = pytest.importorskip("tfx_bsl.public.tfxio")
    from tfx_bsl.tfxio import parquet_tfxio, raw_tf_record

    schema, telemetry = text_format.Parse(SCHEMA, schema_pb2.Schema()), {"telemetry_descriptors": ["test"]}
    examples = write_examples(tmp_path / "a.gz", {"zip": ["7"], "x": [1.0]})
    (tmp_path / "a.csv").write_text("7,1,\n")
    (tmp_path / "b.csv").write_text("A,B,C\n7,1,\n")
    pd.DataFrame({"zip": ["7"], "x": [1.0]}).to_parquet(tmp_path / "a.parquet")
    names = ["zip", "x", "rare"]
    for source in (
        tfxio.TFExampleRecord(examples, schema=schema, **telemetry),
        tfxio.TFExampleRecord(examples, schema=schema, **telemetry).Project(["x"]),
        tfxio.CsvTFXIO(str(tmp_path / "a.csv"), names, schema=schema, **telemetry),
        tfxio.CsvTFXIO(str(tmp_path / "b.csv"), names, schema=schema, skip_header_lines=1, **telemetry),
        parquet_tfxio.ParquetTFXIO(str(tmp_path / "a.parquet"), column_names=["zip", "x"], **telemetry),
    ):
        assert repr(read_columns(source, ["zip", "x"])) == repr({"zip": [b"7"], "x": [1.0]})
    raw = raw_tf_record.RawTfRecordTFXIO(write_records(tmp_path / "raw", [b"a"]), "raw", **telemetry)
    assert read_columns(raw, ["record"]) == {"record": [b"a"]}
    with pytest.raises(InputError, match=r"BeamSource\(\)"):
        open_dataset(tfxio.TFExampleBeamRecord("inmem", **telemetry))


def test_small_files_are_read_in_groups_that_keep_their_order(tmp_path):
    splits = open_dataset(write_example_shards(tmp_path, {"x": range(120)}, 40)).splits(2)
    groups = gather_small(splits, 2)
    assert 16 <= len(groups) < len(splits)
    batches = [batch for group in groups for batch in read_ahead(group, X)]
    expected = [batch for split in splits for batch in split.read(X)]
    assert [batch.columns["x"].values.tolist() for batch in batches] == [
        batch.columns["x"].values.tolist() for batch in expected
    ]
    assert sum(map(len, batches)) == 120
    assert gather_small(splits[:3], 2) == [[split] for split in splits[:3]]
    large = open_dataset(write_examples(tmp_path / "large", {"x": range(20_000)})).splits(1)
    assert max(map(len, gather_small([*splits, *large], 2))) == 2
