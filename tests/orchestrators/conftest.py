import pytest
from orchestrated import CANDIDATES, run_references


@pytest.fixture(scope="session")
def inputs(tmp_path_factory):
    """Holds rows.csv and gate.pbtxt, once `references` has run."""
    return tmp_path_factory.mktemp("inputs")


@pytest.fixture(scope="session")
def references(inputs):
    return run_references(inputs, CANDIDATES)
