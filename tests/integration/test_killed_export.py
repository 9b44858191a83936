"""An export that is killed leaves no artifact, and the next one into the same folder succeeds."""

import signal
import subprocess
import sys

import pytest
from export_sources import Scorer, write_vocabulary

from graphgate.components.exporter import Exporter
from graphgate.core.artifacts import Artifact
from graphgate.core.errors import InputError

# The child kills itself just after a given file reaches a given place.
CHILD = """
import os, signal, sys
from graphgate.core import storage
from graphgate.pipelines.cli import main

source, output, moment = sys.argv[1:]
move_file = storage.move_file

def move_then_die(old, new):
    move_file(old, new)
    is_staged = storage.WORK_PREFIX in new
    if new.endswith("Format-Serving/saved_model.pb") and is_staged == (moment == "staging"):
        os.kill(os.getpid(), signal.SIGKILL)

storage.move_file = move_then_die
main(["export", source, "--output", output])
"""


@pytest.mark.parametrize("moment", ["staging", "committing"])
def test_a_killed_export_is_no_artifact_and_can_be_repeated(tmp_path, moment):
    source = Exporter(Scorer(write_vocabulary(tmp_path))).run(tmp_path / "source")
    output = tmp_path / "export"
    Exporter(source).run(output)  # an earlier artifact, whose manifest must not vouch for a mixture of files

    child = subprocess.run([sys.executable, "-c", CHILD, source, output, moment], capture_output=True, text=True)
    assert child.returncode == -signal.SIGKILL, child.stderr[-2000:]
    with pytest.raises(InputError, match="is not an artifact"):
        Artifact.open(output)

    artifact = Exporter(source).run(output)
    artifact.verify()
    left = {str(path.relative_to(output)) for path in output.rglob("*") if path.is_file()}
    assert left == {*artifact.files, "artifact.json"}
