"""examples/airflow_dag.py under `airflow dags test`. GRAPHGATE_AIRFLOW names Airflow's command."""

import contextlib
import json
import os
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest
from orchestrated import (
    CANDIDATES,
    EXAMPLES,
    assert_same_evaluation,
    assert_same_push,
    assert_same_validation,
)

pytestmark = pytest.mark.skipif("GRAPHGATE_AIRFLOW" not in os.environ, reason="run by `make test-orchestrators`")

STEPS = ["export", "validate", "evaluate", "push"]


@pytest.fixture(scope="module")
def run_dag(tmp_path_factory, inputs):
    home = tmp_path_factory.mktemp("airflow")
    (home / "dags").mkdir()
    (home / "dags/airflow_dag.py").symlink_to(EXAMPLES / "airflow_dag.py")
    # None of a developer's own settings may lead to a real database or collector.
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("AIRFLOW", "OTEL_"))} | {
        "AIRFLOW_HOME": str(home),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }

    def airflow(*arguments):
        return subprocess.run([os.environ["GRAPHGATE_AIRFLOW"], *arguments], env=environment, check=False).returncode

    def run(source, folder, label="label"):
        """The exit status, each task's state, and the run's folder."""
        paths = {"source": source, "examples": inputs / "rows.csv", "config": inputs / "gate.pbtxt", "folder": folder}
        status = airflow("dags", "test", "graphgate", "--conf", json.dumps(paths | {"label": label}, default=str))
        with contextlib.closing(sqlite3.connect(home / "airflow.db")) as database:
            [run_id] = database.execute("select run_id from dag_run order by id desc").fetchone()
            states = dict(database.execute("select task_id, state from task_instance where run_id = ?", [run_id]))
        return status, [states[step] for step in STEPS], folder / "runs" / run_id

    assert airflow("db", "migrate") == 0
    return run


def test_it_gives_what_graphgate_run_gives(run_dag, references, tmp_path):
    folder = tmp_path / 'it\'s "a" $folder'
    for name in CANDIDATES:
        reference = references[name]
        status, states, run = run_dag(reference.source, folder)
        passed = STEPS.index(reference.refuser) if reference.refuser else len(STEPS)
        assert (status, states) == (0, ["success"] * passed + ["skipped"] * (len(STEPS) - passed))
        assert_same_validation(run / "validation", reference)
        if reference.evaluation:
            assert_same_evaluation(run / "evaluation", reference)
        assert_same_push(folder / "serving", reference, run / "model")


def test_a_fault_in_the_input_fails_the_run(run_dag, references, tmp_path, capfd):
    status, states, _ = run_dag(references["first"].source, tmp_path, label="lable")
    assert status != 0
    assert states == ["failed", "upstream_failed", "upstream_failed", "upstream_failed"]
    assert "did you mean" in capfd.readouterr().out
