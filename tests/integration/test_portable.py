"""Beam's portable job service with an external worker pool: the route to Flink and Spark."""

import subprocess
import sys

import engines
import pytest

# Beam gives workers this machine's name to call back on.
_JOB_SERVICE = """
import socket, sys
from apache_beam.runners.portability.local_job_service import LocalJobServicer
socket.getfqdn = lambda *_: "localhost"
service = LocalJobServicer(sys.argv[1])
print(f"localhost:{service.start_grpc_server()}", flush=True)
sys.stdin.read()
"""
# Beam's `worker_pool_main` listens on every interface, and starts processes anew for each job. These are threads.
_WORKER_POOL = """
import sys
from apache_beam.runners.worker.worker_pool_main import BeamFnExternalWorkerPoolServicer
address, server = BeamFnExternalWorkerPoolServicer.start()
print(address, flush=True)
sys.stdin.read()
"""


def serve(script, log, *arguments):
    """Yields the address that the script prints."""
    command, pipes = [sys.executable, "-c", script, *arguments], {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with pytest.MonkeyPatch.context() as patch, log.open("w") as errors:
        engines.share_support_modules(patch)
        with subprocess.Popen(command, stderr=errors, text=True, **pipes) as server:
            try:
                address = server.stdout.readline().strip()
                assert address, log.read_text()
                yield address
            finally:
                server.kill()


@pytest.fixture(scope="module")
def job_service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("job_service")
    yield from serve(_JOB_SERVICE, folder / "log", folder)


@pytest.fixture(scope="module")
def worker_pool(tmp_path_factory):
    yield from serve(_WORKER_POOL, tmp_path_factory.mktemp("worker_pool") / "log")


@pytest.fixture
def flags(job_service, worker_pool):
    return [
        "--runner=PortableRunner",
        f"--job_endpoint={job_service}",
        "--environment_type=EXTERNAL",
        f"--environment_config={worker_pool}",
        "--direct_num_workers=2",
    ]


def test_the_same_pipeline(flags, tmp_path, monkeypatch):
    engines.check_the_same_pipeline(flags, tmp_path, monkeypatch)


def test_ranking_and_intervals(flags, tmp_path):
    engines.check_ranking_and_intervals(flags, tmp_path)


@engines.each_command
def test_bad_input_far_past_the_sample(command, flags, tmp_path, monkeypatch, capfd):
    engines.check_bad_input_far_past_the_sample(command, flags, tmp_path, monkeypatch, capfd)
