import dataclasses
import os
from pathlib import Path

import pytest
from toy_pipeline import steps, write_pipeline

from graphgate.components.evaluator import Evaluator
from graphgate.components.pusher import Pusher
from graphgate.core.errors import InputError
from graphgate.pipelines.cli import main
from graphgate.pipelines.dag import From, LatestPushed, load_pipeline, loading
from graphgate.pipelines.dag.wiring import MAKES, check_wiring

CONFIGS = Path(__file__).parents[3] / "configs"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "model").mkdir()
    return tmp_path


def test_paths_start_from_the_files_folder_and_references_stay_references(folder):
    pipeline = load_pipeline(write_pipeline(folder))
    assert pipeline.root == f"{folder}/work"
    assert pipeline.steps["evaluate"] == Evaluator(
        f"{folder}/rows.csv", f"{folder}/gate.pbtxt", From("export"), LatestPushed("push")
    )
    assert pipeline.steps["push"] == Pusher(From("export"), [From("validate"), From("evaluate")], f"{folder}/serving")


def test_values_as_people_write_them(folder):
    text = """\ufeffroot: ~/work
steps:
  2024:
    component: evaluate
    examples: [a.csv, "gs://bucket/b-*.csv"]
    model: {new: 1.10, old: "package.module:predict"}
    label: 1
    slices: region
    discover: yes
  export: {source: m.keras, input_options: {delimiter: ";"}}
"""
    (folder / "p.yaml").write_bytes(text.replace("\n", "\r\n").encode())
    pipeline = load_pipeline(folder / "p.yaml")
    assert pipeline.root == os.path.expanduser("~/work")
    assert pipeline.steps["export"].input_options.delimiter == ";"
    assert pipeline.steps["2024"] == Evaluator(
        [f"{folder}/a.csv", "gs://bucket/b-*.csv"],
        model={"new": f"{folder}/1.10", "old": "package.module:predict"},
        label="1",
        slices=["region"],
        discover=True,
    )


def test_steps_run_in_a_safe_order_however_they_are_listed(folder):
    pipeline = load_pipeline(write_pipeline(folder, dict(reversed(steps().items()))))
    assert pipeline.check() == ["export", "validate", "evaluate", "push"]


@pytest.mark.parametrize(
    ("step", "change", "message"),
    [
        ("evaluate", {"confg": "x"}, 'did you mean "config"? (steps.evaluate)'),
        ("evaluate", {"baseline": None}, "steps.evaluate.baseline has no value"),
        ("evaluate", {"baseline": {"latest_push": "push"}}, "steps.evaluate.baseline must be a path"),
        ("evaluate", {"discover": "maybe"}, "steps.evaluate.discover must be true or false"),
        ("evaluate", {"component": "evalute"}, 'did you mean "evaluate"'),
        ("evaluate", {"model": {"from": "exprot"}}, 'did you mean "export"? (steps.evaluate.model)'),
        ("evaluate", {"model": {"from": "validate"}}, "makes a Validation, but a Model is needed"),
        ("evaluate", {"examples": {"from": "export"}}, "examples cannot come from another step"),
        ("evaluate", {"model": {"latest_pushed": "push"}}, "can only be a baseline"),
        ("evaluate", {"baseline": {"latest_pushed": "export"}}, "must name a push step"),
        ("evaluate", {"model": "model"}, 'step "evaluate" does not judge the model that "push" pushes'),
        ("evaluate", {"examples": "absent.csv"}, 'step "evaluate": no data file matches'),
        ("evaluate", {"config": "absent.pbtxt"}, 'step "evaluate": there is no file'),
        ("evaluate", {"baseline": "absent"}, "absent does not exist"),
        ("evaluate", {"config": {"metrics_specs": {"metrics": {"class_name": "Precison"}}}}, '"Precision"'),
        ("push", {"blessings": [{"from": "export"}]}, "a Validation or an Evaluation is needed"),
        ("validate", {"max_p99_ms": -1}, "above 0 (steps.validate)"),
        ("push", {"blessings": []}, "at least one blessing"),
        ("push", {"destination": "rows.csv"}, "is a file"),
        ("export", {"source": {"from": "export"}}, "in a circle"),
        ("export", {"sample_rows": 1.5}, "must be a whole number"),
        ("../up", {"component": "export", "source": "model"}, "cannot name a step"),
        ("more", {"component": "export"}, '"source" is missing (steps.more)'),
    ],
)
def test_a_fault_is_found_before_anything_runs(folder, capsys, step, change, message):
    chosen = steps()
    chosen[step] = chosen.get(step, {}) | change
    assert main(["run", write_pipeline(folder, chosen)]) == 2
    assert message in capsys.readouterr().err
    assert not (folder / "work").exists()


@pytest.mark.parametrize(
    "text", ["", "[]", "root: a", "root: a\nsteps: [a]", "root: a\nsteps: {}", "a: [", "root: a\nsteps: {push: 1}"]
)
def test_a_file_that_is_no_pipeline_is_an_input_error(tmp_path, text):
    (tmp_path / "p.yaml").write_text(text)
    with pytest.raises(InputError):
        load_pipeline(tmp_path / "p.yaml").check()


def test_a_baseline_that_dataflows_workers_could_not_reach_is_found_before_the_first_job(folder):
    pipeline = load_pipeline(write_pipeline(folder))
    flags = ["--runner=DataflowRunner", "--project=my-project", "--region=us-central1", "--temp_location=gs://bucket/t"]
    with pytest.raises(InputError, match="serving is on this machine"):
        pipeline.check(flags)


def test_every_field_of_every_component_has_a_type_that_the_reader_can_follow():
    for component in MAKES:
        for field in dataclasses.fields(component):
            assert field.name in loading._HINTS or not isinstance(field.type, str), (component, field.name)


@pytest.mark.parametrize("name", ["taxi_pipeline.yaml", "dataflow_pipeline.yaml"])
def test_the_example_pipelines_are_wired_and_their_config_is_valid(name):
    pipeline = load_pipeline(CONFIGS / name)
    assert check_wiring(pipeline.steps) == ["export", "validate", "evaluate", "push"]
    assert dataclasses.replace(pipeline.steps["evaluate"], model="a", baseline="b").task().config.slicing_specs
