"""The pipeline with everything on a store; killed and resumed; and the examples."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from same_pipeline import SamePipeline
from toy_pipeline import save_model, write_pipeline

from graphgate.components import load_evaluation
from graphgate.core import storage
from graphgate.pipelines.cli import main
from graphgate.pipelines.dag import load_pipeline, read_lineage

CHECKOUT = Path(__file__).parents[2]


def test_data_models_artifacts_and_pushes_on_a_store(store_folder, tmp_path):
    pipeline = SamePipeline(store_folder, tmp_path)
    pipeline.push_the_first_model()
    assert [step.reused for step in load_pipeline(pipeline.file).run().steps.values()] == [True, True, True, False]
    pipeline.refuse_the_harmful_model()


def test_the_same_on_a_disk(tmp_path):
    pipeline = SamePipeline(tmp_path / "pipeline", tmp_path)
    pipeline.push_the_first_model()
    pipeline.refuse_the_harmful_model()


def test_a_run_killed_while_it_evaluates_resumes_there(tmp_path):
    file = write_pipeline(tmp_path)
    save_model(tmp_path / "model")
    script = f"""
import os, signal, sys
from graphgate.pipelines.cli import main

def strike(event, details):
    if event == "os.rename" and "/artifacts/evaluate/" in str(details[1]) and str(details[1]).endswith("verdict.json"):
        os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(strike)
main(["run", {file!r}])
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -signal.SIGKILL
    assert not (tmp_path / "serving").exists()
    run = load_pipeline(file).run()
    assert [name for name, step in run.steps.items() if step.reused] == ["export", "validate"]
    assert run.steps["push"].artifact.properties["pushed"]


def test_the_demo_needs_no_tfx_bsl_and_replaces_only_its_own_files(tmp_path, monkeypatch):
    for name, text in {
        "pipeline.yaml": "# Written by graphgate's demo. The data is synthetic.",
        "notes": "mine",
    }.items():
        storage.write_bytes(f"{tmp_path}/demo/{name}", text.encode())
    storage.write_bytes(f"{tmp_path}/demo/serving/1/saved_model.pb", b"from an earlier demo")
    # Hides it from the Validator's processes too, with the packages that come only with it.
    hiding = b"import sys; sys.modules.update(tfx_bsl=None, tensorflow_serving=None, googleapiclient=None, dill=None)"
    storage.write_bytes(f"{tmp_path}/site/sitecustomize.py", hiding)
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}/site", prepend=os.pathsep)
    command = [sys.executable, CHECKOUT / "examples/demo.py", "demo"]
    said = subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True).stdout
    assert "synthetic" in said
    first, second = (json.loads(path.read_text()) for path in sorted(tmp_path.glob("demo/pipeline/runs/*/run.json")))
    assert (first["refused"], second["refused"]) == (False, True)
    checks = load_evaluation(second["steps"]["evaluate"]["artifact"]).checks
    assert set(checks.query("outcome == 'failed'")["slice"]) == {"region=islands"}
    assert len(list(tmp_path.glob("demo/serving/*"))) == 1
    assert (tmp_path / "demo/notes").exists()


def test_the_taxi_pipeline(corpus, tmp_path):
    data = corpus / "data/taxi/simple/data.csv"
    subprocess.run([sys.executable, CHECKOUT / "examples/train_taxi.py", data, tmp_path / "demo/taxi"], check=True)
    shutil.copytree(CHECKOUT / "configs", tmp_path / "configs")
    assert main(["run", f"{tmp_path}/configs/taxi_pipeline.yaml"]) == 0
    assert read_lineage(tmp_path / "demo/taxi/serving").blessings[1].properties["rows"] > 4000
