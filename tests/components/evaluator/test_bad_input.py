"""Every fault gets its exit status and a message that names it, early in the data and far past the planning sample."""

import json
import math

import pandas as pd
import pytest
from example_files import serialize_examples, write_records
from known_cases import BINARY, at_least, read_verdict, repeated, save_echo_model

from graphgate.pipelines.cli import main

ROWS = 20_000
GOOD_ROW = {"p": 0.5, "label": 1, "region": "north", "weight": 1.0}
GATE = at_least("BinaryCrossentropy", 0)
early_and_late = pytest.mark.parametrize("row", [2, 19_000])


@pytest.fixture(scope="module")
def records():
    return serialize_examples({**BINARY, "weight": [1.0] * 8}) * (ROWS // 8)


@pytest.fixture
def spoiled(records, tmp_path):
    def write(changes):
        """`changes` gives, by row, other bytes or the features that differ from a good row's."""
        rows = list(records)
        for row, change in changes.items():
            if isinstance(change, dict):
                [change] = serialize_examples({name: [value] for name, value in (GOOD_ROW | change).items()})
            rows[row] = change
        return write_records(tmp_path / "spoiled.tfrecord", rows)

    return write


@pytest.fixture
def run(echo, tmp_path, out, capsys):
    def run(examples, *flags, settings=GATE, model=echo):
        (tmp_path / "config.pbtxt").write_text(settings or "# The defaults.")
        given = ["--examples", examples, "--output", out, "--config", tmp_path / "config.pbtxt", "--label", "label"]
        status = main(["evaluate", *given, *(["--model", model] if model else []), *flags])
        printed = capsys.readouterr()
        assert "Traceback" not in printed.err
        assert (out / "BLESSED").exists() == (status == 0)
        return status, printed.err or printed.out

    return run


@pytest.mark.parametrize(
    ("flags", "settings", "nearest"),
    [
        (["--label", "lable"], "", "label"),
        (["--weight", "lable"], "", "label"),
        (["--prediction", "scor"], "", "score"),
        (["--slice", "regoin"], "", "region"),
        ([], 'model_specs { signature_name: "serving_defualt" }', "serving_default"),
        ([], 'metrics_specs { metrics { class_name: "Precison" } }', "Precision"),
        ([], """metrics_specs { metrics { class_name: "Recall" config: '"treshold": 0.3' } }""", "thresholds"),
        (
            [],
            """metrics_specs { metrics { class_name: "AUC" }
              thresholds { key: "acu" value { value_threshold { lower_bound { value: 0.5 } } } } }""",
            "auc",
        ),
    ],
)
def test_a_misspelt_name(run, binary, flags, settings, nearest):
    status, message = run(binary, *flags, settings=settings)
    assert status == 2
    assert f'"{nearest}"' in message.partition("did you mean")[2]


@pytest.mark.parametrize(
    ("threshold", "word"),
    [("value_threshold {}", "bound"), ("change_threshold { absolute { value: 0 } }", "direction")],
)
def test_a_threshold_that_says_nothing(run, threshold, word):
    settings = f'metrics_specs {{ metrics {{ class_name: "AUC" threshold {{ {threshold} }} }} }}'
    status, message = run("never opened", settings=settings)
    assert (status, word in message) == (2, True)


FAULTS = {
    "no label": ({"label": None}, "label"),
    "no weight": ({"weight": None}, 'weight "weight" is missing'),
    "no model input": ({"p": None}, '"p"'),
    "label out of range": ({"label": 7}, "label"),
    "negative weight": ({"weight": -1.0}, 'weight "weight" is -1'),
    "NaN weight": ({"weight": math.nan}, 'weight "weight" is nan'),
    "two weights": ({"weight": [1.0, 2.0]}, "2 values"),
    "another type": ({"region": 5}, '"region"'),
    "not a record": (b"\xff\xff\xff not a record", "tf.Example"),
}


@early_and_late
@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_row_is_placed(run, spoiled, out, fault, row):
    change, words = FAULTS[fault]
    status, message = run(spoiled({row: change}), "--weight", "weight", "--slice", "region")
    assert status == 2
    assert f"spoiled.tfrecord, row {row + 1}:" in message
    assert words in message
    assert not out.exists()


@early_and_late
def test_an_allowance_sets_bad_rows_aside(run, spoiled, out, row):
    changes = {row + index: change for index, (change, _) in enumerate(FAULTS.values())}
    flags = ["--weight", "weight", "--slice", "region"]
    assert run(spoiled(changes), *flags, settings=f"{GATE} options {{ max_bad_rows: {len(changes)} }}")[0] == 0
    verdict = read_verdict(out)
    assert (verdict["rows"], verdict["rows_set_aside"]) == (ROWS - len(changes), len(changes))
    listed = [json.loads(line)["place"] for line in (out / "set_aside_rows.jsonl").read_text().splitlines()]
    assert sorted(int(place.rpartition(" ")[2]) - 1 for place in listed) == sorted(changes)
    status, message = run(spoiled(changes), *flags, settings=f"{GATE} options {{ max_bad_rows: {len(changes) - 1} }}")
    assert (status, "max_bad_rows" in message) == (2, True)


def test_the_allowance_is_for_all_workers_together(run, spoiled):
    examples = spoiled({5000: {"label": None}, 12_000: {"label": None}, 19_000: {"label": None}})
    settings = at_least("AUC", 0) + "options { max_bad_rows: 2 }"
    assert run(examples, "--direct_num_workers=3", settings=settings)[0] == 2


@early_and_late
@pytest.mark.parametrize("stored", [False, True])
def test_predictions_that_are_not_finite_are_refused_with_their_count(run, spoiled, echo, out, row, stored):
    examples = spoiled({row: {"p": math.nan}, row + 1: {"p": math.inf}, 10_000: {"p": -math.inf}})
    settings = at_least("BinaryAccuracy", 0) + "options { max_bad_rows: 100 }"
    status, _ = run(examples, *(["--prediction", "p"] * stored), settings=settings, model=None if stored else echo)
    assert status == 3
    assert read_verdict(out)["reason"].startswith("3 of 20,000 predictions are NaN or infinite")
    assert (out / "NOT_BLESSED").exists()
    assert not list(out.glob("metrics*"))


def test_a_model_that_gives_nothing_but_nan_is_refused(run, binary, tmp_path, out):
    assert run(binary, model=save_echo_model(tmp_path / "nan", change=lambda p: p * math.nan))[0] == 3
    assert read_verdict(out)["reason"].startswith("8 of 8 predictions")


def test_an_empty_stored_prediction_cannot_be_set_aside(run, tmp_path, out):
    pd.DataFrame({**BINARY, "p": [None, *BINARY["p"][1:]]}).to_csv(tmp_path / "data.csv", index=False)
    settings = at_least("AUC", 0) + "options { max_bad_rows: 100 }"
    assert run(tmp_path / "data.csv", "--prediction", "p", settings=settings, model=None)[0] == 3


@early_and_late
def test_logits_where_probabilities_are_needed(run, spoiled, row):
    status, message = run(spoiled({row: {"p": -2.5}}))
    assert (status, "from_logits" in message) == (2, True)


@early_and_late
@pytest.mark.parametrize(("value", "shown"), [(0.1, "0.1"), ("007", "007"), (b"caf\xe9", r"caf\xe9")])
def test_a_rare_slice_feature_works_whatever_it_holds(run, spoiled, out, row, value, shown):
    named = f'slicing_specs {{ feature_values {{ key: "rare" value: {json.dumps(shown)} }} }}'
    assert run(spoiled({row: {"rare": value}}), settings=named + at_least("ExampleCount", 1))[0] == 0
    verdict = read_verdict(out)
    assert [(check["slice"], check["value"]) for check in verdict["checks"]] == [(f"rare={shown}", 1)]
    assert verdict["rows_without_feature"] == {"rare": ROWS - 1}


def test_no_file_and_no_rows(run, tmp_path):
    assert run(tmp_path / "nothing-*.gz")[0] == 2
    status, message = run(write_records(tmp_path / "empty.tfrecord", []))
    assert (status, "no rows" in message) == (2, True)


@pytest.mark.parametrize("name", ["cut.tfrecord", "cut.tfrecord.gz"])
@pytest.mark.parametrize("kept", [0.001, 0.99])
def test_a_file_cut_short(run, records, tmp_path, name, kept):
    write_records(path := tmp_path / name, records)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept) + 20])
    status, message = run(path)
    assert (status, name in message) == (2, True)


def test_slicing_by_an_id(run, tmp_path):
    pd.DataFrame({**repeated(BINARY, 140_000), "id": range(1_120_000)}).to_parquet(tmp_path / "data.parquet")
    status, message = run(tmp_path / "data.parquet", "--prediction", "p", "--slice", "id", model=None)
    assert (status, "more than 1,000,000 slices" in message) == (2, True)


def test_a_broken_candidate_is_refused_but_a_broken_baseline_is_bad_input(run, binary, tmp_path):
    broken = save_echo_model(tmp_path / "broken")
    (tmp_path / "broken" / "saved_model.pb").write_bytes(b"\xff not a model")
    assert run(binary, model=broken)[0] == 3
    status, message = run(binary, "--baseline", broken)
    assert (status, "baseline" in message) == (2, True)


def test_a_rerun_replaces_the_artifact_and_a_failed_one_withdraws_the_blessing(run, binary, out):
    assert run(binary, "--discover", "--direct_num_workers=3", "--slice", "region")[0] == 0
    assert run(binary)[0] == 0
    assert not (out / "discovered_slices.json").exists()
    assert len(list(out.glob("metrics-*"))) == 1
    assert run(binary, settings='metrics_specs { metrics { class_name: "Nope" } }')[0] == 2
    assert not (out / "artifact.json").exists()


def test_a_folder_with_other_files_is_left_alone(run, binary, out):
    out.mkdir()
    (out / "thesis.txt").write_text("years of work")
    assert run(binary)[0] == 2
    assert [path.name for path in out.iterdir()] == ["thesis.txt"]
