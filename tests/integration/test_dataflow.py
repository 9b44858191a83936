"""Submissions to a mock of the service, whose staged jobs are replayed with nothing of ours but the staged wheel."""

import contextlib
import json
import os
import shutil
import site
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest
from apache_beam.runners.dataflow.dataflow_runner import DataflowPipelineResult
from dataflow_mock import mock_dataflow
from google.cloud.dataflow import JobState
from pandas.testing import assert_frame_equal
from same_pipeline import SamePipeline
from toy_pipeline import ROWS, save_model, write_pipeline

from graphgate.core.artifacts import Artifact
from graphgate.core.results.loading import load_evaluation
from graphgate.pipelines.cli import main
from graphgate.pipelines.dag import load_pipeline

CHECKOUT = Path(__file__).parents[2]
DEPLOY = CHECKOUT / "deploy"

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


def install(wheel, folder):
    """A fresh environment. It borrows the dependencies' folder, but not its .pth files, which lead to the checkout."""
    venv.create(folder, symlinks=True)
    python = folder / "bin/python"
    pip = [sys.executable, "-m", "pip", "--python", python, "--disable-pip-version-check"]
    subprocess.run([*pip, "install", "--quiet", "--no-index", "--no-deps", wheel], check=True)
    (packages,) = folder.glob("lib/python*/site-packages")
    (packages / "dependencies.pth").write_text("\n".join(site.getsitepackages()))
    return python


class Worker:
    def __init__(self, folder):
        self.folder, self.python = folder, None

    def replay(self, job):
        staged = Path(job["environment"]["sdkPipelineOptions"]["options"]["pipelineUrl"])
        (wheel,) = staged.parent.glob("graphgate-*.whl")
        self.python = self.python or install(wheel, self.folder)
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


def test_the_whole_pipeline_runs_from_its_staged_jobs_with_its_files_on_gcs(
    service, worker, gs_endpoint, tmp_path, capsys
):
    example = load_pipeline(CHECKOUT / "configs/dataflow_pipeline.yaml").beam_args
    pipeline = SamePipeline("gs://bucket/dataflow", tmp_path)
    service.on_submit = worker.replay
    pipeline.push_the_first_model()
    pipeline.refuse_the_harmful_model([*example, *service.flags])
    assert len(service.jobs) == 3
    assert "Dataflow job job-3" in capsys.readouterr().err
    for job in service.jobs:
        (pool,) = job["environment"]["workerPools"]
        assert f"--sdk_container_image={pool['sdkHarnessContainerImages'][0]['containerImage']}" in example


def test_an_installed_wheel_stages_what_a_build_would_make(tmp_path):
    """A git URL is installed by way of the same wheel. The other tests stage from an editable installation."""
    for layer in ("core", "components", "pipelines"):
        shutil.copytree(CHECKOUT / layer, tmp_path / "source" / layer)
    for name in ("pyproject.toml", "setup.py", "README.md", "LICENSE"):
        shutil.copy(CHECKOUT / name, tmp_path / "source")
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path / "built"]
    subprocess.run([*build, tmp_path / "source"], check=True, stdout=subprocess.DEVNULL)
    shutil.rmtree(tmp_path / "source")
    (built,) = (tmp_path / "built").iterdir()
    stage = "from graphgate.components.running.wheel import write_wheel; write_wheel('.')"
    subprocess.run([install(built, tmp_path / "launcher"), "-I", "-c", stage], cwd=tmp_path, check=True)

    def package(wheel):
        with zipfile.ZipFile(wheel) as archive:
            return {name: archive.read(name) for name in archive.namelist() if name.startswith("graphgate/")}

    assert "graphgate/core/results/report/assets/report.html" in package(built)
    assert package(tmp_path / built.name) == package(built)


def test_an_interrupt_cancels_the_job(service, evaluate, monkeypatch):
    def interrupt(result):
        raise KeyboardInterrupt

    monkeypatch.setattr(DataflowPipelineResult, "wait_until_finish", interrupt)
    service.state = "JOB_STATE_RUNNING"
    with contextlib.suppress(KeyboardInterrupt):
        main(["evaluate", *evaluate, "--output=out", *service.flags])
    assert [JobState(update["requestedState"]) for update in service.updates] == [JobState.JOB_STATE_CANCELLED]
    assert not os.path.exists("out")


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
