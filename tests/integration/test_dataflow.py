"""Submissions to a mock of the service, whose staged jobs are replayed with nothing of ours but the staged wheel."""

import json
import os
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from dataflow_mock import mock_dataflow
from pandas.testing import assert_frame_equal
from toy_pipeline import ROWS, save_model, write_pipeline

from graphgate.core.artifacts import Artifact
from graphgate.core.results.loading import load_evaluation
from graphgate.pipelines.cli import main
from graphgate.pipelines.dag import read_lineage

DEPLOY = Path(__file__).parents[2] / "deploy"

REPLAY = """
import sys
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.portability import python_urns
from apache_beam.portability.api import beam_runner_api_pb2
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

with open(sys.argv[1], "rb") as staged:
    pipeline = beam_runner_api_pb2.Pipeline.FromString(staged.read())
for environment in pipeline.components.environments.values():
    environment.urn = python_urns.EMBEDDED_PYTHON
    environment.ClearField("payload")
    environment.ClearField("dependencies")
FnApiRunner().run_via_runner_api(pipeline, PipelineOptions([])).wait_until_finish()
ours = [module.__file__ for name, module in sys.modules.items() if name.startswith("graphgate.")]
assert ours and all(file.startswith(sys.prefix) for file in ours), ours
"""


class Worker:
    """A fresh environment. It borrows the dependencies' folder, but not its .pth files, which lead to the checkout."""

    def __init__(self, folder):
        self.folder = folder
        venv.create(folder, symlinks=True)
        self.python = folder / "bin/python"
        self.installed = False

    def replay(self, job):
        staged = next(
            value
            for name, value in job["environment"]["sdkPipelineOptions"]["options"].items()
            if name == "pipelineUrl"
        )
        if not self.installed:
            (wheel,) = Path(staged).parent.glob("graphgate-*.whl")
            pip = [sys.executable, "-m", "pip", "--python", self.python, "--disable-pip-version-check"]
            subprocess.run([*pip, "install", "--quiet", "--no-index", "--no-deps", wheel], check=True)
            (packages,) = self.folder.glob("lib/python*/site-packages")
            (packages / "dependencies.pth").write_text("\n".join(site.getsitepackages()))
            self.installed = True
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        subprocess.run([self.python, "-I", "-c", REPLAY, staged], cwd=self.folder, env=environment, check=True)


@pytest.fixture(scope="module")
def worker(tmp_path_factory):
    return Worker(tmp_path_factory.mktemp("worker"))


@pytest.fixture
def service(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "localhost,127.0.0.1")
    (tmp_path / "staging").mkdir()
    with mock_dataflow(tmp_path / "staging") as server:
        yield server


@pytest.fixture
def evaluate(tmp_path, monkeypatch):
    """The flags of an evaluation. They are relative, and the worker runs in another folder."""
    monkeypatch.chdir(tmp_path)
    write_pipeline(tmp_path)
    save_model("model")
    return ["--examples=rows.csv", "--config=gate.pbtxt", "--model=model"]


def assert_same_as_a_local_run(folder, evaluate):
    assert main(["evaluate", *evaluate, "--output=local"]) == 0
    remote, local = load_evaluation(folder), load_evaluation("local")
    assert (remote.blessed, remote.reason) == (local.blessed, local.reason)
    assert len(local.metrics) >= 3
    assert_frame_equal(remote.metrics, local.metrics, check_like=True)


def test_the_whole_pipeline_runs_from_its_staged_jobs(service, worker, evaluate, capsys):
    service.on_submit = worker.replay
    assert main(["run", "pipeline.yaml", *service.flags]) == 0
    assert len(service.jobs) == 3
    assert "Dataflow job job-3" in capsys.readouterr().err
    assert_same_as_a_local_run(read_lineage("serving").blessings[1].path, evaluate)


@pytest.mark.parametrize(
    ("state", "message"), [("JOB_STATE_DONE", "ended without writing"), ("JOB_STATE_FAILED", "job-1 did not succeed")]
)
def test_a_job_that_wrote_no_manifest_is_a_failure_whatever_its_state(service, evaluate, capsys, state, message):
    assert main(["evaluate", *evaluate, "--output=out"]) == 0
    service.state = state
    assert main(["evaluate", *evaluate, "--output=out", *service.flags, "--max_num_workers=7"]) == 1
    assert message in capsys.readouterr().err
    assert not {"BLESSED", "artifact.json"} & set(os.listdir("out"))
    (job,) = service.jobs
    options = job["environment"]["sdkPipelineOptions"]["options"]
    assert (options["project"], int(options["max_num_workers"])) == ("my-project", 7)
    assert not options.get("streaming")


def test_a_fault_that_only_a_worker_sees_is_still_exit_2(service, worker, evaluate, capsys):
    Path("rows.csv").write_text(ROWS + "0.5,1,north\n" * 20_000 + "0.5,,north\n")
    service.on_submit = worker.replay
    assert main(["evaluate", *evaluate, "--output=out", *service.flags]) == 2
    assert len(service.jobs) == 1
    assert "rows.csv" in capsys.readouterr().err


def test_the_flex_launcher_saves_a_job_that_later_writes_the_artifact(service, worker, evaluate, tmp_path):
    flags = [*evaluate, "--output=out"]
    spec = json.loads((DEPLOY / "flex_template.json").read_text())
    assert {flag[2:].partition("=")[0] for flag in flags} <= {parameter["name"] for parameter in spec["parameters"]}
    template = tmp_path / "template.json"
    launch = [sys.executable, DEPLOY / "flex_main.py", *flags, *service.flags, f"--template_location={template}"]
    subprocess.run(launch, check=True)
    assert not service.jobs
    assert Artifact.find("out") is None
    worker.replay(json.loads(template.read_text()))
    assert_same_as_a_local_run("out", evaluate)
