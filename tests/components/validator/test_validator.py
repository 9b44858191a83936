import json
import sys

import psutil
import pytest
import tensorflow as tf
from damaged_models import (
    NUMBERS,
    after,
    data_file,
    of_x,
    scorer,
    tf1_scorer,
    tf2_scorer,
)
from export_sources import RECORDS, ROWS, write_examples, write_vocabulary
from known_cases import save_echo_model
from validating import codes, errors, save_function, skip_second_copy, validate

from graphgate.components import Exporter, InputError, Pusher, Validator
from graphgate.core.config.input_pb2 import InputOptions
from graphgate.core.validation import probing
from graphgate.core.validation.sandbox import Sandbox
from graphgate.pipelines.cli import main

SECOND_COPY = probing.compare_with_second_copy


@pytest.fixture(autouse=True)
def _quick_and_childless(monkeypatch):
    skip_second_copy(monkeypatch)
    before = set(psutil.Process().children())
    yield
    assert set(psutil.Process().children()) <= before


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    Exporter(scorer(folder / "model"), write_examples(folder / "examples"), "label").run(folder / "model")
    return folder / "model"


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return of_x(tmp_path_factory.mktemp("plain") / "a model [1]", lambda x, scale: x * scale, scale=2.0)


def test_an_export_is_blessed_for_the_pusher(exported, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(probing, "compare_with_second_copy", SECOND_COPY)
    examples = write_examples(tmp_path / "examples")

    assert main(["validate", exported, "--examples", examples, "--output", tmp_path / "out"]) == 0

    verdict = json.loads((tmp_path / "out" / "verdict.json").read_text())
    measured = verdict["measurements"]
    assert verdict["findings"] == []
    assert measured["examples"] == len(ROWS)
    assert measured["size_bytes"] == sum(f.stat().st_size for f in exported.glob("Format-Serving/**/*") if f.is_file())
    assert measured["load_seconds"] > 0
    assert list(measured["latency"]) == ["serving_default", "serving_examples"]
    assert all(0 < each["p50_ms"] <= each["p99_ms"] for each in measured["latency"].values())
    assert "serving_examples: p50" in capsys.readouterr().out
    Pusher(exported, [tmp_path / "out"], tmp_path / "serving").run(tmp_path / "push")
    assert list(tmp_path.glob("serving/*/saved_model.pb"))


def test_recorded_inputs_stand_in_for_examples(exported, plain, tmp_path):
    for model, made_up in ((exported, False), (plain, True)):
        verdict = validate(model, tmp_path / "out")
        assert verdict["findings"] == []
        assert {each["made_up_inputs"] for each in verdict["measurements"]["latency"].values()} == {made_up}


def test_a_refusal_is_exit_3_and_shows_code_place_and_remedy(tmp_path, capsys):
    data = data_file(tf2_scorer(tmp_path / "model"))
    data.write_bytes(data.read_bytes()[:3])

    assert main(["validate", tmp_path / "model", "--output", tmp_path / "out"]) == 3

    [finding] = json.loads((tmp_path / "out" / "verdict.json").read_text())["findings"]
    shown = capsys.readouterr().out
    assert "cannot load the checkpoint" in finding["message"]
    assert all(text in shown for text in finding.values())


@pytest.mark.parametrize(("script", "said"), [(None, "No such file"), ("echo no python; exit 7", "no python")])
def test_a_child_that_cannot_start_is_exit_1(script, said, plain, tmp_path, monkeypatch, capsys):
    validate(plain, tmp_path / "out")
    if script:
        (tmp_path / "python").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "python").chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))

    assert main(["validate", plain, "--output", tmp_path / "out"]) == 1

    message = capsys.readouterr().err
    assert "could not start" in message
    assert said in message
    assert not {"INFRA_BLESSED", "artifact.json"} & {path.name for path in (tmp_path / "out").iterdir()}


def test_a_fault_of_ours_in_the_child_is_exit_1(plain, tmp_path, monkeypatch, capsys):
    ask = Sandbox.ask
    monkeypatch.setattr(Sandbox, "ask", lambda self, limits, place, *_: ask(self, limits, place, "no_such_method"))
    assert main(["validate", plain, "--output", tmp_path / "out"]) == 1
    assert "no fault of the model" in capsys.readouterr().err


def test_a_model_that_changes_meanwhile_gets_no_verdict(tmp_path, monkeypatch):
    model = tf1_scorer(tmp_path / "model")
    monkeypatch.setattr(probing.Probe, "run", lambda _: (model / "assets" / "regions.txt").write_text("east\n"))
    with pytest.raises(InputError, match="changed while"):
        Validator(model).run(tmp_path / "out")


def test_budgets(plain, tmp_path):
    tight = dict.fromkeys(["max_size", "max_load_seconds", "max_p50_ms", "max_p99_ms"], 1e-9)
    found = errors(validate(plain, tmp_path / "out", **tight))
    latencies = [f'signature "serving_default", {percentile} latency' for percentile in ("p50", "p99")]
    assert [(each["code"], each["place"]) for each in found] == [
        ("over-budget", place) for place in ("size", "load time", *latencies)
    ]
    assert validate(plain, tmp_path / "out", max_size=1, max_load_seconds=100, max_p50_ms=1e4)["blessed"]


def test_a_waiver_covers_only_its_own_code(tmp_path):
    model = of_x(tmp_path / "model", lambda x: x - tf.reduce_mean(x))
    waived = validate(model, tmp_path / "out", NUMBERS, waive="depends-on-batch")
    assert waived["blessed"]
    assert codes(waived["findings"]) == {"depends-on-batch"}
    assert not validate(model, tmp_path / "out", waive="output-not-finite")["blessed"]


def test_an_allowed_op_runs_where_a_relative_path_finds_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paths = {"absolute": write_vocabulary(tmp_path), "relative": "regions.txt"}
    found = {}
    for name, path in paths.items():
        model = of_x(
            tmp_path / name, lambda x, path=path: after(tf.debugging.Assert(tf.io.read_file(path) != "", [x]), x)
        )
        found[name] = codes(validate(model, tmp_path / "out", allow_ops=["ReadFile"])["findings"])
    assert found == {"absolute": set(), "relative": {"call-failed"}}


def test_inputs_take_features_of_other_names_from_any_csv(plain, tmp_path):
    (tmp_path / "rows.csv").write_text("height;name\n1,5;a\n2,5;b\n")
    options = InputOptions(delimiter=";", decimal_mark=",")
    verdict = validate(
        plain, tmp_path / "out", tmp_path / "rows.csv", input_features={"x": "height"}, input_options=options
    )
    assert (verdict["findings"], verdict["measurements"]["examples"]) == ([], 2)


def test_rows_without_a_label_do_not_refuse_the_model(exported, tmp_path):
    unlabelled = {name: value for name, value in ROWS[0].items() if name != "label"}
    verdict = validate(exported, tmp_path / "out", write_examples(tmp_path / "examples", [*ROWS, unlabelled]))
    assert verdict["blessed"]
    assert verdict["measurements"]["examples"] == len(ROWS) + 1


def test_an_example_that_the_parser_refuses_refuses_the_model(tmp_path):
    examples = write_examples(tmp_path / "examples", [{"p": 0.5}, {"q": 0.5}, {"p": 0.5}])
    [finding] = errors(validate(save_echo_model(tmp_path / "model"), tmp_path / "out", examples))
    assert finding["code"] == "call-failed"
    assert "row 2" in finding["message"]


def test_a_signature_that_the_examples_cannot_feed_is_still_called(tmp_path):
    module = tf.Module()
    module.good = tf.function(lambda x: {"y": x + 1}, input_signature=[tf.TensorSpec([None])])
    module.bad = tf.function(lambda z: {"y": z / 0}, input_signature=[tf.TensorSpec([None])])
    tf.saved_model.save(module, str(tmp_path / "model"), signatures={"good": module.good, "bad": module.bad})
    found = validate(tmp_path / "model", tmp_path / "out", NUMBERS)["findings"]
    assert [(each["code"], each["place"]) for each in found] == [
        ("output-not-finite", 'signature "bad", output "y"'),
        ("signature-not-fed", 'signature "bad"'),
    ]


def test_every_dense_type_passes_through_the_c_api(tmp_path):
    types = [tf.bool, tf.uint8, tf.int16, tf.uint64, tf.float16, tf.bfloat16, tf.float64, tf.complex64, tf.string]
    specs = [tf.TensorSpec([None, 2], dtype, dtype.name) for dtype in types]
    model = save_function(tmp_path / "model", lambda *values: {v.dtype.name: v for v in values}, *specs)
    assert validate(model, tmp_path / "out")["findings"] == []


def write_cut_examples(path):
    write_examples(path, NUMBERS * 50)
    path.write_bytes(path.read_bytes()[:-5])


@pytest.mark.parametrize(
    ("write", "said"),
    [
        (lambda path: write_examples(path, [{"xs": 1.0}]), 'did you mean "xs"'),
        (lambda path: write_examples(path, [*NUMBERS, {"x": [1.0, 2.0]}]), "row 201"),
        (lambda path: path.write_bytes(b""), "no rows"),
        (write_cut_examples, "examples.tfrecord"),
    ],
)
def test_faulty_examples_are_exit_2(write, said, plain, tmp_path, capsys):
    write(tmp_path / "examples.tfrecord")
    assert main(["validate", plain, "--examples", tmp_path / "examples.tfrecord", "--output", tmp_path / "out"]) == 2
    assert said in capsys.readouterr().err
    assert not list(tmp_path.glob("out/INFRA_*"))


def test_a_record_that_is_no_example_is_the_fault_of_the_data(tmp_path):
    model = save_function(
        tmp_path / "model",
        lambda records: tf.io.parse_example(records, {"x": tf.io.FixedLenFeature([2], tf.float32)}),
        tf.TensorSpec([None], tf.string),
    )
    with pytest.raises(InputError, match="row 2401"):
        Validator(model, [*RECORDS * 200, b"\xff no example"]).run(tmp_path / "out")


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--waive", "crash"], "cannot be waived"),
        (["--waive", "depends-on-bach"], '"depends-on-batch"'),
        (["--allow-op", "Readfile"], '"ReadFile"'),
        (["--time-limit", "0"], "above 0"),
        (["--max-p99-ms", "nan"], "above 0"),
        (["--tags", "train"], "serve"),
        (["--baseline", "nowhere"], "baseline"),
        (["--op-library", "nowhere.so"], "nowhere.so"),
        (["--op-module", "nowhere"], "nowhere"),
        (["--feature", "x=height"], "there are none"),
        (["--exmaples", "rows.csv"], "--exmaples"),
    ],
)
def test_wrong_arguments_are_exit_2(flags, said, plain, tmp_path, capsys):
    assert main(["validate", plain, "--output", tmp_path / "out", *flags]) == 2
    assert said in capsys.readouterr().err
