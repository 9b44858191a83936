import os
import subprocess
import sys

import pandas as pd
import pytest
from known_cases import BINARY, at_least, save_echo_model

from graphgate.pipelines.cli import COMMANDS, main


def imported_by(*arguments):
    """The exit status of a command in a new process, and the packages that it imported."""
    program = "import sys; from graphgate.pipelines.cli import main; print(main(sys.argv[1:]), *sys.modules)"
    done = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True, check=True)
    status, *modules = done.stdout.splitlines()[-1].split()
    return int(status), set(modules)


@pytest.fixture
def stored(tmp_path):
    frame = pd.DataFrame({**BINARY, "region": [f"[/{name}]\x1b[2J" for name in BINARY["region"]]})
    frame.to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "config.pbtxt").write_text(at_least("BinaryAccuracy", 0.7))
    given = ["--examples", tmp_path / "data.csv", "--output", tmp_path / "out", "--config", tmp_path / "config.pbtxt"]
    return ["evaluate", *given, "--label", "label", "--prediction", "p"]


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help_and_refuses_bad_usage(command, capsys):
    assert main([command, "--help"]) == 0
    assert "exit status" in capsys.readouterr().out
    assert main([command]) == 2


def test_the_closing_table_says_why(stored, capsys):
    assert main(stored) == 0
    assert "BLESSED 1 check passed" in capsys.readouterr().out
    assert main([*stored, "--slice", "region"]) == 3
    printed = capsys.readouterr().out
    [failure] = [line.split() for line in printed.splitlines() if line.strip().startswith("failed")]
    assert failure == ["failed", "binary_accuracy", r"region=[/south]\x1b[2J", "0.5", ">=", "0.7"]
    assert "\x1b" not in printed


def test_the_closing_table_names_the_worst_slices_beside_the_overall_one(stored, tmp_path, capsys):
    (tmp_path / "config.pbtxt").write_text(at_least("MeanPrediction", 0.85))
    assert main([*stored, "--slice", "p"]) == 3
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    start = lines.index("failed mean_prediction Overall 0.5 >= 0.85")
    assert lines[start + 1 : start + 7] == [
        *(f"failed mean_prediction p={p} {p} >= 0.85" for p in (0.1, 0.2, 0.3, 0.4)),
        "and 3 more",
        "passed mean_prediction p=0.9 0.9 >= 0.85",
    ]


def test_a_misspelt_flag_is_not_taken_for_beams(stored, capsys):
    assert main([*stored, "--slcie", "region"]) == 2
    assert "--slcie" in capsys.readouterr().err


def test_paths_may_hold_equals_signs_spaces_and_brackets(stored, tmp_path):
    model = save_echo_model(tmp_path / "model")
    (tmp_path / "model").rename(model := tmp_path / "lr=0.1 [best]")
    assert main([*stored, "--model", model, "--prediction", "score"]) == 0
    assert main([*stored, "--model", f"a={model}", "--model", f"b={model}", "--prediction", "score"]) == 0


def test_heavy_libraries_are_imported_only_where_needed(stored, tmp_path):
    status, modules = imported_by("--help")
    assert (status, modules & {"numpy", "apache_beam", "tensorflow"}) == (0, set())
    status, modules = imported_by(*stored)
    assert (status, modules & {"apache_beam", "tensorflow"}) == (0, {"apache_beam"})
    (tmp_path / "config.pbtxt").write_text(at_least("Acuracy", 0.7))
    status, modules = imported_by(*stored)
    assert (status, modules & {"apache_beam", "tensorflow", "pandas"}) == (2, set())


def test_a_terminal_that_cannot_show_a_slice_still_gets_the_verdict(stored, tmp_path):
    (tmp_path / "city.csv").write_text("p,label,city\n0.1,1,São Paulo\n", encoding="utf-8")
    arguments = [tmp_path / "city.csv" if str(each).endswith("data.csv") else each for each in stored]
    command = [sys.executable, "-m", "graphgate.pipelines", *arguments, "--slice", "city"]
    child = subprocess.run(command, capture_output=True, text=True, env={**os.environ, "PYTHONIOENCODING": "ascii"})
    assert (child.returncode, r"S\xe3o Paulo" in child.stdout) == (3, True)
