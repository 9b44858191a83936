"""Object stores on loopback. The clients' searches for credentials are switched off in ../conftest.py."""

import os
import socket
import subprocess
import sys
import time
import uuid

import pytest

_GCS_SERVER = """
import sys, threading
from gcp_storage_emulator.server import create_server
create_server("127.0.0.1", int(sys.argv[1]), in_memory=True, default_bucket="bucket").start()
threading.Event().wait()
"""


def serve(*arguments):
    """Runs Python with these arguments and a free port, and yields the address once it answers."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, *arguments, str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while True:
                assert server.poll() is None, f"the server did not start: {command}"
                with socket.socket() as client:
                    if client.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


@pytest.fixture(scope="session")
def s3_endpoint():
    import boto3

    for endpoint in serve("-m", "moto.server", "--host", "127.0.0.1", "--port"):
        with pytest.MonkeyPatch.context() as patch:
            for name, value in {
                "AWS_ENDPOINT_URL": endpoint,
                "AWS_ACCESS_KEY_ID": "test",
                "AWS_SECRET_ACCESS_KEY": "test",
                "AWS_DEFAULT_REGION": "us-east-1",
                "AWS_CONFIG_FILE": os.devnull,
                "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
                "no_proxy": "127.0.0.1,localhost",
            }.items():
                patch.setenv(name, value)
            for name in ("AWS_PROFILE", "AWS_ENDPOINT_URL_S3", "AWS_SESSION_TOKEN"):
                patch.delenv(name, raising=False)
            boto3.client("s3", endpoint_url=endpoint).create_bucket(Bucket="bucket")
            yield endpoint


@pytest.fixture(scope="session")
def gs_endpoint():
    for endpoint in serve("-c", _GCS_SERVER):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("STORAGE_EMULATOR_HOST", endpoint)
            patch.setenv("no_proxy", "127.0.0.1,localhost")
            yield endpoint


@pytest.fixture(params=["s3", "gs"])
def store_folder(request):
    """An empty folder on each store."""
    request.getfixturevalue(f"{request.param}_endpoint")
    return f"{request.param}://bucket/{uuid.uuid4().hex}"
