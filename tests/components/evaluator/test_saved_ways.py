"""Data as people really leave it gives the result of clean data, or exit 2 with the cause."""

import gzip
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tensorflow as tf
from known_cases import BINARY, at_least, by_slice, repeated
from serving_models import save_function

from graphgate.components import load_evaluation
from graphgate.pipelines.cli import main

CLEAN = pd.DataFrame(BINARY).to_csv(index=False)
ACCURACY = {"Overall": 0.75, "region=north": 1, "region=south": 0.5}
GATE = '# The gate.\nmetrics_specs { metrics { class_name: "ExampleCount" } }\n' + at_least("BinaryAccuracy", 0)


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data").mkdir()
    return tmp_path / "data"


@pytest.fixture
def run(data, tmp_path, out, capsys):
    """Writes the files, and gives a metric by slice or else the message."""

    def run(files, by="region", *, pattern="", metric="binary_accuracy", settings=GATE, flags=("--prediction", "p")):
        for name, content in files.items():
            (data / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, pa.Table):
                pq.write_table(content, data / name)
            else:
                (data / name).write_bytes(content.encode() if isinstance(content, str) else content)
        (tmp_path / "config.pbtxt").write_bytes(settings.encode())
        paths = ["--examples", data / pattern, "--output", out, "--config", tmp_path / "config.pbtxt"]
        status = main(["evaluate", *paths, "--label", "label", "--slice", by, *flags])
        message = capsys.readouterr().err
        assert status in (0, 2), message
        assert (out / "BLESSED").exists() == (status == 0)
        return message if status else by_slice(load_evaluation(out), metric)

    return run


def csv_with(times=1, **columns):
    return pd.DataFrame(repeated(BINARY | columns, times)).to_csv(index=False)


def table_with(**columns):
    return pa.table(BINARY | columns)


def labelled(no, yes, times=1):
    return csv_with(times, label=[yes if label else no for label in BINARY["label"]])


def test_a_spreadsheets_export(run):
    body = labelled("FALSE", "TRUE").replace(",", ";").replace(".", ",").replace("p;label", "P; Label ")
    assert run({"Scores March.CSV": ("\ufeffScores, March;;\n;;\n" + body + ";;\n").replace("\n", "\r\n")}) == ACCURACY


@pytest.mark.parametrize(
    ("first", "later"), [(("0", "1"), ("no", "YES")), (("No", "Yes"), ("0.0", "1.0")), (("n", "y"), ("False", "True"))]
)
def test_labels_spelt_another_way_in_a_later_shard(run, first, later):
    assert run({"a.csv": labelled(*first, times=200), "b.csv": labelled(*later)}) == ACCURACY


def test_a_slice_value_is_one_slice_in_either_precision(run):
    shards = {f"{name}.parquet": table_with(x=np.full(8, 0.1, name)) for name in ("float32", "float64")}
    assert run(shards, "x", metric="example_count") == {"Overall": 16, "x=0.1": 16}


@pytest.mark.parametrize(
    ("form", "first"),
    [
        *[(form, 2**63) for form in ("csv", "jsonl", pa.uint64(), pa.decimal128(38, 0))],
        (pa.decimal128(38, 9), 2**60),
    ],
    ids=str,
)
def test_long_ids_stay_apart(run, form, first):
    ids = [first, first + 1] * 4
    if form == "csv":
        files = {"a.csv": csv_with(200, id=[7] * 8), "b.csv": csv_with(id=ids)}
    elif form == "jsonl":
        files = {"a.jsonl": "\n".join(json.dumps({"p": 0.9, "label": 1, "id": id}) for id in [7] * 1600 + ids)}
    else:
        convert = Decimal if pa.types.is_decimal(form) else int
        columns = repeated(BINARY, 201) | {"id": pa.array(map(convert, [7] * 1600 + ids), form)}
        files = {"a.parquet": pa.table(columns)[:1600], "b.parquet": pa.table(columns)[1600:]}
    expected = {"Overall": 1608, "id=7": 1600, f"id={first}": 4, f"id={first + 1}": 4}
    assert run(files, "id", metric="example_count") == expected


def test_one_fraction_does_not_round_long_ids(run):
    found = run({"a.csv": csv_with(id=[str(2**60), str(2**60 + 1), "0.5", "0.5"] * 2)}, "id", metric="example_count")
    assert found == {"Overall": 8, f"id={2**60}": 2, f"id={2**60 + 1}": 2, "id=0.5": 4}


def test_versions_that_are_one_number(run):
    message = run({"a.csv": csv_with(version=["1.1", "1.10"] * 4)}, "version")
    assert '"version" holds both 1.1 and 1.10' in message
    assert "input.column_types" in message


def test_a_comma_in_one_column_does_not_move_the_point_in_another(run):
    files = {"a.csv": 'p,label,pair\n12.345,12.345,"3,7"\n1.655,1.655,"4,9"\n'}
    settings = at_least("MeanLabel", 0)
    assert "set input.decimal_mark" in run(files, "pair", settings=settings)
    found = run(files, "pair", metric="mean_label", settings=settings + 'input { decimal_mark: "." }')
    assert found == pytest.approx({"Overall": 7, "pair=3,7": 12.345, "pair=4,9": 1.655})


@pytest.mark.parametrize("form", ["csv", "parquet", "jsonl"])
def test_a_column_named_twice(run, form):
    def files(name):
        table = table_with().append_column(name, pa.array([0] * 8))
        rows = [
            ",".join(
                f'"{key}":{json.dumps(column[row].as_py())}'
                for key, column in zip(table.column_names, table.columns, strict=True)
            )
            for row in range(8)
        ]
        csv = "\n".join(f"{line},{0 if row else name}" for row, line in enumerate(CLEAN.splitlines()))
        return {f"a.{form}": {"csv": csv, "parquet": table, "jsonl": "\n".join(f"{{{row}}}" for row in rows)}[form]}

    assert '"label"' in run(files("label"))
    assert run(files("region"), "label") == {"Overall": 0.75, "label=0": 0.75, "label=1": 0.75}


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["a.csv", "a.csv.gz"], "its copy"),
        (["a.csv", "a.csv~"], "its copy"),
        (["a.csv", "a (1).csv"], "its copy"),
        (["a.csv", "a - Copy.csv"], "its copy"),
        (["a.csv", "NOTES"], "different formats"),
        (["a-0-of-1.csv", "a-0-of-2.csv", "a-1-of-2.csv"], "different runs"),
        (["a-00000-of-00003.csv", "a-00002-of-00003.csv"], "a-00001-of-00003.csv is missing"),
        (["a.csv", "_delta_log/0.json"], "changed or deleted"),
    ],
)
def test_a_folder_with_rows_twice_or_rows_missing(run, names, cause):
    assert cause in run({name: gzip.compress(CLEAN.encode()) if name.endswith("gz") else CLEAN for name in names})


@pytest.mark.parametrize(
    ("names", "pattern", "files_read"),
    [
        (["a-00000-of-00003.csv", "a-00002-of-00003.csv"], "a-0000[02]-*", 2),
        (["a-1-of-2.csv", "a-2-of-2.csv"], "", 2),
        (["a (1).csv", "a (2).csv"], "", 2),
        (["log.csv", "log.csv.1"], "", 2),
        (["v1/a.csv", "_temporary/0/a.csv", ".ipynb_checkpoints/a.csv"], "**/*.csv", 1),
    ],
)
def test_files_that_are_meant(run, names, pattern, files_read):
    assert run(dict.fromkeys(names, CLEAN), pattern=pattern, metric="example_count")["Overall"] == 8 * files_read


def test_a_file_behind_a_link_counts_once(run, data):
    (data / "latest").symlink_to("v1")
    assert run({"v1/a.csv": CLEAN}, pattern="*/a.csv", metric="example_count")["Overall"] == 8


def test_a_model_is_not_given_text_in_another_encoding(run, tmp_path):
    def serve(p, region):
        return {"score": tf.where(tf.strings.regex_full_match(region, "north|süd"), p, 1 - p)}

    specs = {"p": tf.TensorSpec([None], tf.float32), "region": tf.TensorSpec([None], tf.string)}
    flags = ["--model", save_function(tmp_path / "model", serve, **specs)]
    files = {"a.csv": CLEAN.replace("south", "süd").encode("cp1252")}
    assert 'row 3: "region" is not UTF-8' in run(files, flags=flags)
    declared = GATE + 'input { encoding: "cp1252" }'
    assert run(files, flags=flags, settings=declared) == {"Overall": 0.75, "region=north": 1, "region=süd": 0.5}


def test_a_gate_is_not_lost_with_the_way_that_its_file_was_saved(run):
    assert run({"a.csv": CLEAN}, settings="\ufeff" + GATE.replace("\n", "\r")) == ACCURACY
    assert "config.pbtxt is empty" in run({}, settings="")
    assert "line 2 has a left double quotation mark" in run({}, settings=GATE.replace('"', "“"))
