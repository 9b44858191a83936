import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from storage_contract import blessed_model
from toy_pipeline import CONFIG, save_model, steps, write_pipeline

from graphgate.components.evaluator import Evaluator
from graphgate.components.pusher import Pusher
from graphgate.core.artifacts.versions import list_versions
from graphgate.core.errors import InputError
from graphgate.core.models.locating import model_hash
from graphgate.pipelines.cli import main
from graphgate.pipelines.dag import load_pipeline, read_lineage


def summary(run):
    return {name: "reused" if step.reused else step.status for name, step in run.steps.items()}


@pytest.fixture
def gate_only(tmp_path):
    """Evaluate and push: the quickest pipeline that has a baseline."""
    chosen = {name: steps()[name] | {"model": "model"} for name in ("evaluate", "push")}
    chosen["push"]["blessings"] = {"from": "evaluate"}
    save_model(tmp_path / "model")
    return load_pipeline(write_pipeline(tmp_path, chosen))


def test_a_model_is_pushed_a_repeat_reuses_everything_and_a_broken_model_is_not_evaluated(tmp_path, capsys):
    folder = tmp_path / "a [1]"
    file = write_pipeline(folder)
    shutil.move(save_model(tmp_path / "saved"), folder / "model")
    first = load_pipeline(file).run()
    assert summary(first) == dict.fromkeys(["export", "validate", "evaluate", "push"], "done")
    assert model_hash(folder / "serving") == model_hash(first.steps["export"].artifact)
    assert json.loads(Path(first.path, "run.json").read_text())["report"] == first.report
    assert "region" in Path(first.report).read_text()

    again = load_pipeline(file).run()
    assert summary(again) == {"export": "reused", "validate": "reused", "evaluate": "reused", "push": "done"}
    assert len(os.listdir(folder / "serving")) == 1

    assert main(["run", file, "--lineage"]) == 0
    assert "rows.csv" in capsys.readouterr().out

    chosen = {name: step | {"model": "nan"} for name, step in steps().items() if name != "export"}
    shutil.move(save_model(tmp_path / "saved", scale=float("nan")), folder / "nan")
    refused = load_pipeline(write_pipeline(folder, chosen)).run()
    assert summary(refused) == {"validate": "refused", "evaluate": "skipped", "push": "skipped"}
    findings = json.loads(Path(refused.refusal.artifact, "verdict.json").read_text())["findings"]
    assert findings[0]["code"] in Path(refused.report).read_text()
    assert len(os.listdir(folder / "serving")) == 1


def test_the_baseline_is_the_latest_pushed_model_and_a_refusal_says_why(gate_only, tmp_path, capsys):
    gate_only.run()
    save_model(tmp_path / "model", scale=0.99)
    second = gate_only.run()
    old, new = list_versions(str(tmp_path / "serving"))
    assert summary(gate_only.run()) == {"evaluate": "reused", "push": "done"}

    save_model(tmp_path / "model", harmful=True)
    assert main(["run", str(tmp_path / "pipeline.yaml")]) == 3
    said = capsys.readouterr().out
    assert "REFUSED by evaluate: 2 of 4 checks failed" in said
    assert "push (skipped: evaluate refused the model)" in said

    shutil.rmtree(tmp_path / "work")
    lineage = read_lineage(tmp_path / "serving")
    (blessing,) = lineage.blessings
    assert (lineage.version, blessing.baseline_version) == (new.number, old.number)
    assert blessing.inputs == second.steps["evaluate"].artifact.inputs
    assert {"model", "baseline", "examples", "config"} <= set(blessing.inputs)
    assert read_lineage(old.path).blessings[0].baseline_version is None


def test_a_step_runs_again_when_its_data_changes_its_artifact_is_damaged_or_on_request(gate_only, tmp_path):
    artifact = gate_only.run().steps["evaluate"].artifact
    Path(artifact, "verdict.json").write_text("{}")
    assert summary(gate_only.run())["evaluate"] == "done"
    assert summary(gate_only.run(rerun=["evaluate"]))["evaluate"] == "done"
    with open(tmp_path / "rows.csv", "a") as rows:
        rows.write("0.9,1,south\n")
    assert gate_only.run().steps["evaluate"].artifact.properties["rows"] == 9
    with pytest.raises(InputError, match='did you mean "evaluate"'):
        gate_only.run(rerun=["evalute"])


def test_a_model_replaced_while_a_step_starts_is_not_remembered_as_the_old_one(gate_only, tmp_path, monkeypatch):
    shutil.copytree(tmp_path / "model", tmp_path / "first")
    run = Evaluator.run

    def retrain_then_run(*arguments):
        save_model(tmp_path / "model", scale=0.0)
        return run(*arguments)

    measure = replace(gate_only, steps={"evaluate": replace(gate_only.steps["evaluate"], baseline=None)})
    with monkeypatch.context() as patch:
        patch.setattr(Evaluator, "run", retrain_then_run)
        measure.run()
    shutil.rmtree(tmp_path / "model")
    os.rename(tmp_path / "first", tmp_path / "model")
    assert measure.run().steps["evaluate"].artifact.inputs["model"] == model_hash(tmp_path / "model")


def test_an_evaluation_with_no_thresholds_stops_nothing_but_blesses_nothing(gate_only, tmp_path):
    (tmp_path / "gate.pbtxt").write_text(CONFIG.partition("metrics_specs")[0])
    run = gate_only.run()
    assert summary(run) == {"evaluate": "done", "push": "refused"}
    assert "no thresholds" in run.refusal.reason
    assert not (tmp_path / "serving").exists()
    assert not replace(gate_only, steps={"evaluate": replace(gate_only.steps["evaluate"], baseline=None)}).run().refused


def test_a_model_pushed_during_the_run_is_not_overtaken_unseen(gate_only, tmp_path):
    rival, blessing = blessed_model(str(tmp_path), "rival")
    run = gate_only.run(on_step=lambda step: Pusher(rival, [blessing], tmp_path / "serving").run())
    assert "changed after this model was compared" in run.steps["push"].reason
    assert len(os.listdir(tmp_path / "serving")) == 1


def test_lineage_is_not_made_up(tmp_path):
    with pytest.raises(InputError, match="nothing has been pushed"):
        read_lineage(tmp_path)
    model, blessing = blessed_model(str(tmp_path))
    with pytest.raises(InputError, match="not pushed by graphgate"):
        read_lineage(model)
    Path(Pusher(model, [blessing], tmp_path / "serving").run(), "variables/data").write_text("swapped")
    with pytest.raises(InputError, match="was changed"):
        read_lineage(tmp_path / "serving")
