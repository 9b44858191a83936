"""Slice discovery through the whole job."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from example_files import write_examples
from known_cases import by_slice, config
from reporting import words_of

from graphgate.components import evaluate
from graphgate.pipelines.cli import main

ROWS = 30_000
STORED = 'model_specs { label_key: "label" prediction_key: "p" }'
PLANTED = {"channel": 7, "region": "r3"}


def calibrated(seed=0):
    """Rows on which the scores `p` are right, and have nothing to do with the features."""
    rng = np.random.default_rng(seed)
    p = 1 / (1 + np.exp(-rng.normal(0, 2, ROWS)))
    return pd.DataFrame(
        {
            "trip_id": [f"t{i}" for i in range(ROWS)],
            "region": rng.choice([f"r{i}" for i in range(10)], ROWS),
            "channel": rng.integers(0, 10, ROWS),
            "fare": rng.random(ROWS),
            "p": p,
            "label": (rng.random(ROWS) < p).astype(int),
        }
    )


def planted(frame):
    return (frame["region"] == "r3") & (frame["channel"] == 7)


def wrong_in(frame, rows):
    return frame.assign(p=frame["p"].where(~rows, 1 - frame["p"]))


def log_loss(frame):
    return -np.log(frame["p"].where(frame["label"] == 1, 1 - frame["p"]))


def discovered(folder):
    return json.loads(Path(folder, "discovered_slices.json").read_text())


def test_a_planted_pair_is_found_behind_a_model_and_across_files(echo, tmp_path, out):
    frame = wrong_in(frame := calibrated(), planted(frame))
    for shard in range(3):
        write_examples(tmp_path / f"data-{shard}.tfrecord", frame[shard::3].to_dict("list"))
    (tmp_path / "config.pbtxt").write_text('discovery { features: ["region", "channel", "fare"] }')
    arguments = ["--model", echo, "--label", "label", "--config", tmp_path / "config.pbtxt"]
    assert main(["evaluate", "--examples", tmp_path / "data-*", "--output", out, *arguments]) == 0

    (found,) = discovered(out)
    loss, inside = log_loss(frame), planted(frame)
    assert (found["slice"], found["size"]) == (PLANTED, inside.sum())
    assert found["effect"] == pytest.approx(loss[inside].mean() - loss[~inside].mean(), rel=1e-4)
    assert "a weak spot: channel=7, region=r3" in words_of((out / "report.html").read_text())


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_the_config_to_paste_gives_the_same_rows(tmp_path, out, kind):
    frame = wrong_in(frame := calibrated(), (frame["region"] == "r3") & (frame["fare"] >= 0.7))
    getattr(frame, f"to_{kind}")(data := tmp_path / f"data.{kind}", index=False)
    found = discovered(evaluate(data, out, config=config(STORED), discover=True))[0]
    assert found["slice"].keys() == {"region", "fare"}

    again = evaluate(data, out, config=config(STORED + found["config"], ["ExampleCount", "BinaryCrossentropy"]))
    (name,) = (name for name in by_slice(again, "example_count") if found["slice"]["fare"] in name)
    assert by_slice(again, "example_count")[name] == found["size"]
    assert by_slice(again, "binary_crossentropy")[name] == pytest.approx(found["loss"], rel=1e-4)
    assert not (out / "discovered_slices.json").exists()
    assert "Discovered slices" not in words_of((out / "report.html").read_text())


def test_noise_gives_nothing_though_labels_and_scores_tell_the_loss(out):
    assert discovered(evaluate(calibrated(), out, label="label", prediction="p", discover=True)) == []
    assert "found no slice" in words_of((out / "report.html").read_text())


def test_a_regression_from_the_baseline_is_found(out):
    frame = calibrated()
    frame["old"] = frame["p"].where(~planted(frame), 0.01 + 0.98 * frame["label"])
    specs = """model_specs { name: "new" label_key: "label" prediction_key: "p" }
        model_specs { name: "old" label_key: "label" prediction_key: "old" is_baseline: true }"""
    (found,) = discovered(evaluate(frame, out, config=config(specs), discover=True))
    assert (found["kind"], found["slice"]) == ("regression", PLANTED)


def test_regression_models_are_searched_by_squared_error(out):
    frame = calibrated()
    frame["label"] = frame["p"] + np.random.default_rng(1).normal(size=ROWS) * np.where(planted(frame), 3, 1)
    (found,) = discovered(evaluate(frame, out, config=config(STORED, ["MeanSquaredError"]), discover=True))
    assert found["slice"] == PLANTED
    assert found["loss"] == pytest.approx(((frame["label"] - frame["p"])[planted(frame)] ** 2).mean(), rel=1e-4)


def test_no_slice_under_min_slice_size_is_shown(out):
    frame = wrong_in(frame := calibrated(), planted(frame))
    settings = config(STORED + "options { min_slice_size { value: 1000 } }")
    assert min(found["size"] for found in discovered(evaluate(frame, out, config=settings, discover=True))) >= 1000
