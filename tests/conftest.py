import os
from pathlib import Path

import pytest
from hypothesis import settings

# Cloud clients otherwise look for credentials on the network.
os.environ.update(NO_GCE_CHECK="true", AWS_EC2_METADATA_DISABLED="true", DO_NOT_TRACK="true")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def reference_folder(name):
    folder = Path(__file__).resolve().parents[2] / "shared" / name
    if not folder.is_dir():
        pytest.skip(f"the reference data in ../shared/{name} is absent")
    return folder


@pytest.fixture(scope="session")
def corpus():
    return reference_folder("corpus")


@pytest.fixture(scope="session")
def parity():
    return reference_folder("parity")
