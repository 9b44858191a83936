import csv
import gzip
import io

import pytest
from dataset_reading import read_batches, read_columns, read_with_faults
from hypothesis import given
from hypothesis import strategies as st

from graphgate.core.data import runs, survey
from graphgate.core.errors import InputError

CLEAN = "label,score,zip code,region\n1,0.9,02134,north\n0,1250.5,10001,süd\n1,0.25,10001,NA\n"
EXPECTED = {
    "label": [1, 0, 1],
    "score": [0.9, 1250.5, 0.25],
    "zip code": [b"02134", b"10001", b"10001"],
    "region": [b"north", "süd".encode(), b"NA"],
}
HEADER, BODY = CLEAN.split("\n", 1)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": EUROPEAN,
    "points between thousands": EUROPEAN.replace("1250", "1.250"),
    "commas between thousands": CLEAN.replace("1250.5", '"1,250.5"'),
    "quoted decimal commas": "\n".join(",".join(f'"{c}"' for c in line.split(";")) for line in EUROPEAN.splitlines()),
    "exponent": CLEAN.replace("0.9", "9.0E-01"),
    "byte-order mark": "\ufeff" + CLEAN,
    "utf-16": CLEAN.encode("utf-16"),
    "gzipped utf-16": gzip.compress(CLEAN.encode("utf-16")),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "title": "Scores for March\n\n" + CLEAN,
    "padded title": "Scores,,,\nExported,2024-03-01,,\n,,,\n" + CLEAN,
    "title over semicolons": "Scores, March\n" + EUROPEAN,
    "separator hint": "sep=;\n" + EUROPEAN,
    "header case and spaces": " Label ,SCORE,Zip_Code,Region\n" + BODY,
    "spaces after commas": CLEAN.replace(",", ", "),
    "spaces before quotes": CLEAN.replace(",", ", ").replace("north", '"north"'),
    "booleans": CLEAN.replace("\n1,", "\nTrue,").replace("\n0,", "\nFALSE,"),
    "pandas index": "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
    "empty last columns": CLEAN.replace("\n", ",,\n"),
    "joined files": CLEAN.replace("\n0,", f"\n\ufeff{HEADER}\n0,"),
    "title and a NUL": "Scores; March\n" + "".join(f"{line},a\0b\n" for line in CLEAN.splitlines()),
    "stray quote": "".join(f'{line},5" nail\n' for line in CLEAN.splitlines()),
}


def write(folder, content, name="a.csv"):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return str(folder / name)


@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it(tmp_path, way):
    assert read_columns(write(tmp_path, SAVED[way]), EXPECTED) == EXPECTED


@given(
    st.lists(st.tuples(*[st.text('ab,;"\n\r é', max_size=6)] * 2), min_size=1, max_size=20),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(",;\t"),
    st.integers(1, 50),
    st.booleans(),
)
def test_reads_what_python_writes_whatever_the_block_size(tmp_path_factory, rows, quoting, delimiter, size, stray):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, quoting=quoting)
    writer.writerow(["n", "s", "t"])
    if stray:
        text.write(f'-1{delimiter}5"{delimiter}x\r\n')
    writer.writerows((index, *row) for index, row in enumerate(rows))
    path = write(tmp_path_factory.mktemp("csv"), text.getvalue())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runs, "_SMALLEST_READ", size)
        found = read_columns(path, "nst", batch_rows=3, text_columns=("s", "t"))
    expected = [(index, s.encode() or None, t.encode() or None) for index, (s, t) in enumerate(rows)]
    assert list(zip(*found.values(), strict=True)) == [(-1, b'5"', b"x")] * stray + expected


@given(st.lists(st.floats(allow_nan=False), min_size=1), st.sampled_from(".,"), st.sampled_from(["", " "]))
def test_floats_come_back_exactly(tmp_path_factory, floats, mark, padding):
    floats = [0.5, *floats]
    text = "n;x\n" + "".join(f"1;{padding}{value!r}\n".replace(".", mark) for value in floats)
    assert read_columns(write(tmp_path_factory.mktemp("csv"), text), "x") == {"x": floats}


@given(st.lists(st.integers(-(2**63) + 1, 2**63 - 1), min_size=1), st.sampled_from(["", "NA", "nan"]))
def test_integers_with_gaps_come_back_exactly(tmp_path_factory, integers, gap):
    text = "n,x\n" + "".join(f"1,{value}\n" for value in [*integers, gap])
    assert read_columns(write(tmp_path_factory.mktemp("csv"), text), "x") == {"x": [*integers, None]}


def test_ids_past_int64_are_text(tmp_path):
    path = write(tmp_path, "n,id\n1,9223372036854775808\n1,9223372036854775809\n")
    assert read_columns(path, ["id"]) == {"id": [b"9223372036854775808", b"9223372036854775809"]}


def test_vectors_in_a_cell(tmp_path):
    path = write(tmp_path, 'n,p\n1,"[0.75, 0.25]"\n1,[1.  0. ]\n1,[]\n1,"[0.5, x]"\n1,\n')
    rows, [fault] = read_with_faults(path, "p")
    assert rows == {"p": [[0.75, 0.25], [1.0, 0.0], None, None]}
    assert 'row 4: "p" holds' in fault


def test_the_use_of_a_column_decides_yes_and_no(tmp_path):
    path = write(tmp_path, "a,b\nYes,1.50\nno,True\n")
    assert read_columns(path, "a") == {"a": [b"Yes", b"no"]}
    assert read_columns(path, "ab", number_columns=("a",), text_columns=("b",)) == {
        "a": [1, 0],
        "b": [b"1.50", b"True"],
    }


def test_an_ambiguous_number_is_not_guessed(tmp_path):
    path = write(tmp_path, "n;x\n1;1,250\n2;3\n")
    [fault] = read_with_faults(path, "x")[1]
    assert "row 1: \"x\" holds '1,250'" in fault
    assert "input.decimal_mark" in fault
    assert read_columns(path, "x", options={"decimal_mark": ","}) == {"x": [1.25, 3]}
    assert read_columns(path, "x", options={"decimal_mark": "."}) == {"x": [1250, 3]}


@pytest.mark.parametrize("shards", [1, 2])
@pytest.mark.parametrize(
    ("early", "late", "expected"),
    [
        ("10001", "02134", [b"10001", b"02134"]),
        ("7", "A7", [b"7", b"A7"]),
        ("7", "2.5", [7.0, 2.5]),
        ("", "north", [None, b"north"]),
        ("NA", "EU", [b"NA", b"EU"]),
        ("7.0", "", [7, None]),
    ],
)
def test_a_type_that_shows_late(tmp_path, shards, early, late, expected):
    write(tmp_path, "n,x\n" + f"1,{early}\n" * 9000 + f"1,{late}\n" * (shards == 1))
    write(tmp_path, "X;n\n" + f"{late};1\n" * (shards == 2), "b.csv")
    rows = read_columns(tmp_path, "x", settle="x")["x"]
    assert len(rows) == 9001
    assert repr([rows[0], rows[-1]]) == repr(expected)


def test_a_late_fraction_in_a_column_of_numbers_needs_no_reading_ahead(tmp_path):
    assert read_columns(write(tmp_path, "n,x\n" + "1,1\n" * 9000 + "1,0.5\n"), "x")["x"][-2:] == [1, 0.5]


@pytest.mark.parametrize("late", ["02134", "2.5"])
def test_past_the_reach_of_settling_a_late_type_is_a_fault(tmp_path, monkeypatch, late):
    monkeypatch.setattr(survey, "SETTLING_BYTES", 10)
    write(tmp_path, "n,x\n" + "1,7\n" * 2000)
    write(tmp_path, f"n,x\n1,{late}\n", "b.csv")
    [fault] = read_with_faults(tmp_path, "x", settle="x")[1]
    assert 'b.csv, row 1: "x" holds' in fault
    assert "input.column_types" in fault
    assert read_columns(tmp_path, "x", options={"column_types": {"x": "text"}})["x"][-1] == late.encode()


@pytest.mark.parametrize("before", [0, 30_000])
@pytest.mark.parametrize(
    ("line", "problem"),
    [(b"1,oops", "\"x\" holds 'oops'"), (b"1", "has 1 cells"), (b"1,2,3", "has 3 cells"), (b"\xff,2,3", "has 3 cells")],
)
def test_a_faulty_row_is_named_and_left_out(tmp_path, before, line, problem):
    path = write(tmp_path, b"n,x\n" + b"1,0.5\n" * before + line + b"\n" + b"1,0.5\n" * 5)
    rows, [fault] = read_with_faults(path, "x", workers=2)
    assert rows == {"x": [0.5] * (before + 5)}
    assert fault.startswith(f"{path}, row {before + 1}: ")
    assert problem in fault


@pytest.mark.parametrize("before", [1, 30_000])
@pytest.mark.parametrize("after", ["1,b\n", '1,"b"\n'])
def test_an_open_quote_swallows_no_rows(tmp_path, before, after):
    path = write(tmp_path, "n,note\n" + "1,a\n" * before + '1,"open\n' + after * 3)
    with pytest.raises(InputError, match=f"row {before + 1}: a quote opens"):
        read_batches(path, "n")


def test_a_row_whose_used_cells_are_empty_is_still_a_row(tmp_path):
    assert read_columns(write(tmp_path, "a,b\n1,x\n,y\n,\n"), "a") == {"a": [1, None]}


def test_text_keeps_its_spaces_and_its_bytes(tmp_path):
    path = write(tmp_path, b"n,t\n1, a \n2,s\xfcd\n")
    assert read_columns(path, "t") == {"t": [b" a ", b"s\xfcd"]}
    assert read_columns(path, "t", options={"encoding": "cp1252"})["t"][1] == "süd".encode()


def test_options_override_what_is_found(tmp_path):
    path = write(tmp_path, "1:2\n3:4\n")
    assert read_columns(path, "b", options={"delimiter": ":", "column_names": ["a", "b"]}) == {"b": [2, 4]}
    assert read_columns(path, "2", options={"delimiter": ":", "header_row": 1}) == {"2": [4]}


def test_a_column_named_twice(tmp_path):
    path = write(tmp_path, "a,a,b,Ab,aB\n1,2,3,4,5\n")
    assert read_columns(path, ["b", "aB"]) == {"b": [3], "aB": [5]}
    with pytest.raises(InputError, match='2 columns named "a"'):
        read_batches(path, "a")
    with pytest.raises(InputError, match='could mean the column "Ab" or "aB"'):
        read_batches(path, ["ab"])


def test_a_gzipped_file_cut_far_past_the_sample(tmp_path):
    path = write(tmp_path, gzip.compress(b"n,x\n" + b"1,2\n" * 400_000)[:-3], "a.csv.gz")
    with pytest.raises(InputError, match=r"a\.csv\.gz is cut short"):
        read_batches(path, "x")
