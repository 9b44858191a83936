import json

import pytest
from dataset_reading import read_batches, read_columns, read_with_faults
from hypothesis import given
from hypothesis import strategies as st

from graphgate.core.data import json_files
from graphgate.core.errors import InputError


def write(folder, text):
    (folder / "a.jsonl").write_bytes(text.encode())
    return str(folder / "a.jsonl")


objects = st.fixed_dictionaries(
    {},
    optional={
        "n": st.none() | st.integers(-(2**63), 2**63 - 1),
        "t": st.none() | st.text() | st.just("2024-03-01T00:00:00"),
        "v": st.lists(st.floats(-1e9, 1e9), min_size=2, max_size=3),
        "other": st.booleans() | st.text() | st.lists(st.integers()),
    },
)


@given(st.lists(objects, min_size=1, max_size=50), st.integers(1, 60), st.sampled_from(["\n", "\r\n", "\n \n"]))
def test_reads_what_python_writes(tmp_path_factory, rows, batch_rows, line_end):
    path = write(tmp_path_factory.mktemp("json"), line_end.join(json.dumps(row, ensure_ascii=False) for row in rows))
    found = read_columns(path, "ntv", batch_rows=batch_rows)
    assert found["n"] == [row.get("n") for row in rows]
    assert found["t"] == [None if row.get("t") is None else row["t"].encode() for row in rows]
    assert found["v"] == [row.get("v") for row in rows]


def test_python_reads_only_a_few_lines_of_a_regular_file(tmp_path, monkeypatch):
    path = write(tmp_path, '{"a": 1, "b": {"c": "x"}, "d": [0.5, 1]}\n' * 20_000)
    loads, calls = json.loads, []
    monkeypatch.setattr(json_files.json, "loads", lambda *args, **kwargs: calls.append(1) or loads(*args, **kwargs))
    assert read_columns(path, ["a", "b.c", "d", "absent"])["b.c"] == [b"x"] * 20_000
    assert len(calls) < 1100


@pytest.mark.parametrize(("name", "late"), [("b", '"b": "x"'), ("b.c", '"b": {"c": "x"}'), ("b.c", '"b.c": "x"')])
def test_a_key_that_shows_late(tmp_path, name, late):
    path = write(tmp_path, '{"a": 1}\n' * 9000 + f"{{{late}}}\n")
    assert read_columns(path, [name]) == {name: [None] * 9000 + [b"x"]}


def test_integers_floats_booleans_and_lists_mix(tmp_path):
    path = write(tmp_path, '\ufeff{"A": 1}\n{"A": true}\n{"A": 0.5}\n{"A": [2, 3]}\n{"A": null}\n')
    assert read_columns(path, "a") == {"a": [1, 1, 0.5, [2, 3], None]}


@pytest.mark.parametrize("before", [1, 9000])
@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ('{"x": "1"}', '"x" holds text here and integers'),
        ('{"x": [1, "a"]}', '"x" holds'),
        ('{"x": {"y": 1}}', '"x" holds'),
        ('{"x": 1', "not valid JSON"),
        ('{"x": 1}{"x": 1}', "not valid JSON"),
        ("[1]", "not a JSON object"),
        ("null", "not a JSON object"),
    ],
)
def test_a_faulty_line_is_named_and_left_out(tmp_path, before, line, problem):
    path = write(tmp_path, '{"x": 1}\n' * before + line + '\n{"x": 1}' * 3)
    rows, [fault] = read_with_faults(path, "x")
    assert rows == {"x": [1] * (before + 3)}
    assert fault.startswith(f"{path}, row {before + 1}: ")
    assert problem in fault


def test_a_declared_type_converts(tmp_path):
    path = write(tmp_path, '{"zip": 10001, "p": "0.5"}\n{"zip": "02134", "p": 1}\n')
    found = read_columns(path, ["zip", "p"], options={"column_types": {"zip": "text", "p": "float"}})
    assert found == {"zip": [b"10001", b"02134"], "p": [0.5, 1.0]}


@pytest.mark.parametrize("text", ['[{"a": 1}]', '{\n "a": 1\n}'])
def test_one_document_is_refused(tmp_path, text):
    with pytest.raises(InputError, match="one JSON document"):
        read_batches(write(tmp_path, text), "a")
