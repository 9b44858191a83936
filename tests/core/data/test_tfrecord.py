import bz2
import gzip
import lzma
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import google_crc32c
import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf
from dataset_reading import read_batches, read_columns
from example_files import serialize_examples, write_examples, write_records
from hypothesis import given
from hypothesis import strategies as st

from graphgate.core.data import checksums, runs, tfrecord
from graphgate.core.errors import InputError

RAW = {"format": "raw_records"}
COMPRESSORS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zz": zlib.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
    "lz4": lambda data: pa.compress(data, "lz4", asbytes=True),
}


def checksum(data):
    crc = google_crc32c.value(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def header(length):
    return struct.pack("<Q", length) + checksum(struct.pack("<Q", length))


def framed(records):
    return b"".join(header(len(record)) + record + checksum(record) for record in records)


def read_raw(path, **settings):
    batches = read_batches(path, [], records=True, options=RAW, **settings)
    return [record for batch in batches for record in batch.records.numpy()]


plain_records = st.one_of(st.binary(max_size=40), st.integers(0, 300).map(bytes))
nested_records = st.lists(plain_records, max_size=3).map(framed) | st.integers(0, 60).map(header)


@given(st.lists(plain_records | nested_records, min_size=1, max_size=30), st.integers(1, 9), st.integers(1, 400))
def test_finds_what_tensorflow_wrote_even_where_records_look_like_headers(tmp_path_factory, records, rows, size):
    path = write_records(tmp_path_factory.mktemp("records") / "a.tfrecord", records)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runs, "_SMALLEST_READ", size)
        patch.setattr(tfrecord, "_SEARCH_BYTES", 23)
        batches = read_batches(path, [], records=True, options=RAW, batch_rows=rows, batch_bytes=size)
    assert [record for batch in batches for record in batch.records.numpy()] == records
    assert np.concatenate([batch.positions for batch in batches]).tolist() == list(range(len(records)))
    for batch in batches:
        assert len(batch) <= rows
        assert len(batch) == 1 or sum(map(len, batch.records.numpy())) <= size


@given(st.integers(0, 2**32 - 1))
def test_the_tables_give_every_length_its_checksum(length):
    right = np.frombuffer(header(length)[8:], "<u4")
    assert checksums.lengths_match(np.array([length], np.uint32), right).all()
    assert not checksums.lengths_match(np.array([length ^ 1], np.uint32), right).any()


def test_a_header_that_the_search_misses_is_still_followed(monkeypatch):
    search = tfrecord._find_headers
    monkeypatch.setattr(tfrecord, "_find_headers", lambda data: tuple(np.delete(found, 1) for found in search(data)))
    assert tfrecord.find_records("a", 99, framed([b"a", b"bb", b"c"]), True, 0).tolist() == [0, 17, 35, 52]


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_compression_is_found_from_the_content(tmp_path, suffix):
    (tmp_path / "data").write_bytes(COMPRESSORS[suffix](framed(serialize_examples({"x": [1, 2]}))))
    assert read_columns(tmp_path / "data", ["x"]) == {"x": [1, 2]}


def test_a_plain_file_that_starts_like_gzip(tmp_path):
    records = [bytes(0x8B1F)]
    assert read_raw(write_records(tmp_path / "a", records)) == records


def test_joined_gzip_files(tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(framed([b"a"])) + gzip.compress(framed([b"b"])))
    assert read_raw(tmp_path / "a.gz") == [b"a", b"b"]


@pytest.mark.parametrize("suffix", ["tfrecord", *COMPRESSORS])
def test_a_file_cut_at_any_byte_is_named(tmp_path, suffix):
    records = serialize_examples({"x": [1, 2, 3]})
    whole = COMPRESSORS.get(suffix, bytes)(framed(records))
    between = {len(framed(records[:count])) for count in range(3)} if suffix == "tfrecord" else set()
    write_records(tmp_path / "a", records)
    for size in set(range(len(whole))) - between:
        (tmp_path / f"b.{suffix}").write_bytes(whole[:size])
        for source in (tmp_path, tmp_path / f"b.{suffix}"):
            with pytest.raises(InputError, match=rf"b\.{suffix}"):
                read_batches(source, ["x"])


@pytest.mark.parametrize("suffix", ["tfrecord", "gz"])
def test_a_flipped_bit_in_any_byte_is_named(tmp_path, suffix):
    whole = COMPRESSORS.get(suffix, bytes)(framed(serialize_examples({"x": [1, 2, 3]})))
    for index in range(10 if suffix == "gz" else 0, len(whole)):  # gzip's header holds a time, which no one checks
        (tmp_path / f"a.{suffix}").write_bytes(whole[:index] + bytes([whole[index] ^ 1]) + whole[index + 1 :])
        with pytest.raises(InputError, match=rf"a\.{suffix}"):
            read_batches(tmp_path, ["x"])


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize(("offset", "problem"), [(2, "no TFRecord header"), (14, "checksum"), (None, "ends inside")])
def test_damage_far_past_the_sample_names_its_row(tmp_path, offset, problem, workers):
    record = framed(serialize_examples({"x": [7]}))
    last = record[:5] if offset is None else record[:offset] + b"\xff" + record[offset + 1 :]
    (tmp_path / "a.tfrecord").write_bytes(record * 30_000 + last)
    with pytest.raises(InputError, match=rf"a\.tfrecord, row 30001: .*{problem}"):
        read_batches(tmp_path, ["x"], workers=workers)


def test_the_size_limit_is_exact_and_can_be_set(tmp_path):
    path = write_records(tmp_path / "a", [b"a", bytes(100)])
    assert len(read_batches(path, [], options=RAW | {"max_record_bytes": 100})[0]) == 2
    with pytest.raises(InputError, match=r"row 2: .* limit of 99 bytes.*input\.max_record_bytes"):
        read_batches(path, [], options=RAW | {"max_record_bytes": 99})


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_DATA and /proc")
def test_a_huge_row_is_refused_under_a_memory_cap(tmp_path):
    filler = gzip.compress(b"a" * (4 << 20)) * 768  # 3 GiB
    starts = {
        "tfrecord": lambda rows: framed(serialize_examples({"x": [1]})) * rows + header(3 << 30),
        "csv": lambda rows: b"x,y\n" + b"1,2\n" * rows,
        "jsonl": lambda rows: b'{"x": 1}\n' * rows + b'{"x": "',
    }
    cases = [
        (tmp_path / f"{rows}.{suffix}.gz", rows, start) for suffix, start in starts.items() for rows in (2, 90_000)
    ]
    for path, rows, start in cases:
        path.write_bytes(gzip.compress(start(rows)) + filler)
    script = """if True:
        import re, resource, sys
        from dataset_reading import read_batches
        read_batches(sys.argv[1], ["x"])
        cap = int(re.search(r"VmData:\\s+(\\d+)", open("/proc/self/status").read())[1]) * 1024 + (700 << 20)
        resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
        for path in sys.argv[2:]:
            try:
                read_batches(path, ["x"])
            except Exception as error:
                print(type(error).__name__, error)
    """
    arguments = [write_examples(tmp_path / "small", {"x": [1]}), *(path for path, _, _ in cases)]
    support = Path(__file__).parents[2] / "support"
    done = subprocess.run([sys.executable, "-c", script, *arguments], cwd=support, capture_output=True, text=True)
    assert [line.partition(" bytes")[0] for line in done.stdout.splitlines()] == [
        f"InputError {path}, row {rows + 1}: the row is longer than the limit of 67,108,864" for path, rows, _ in cases
    ], done.stderr


def test_late_large_records_do_not_make_large_batches(tmp_path):
    path = write_records(tmp_path / "a", [b"a"] * 3000 + [bytes(100_000)] * 50)
    batches = read_batches(path, [], records=True, options=RAW, batch_bytes=1 << 20)
    assert sum(map(len, batches)) == 3050
    assert max(batch.nbytes for batch in batches) <= 1 << 20


def test_the_taxi_records_are_those_that_tensorflow_reads(corpus):
    artifact = corpus / "data/taxi/csv_example_gen"
    expected = tf.data.TFRecordDataset(sorted(map(str, artifact.glob("Split-eval/*"))), "GZIP").batch(10_000)
    assert read_raw(artifact) == next(iter(expected)).numpy().tolist()
