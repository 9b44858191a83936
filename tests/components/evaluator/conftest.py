import pytest
from example_files import write_examples
from known_cases import BINARY, save_echo_model


@pytest.fixture(scope="session")
def echo(tmp_path_factory):
    return save_echo_model(tmp_path_factory.mktemp("echo"))


@pytest.fixture(scope="session")
def binary(tmp_path_factory):
    return write_examples(tmp_path_factory.mktemp("binary") / "data.tfrecord", BINARY)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "evaluation"
