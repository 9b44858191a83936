"""The Kubeflow Pipelines adapter under KFP's local runner."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from kfp import compiler, dsl, local
from orchestrated import (
    EXAMPLES,
    ROWS,
    assert_same_evaluation,
    assert_same_push,
    assert_same_validation,
    run_references,
)

from graphgate.components import InputError, load_evaluation
from graphgate.pipelines.adapters.kfp import Tasks

EXAMPLE = EXAMPLES / "kfp_pipeline.py"
graphgate = Tasks("python", ["--runner=FnApiRunner"])


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    return tmp_path_factory.mktemp("inputs")


@pytest.fixture(scope="module")
def references(inputs):
    return run_references(inputs, ["first", "harmful", "incompatible"])


def only(folder, pattern):
    [path] = folder.rglob(pattern)
    return path


def test_the_example_gives_what_graphgate_run_gives(references, inputs, tmp_path):
    for name, reference in references.items():
        arguments = [reference.source, inputs / "rows.csv", "label", inputs / "gate.pbtxt", tmp_path]
        subprocess.run([sys.executable, EXAMPLE, "run", *arguments], check=True)
        run = (tmp_path / "artifacts").rename(tmp_path / name)
        assert_same_validation(only(run, "validate/validation"), reference)
        assert_same_push(tmp_path / "serving", reference, only(run, "export/model"))
        if not reference.evaluation:
            assert "clients may read it" in only(run, "validate/report").read_text()
            assert "Model refused" in only(run, "evaluate/report").read_text()
            assert not list(run.rglob("results.parquet"))
            continue
        task = only(run, "evaluate/evaluation").parent
        assert_same_evaluation(task / "evaluation", reference)
        assert (task / "report").read_bytes() == (task / "evaluation/report.html").read_bytes()
        assert ("Model refused" if reference.refuser else "Model blessed") in (task / "summary").read_text()

        [logged] = json.loads((task / "executor_output.json").read_text())["artifacts"]["metrics"]["artifacts"]
        auc = load_evaluation(reference.evaluation).metrics.query("metric == 'auc' and slice_values == '{}'")
        expected = auc[auc.model != "baseline"].set_index("is_diff").value
        assert logged["metadata"]["example_count"] == ROWS
        assert logged["metadata"]["auc"] == expected[False]
        assert logged["metadata"].get("auc[diff]") == expected.get(True)


def test_settings_arrive_and_a_broken_model_is_refused_without_failing(references, inputs, tmp_path):
    # KFP names a Dataset's file without an ending, so its format has to be given.
    (tmp_path / "dataset").write_bytes((inputs / "rows.csv").read_bytes())
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken/saved_model.pb").write_bytes(b"cut short")
    config = {"metrics_specs": {"metrics": {"class_name": "AUC", "config": {"num_thresholds": 100}}}}

    @dsl.pipeline
    def pipeline() -> str:
        good = dsl.importer(references["first"].model, dsl.Model).output
        broken = dsl.importer(str(tmp_path / "broken"), dsl.Model).output
        data = {
            "examples": dsl.importer(str(tmp_path / "dataset"), dsl.Dataset).output,
            "input_options": {"format": "csv"},
        }
        graphgate.validate(model=good, batch_size=7, **data)
        refusal = graphgate.evaluate(model=broken, baseline_model=good, config=config, label="label", **data)
        push = graphgate.push(model=broken, evaluation=refusal.outputs["evaluation"], destination=tmp_path / "serving")
        return push.outputs["reason"]

    local.init(local.SubprocessRunner(use_venv=False), pipeline_root=str(tmp_path / "artifacts"))
    assert "is cut short" in pipeline().output
    assert "is cut short" in only(tmp_path, "evaluate/report").read_text()
    assert not (tmp_path / "serving").exists()
    verdict = json.loads(only(tmp_path, "validation/verdict.json").read_text())
    assert (verdict["blessed"], verdict["settings"]["batch_size"]) == (True, 7)


def test_a_compiled_pipeline_installs_nothing_caches_nothing_and_types_its_artifacts(tmp_path):
    compiler.Compiler().compile(runpy.run_path(str(EXAMPLE))["make_pipeline"]("the-image"), f"{tmp_path}/p.yaml")
    text = Path(tmp_path, "p.yaml").read_text()
    spec = yaml.safe_load(text)
    executors = spec["deploymentSpec"]["executors"].values()
    assert [each["container"]["image"] for each in executors if "container" in each] == ["the-image"] * 5
    assert "pip install" not in text
    dags = [each["dag"] for each in (spec["root"], *spec["components"].values()) if "dag" in each]
    cached = [name for dag in dags for name, task in dag["tasks"].items() if task.get("cachingOptions")]
    assert cached == ["importer", "importer-2"]
    outputs = spec["components"]["comp-evaluate"]["outputDefinitions"]["artifacts"]
    assert [outputs[name]["artifactType"]["schemaTitle"] for name in ("metrics", "report")] == [
        "system.Metrics",
        "system.HTML",
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda parameter: {"slice": ["region"]}, 'did you mean "slices"'),
        (lambda parameter: {"weight": parameter}, "give a constant"),
        (lambda parameter: {"config": {"slicing_spec": {}}}, 'did you mean "slicing_specs"'),
    ],
)
def test_a_wrong_argument_is_refused_as_the_pipeline_is_defined(arguments, message):
    def pipeline(parameter: str):
        graphgate.evaluate(examples=dsl.importer("data", dsl.Dataset).output, **arguments(parameter))

    with pytest.raises(InputError, match=message):
        dsl.pipeline(pipeline)
