"""The benchmarks of everything but the Evaluator."""

import functools
import json
import subprocess
from collections.abc import Callable
from dataclasses import dataclass

from commands import FLOOR, MILLION, PYTHON, SCRATCH, SMALL, TRANSFORM, graphgate, script
from networks import taxi_model
from workloads import WORK, config, data, made_once


@dataclass(frozen=True)
class Step:
    name: str
    contestants: Callable  # of a number of rows
    sizes: tuple = (SMALL, MILLION)


def _examples(rows):
    return data("taxi", rows, "tfrecord", 8)


def _commands(rows, model, folder):
    """Each step's arguments, by the folder that it writes."""
    given = ["--examples", _examples(rows)]
    return {
        name: graphgate(*arguments, *given, "--output", folder / name)
        for name, arguments in {
            "model": ["export", taxi_model(1) / "network.keras", "--label", "label"],
            "validation": ["validate", model],
            "evaluation": ["evaluate", "--model", model, "--config", config("main")],
        }.items()
    }


@made_once
def blessed_model(path, rows):
    for step in _commands(rows, path / "model", path).values():
        subprocess.run(list(map(str, step.command)), check=True, capture_output=True)


def _interfaces(step, *arguments):
    return [script(role, "stepping.py", step, role, SCRATCH, *arguments) for role in (PYTHON, TRANSFORM)]


def export(rows):
    source = taxi_model(1) / "network.keras"
    return [_commands(rows, None, SCRATCH)["model"], *_interfaces("export", source, _examples(rows))]


def validate(rows):
    model = blessed_model(rows) / "model"
    return [
        script(FLOOR, "floor.py", _examples(rows), 8192, model / "Format-Serving"),
        _commands(rows, model, SCRATCH)["validation"],
        *_interfaces("validate", model, _examples(rows)),
    ]


def push(rows):
    model, *blessings = (blessed_model(rows) / name for name in ("model", "validation", "evaluation"))
    flags = [part for blessing in blessings for part in ("--blessing", blessing)]
    return [
        graphgate("push", model, *flags, "--destination", SCRATCH),
        script(PYTHON, "stepping.py", "push", PYTHON, SCRATCH, model, *blessings),
    ]


def report(rows):
    return [graphgate("report", blessed_model(rows) / "evaluation", "--output", SCRATCH / "report.html")]


def load(rows):
    return [script(PYTHON, "stepping.py", "load", PYTHON, blessed_model(rows) / "evaluation")]


def pipeline(rows, root=SCRATCH):
    examples, model = str(_examples(rows)), {"from": "export"}
    steps = {
        "export": {"source": str(taxi_model(1) / "network.keras"), "examples": examples, "label": "label"},
        "validate": {"model": model, "examples": examples},
        "evaluate": {"model": model, "examples": examples, "config": str(config("main"))},
        "push": {"model": model, "blessings": [{"from": "validate"}, {"from": "evaluate"}]},
    }
    steps["push"]["destination"] = str(root / "serving")
    path = WORK / f"pipeline-{root.name}-{rows}.yaml"
    path.write_text(json.dumps({"root": str(root / "runs"), "steps": steps}))
    return [graphgate("run", path), script(PYTHON, "stepping.py", "run", PYTHON, path)]


def pipeline_reused(rows):
    contestants = pipeline(rows, WORK / "reused")
    subprocess.run(list(map(str, contestants[0].command)), check=True, capture_output=True)
    return contestants


def _without_data(arguments, rows, status=0):
    return [graphgate(*arguments(), status=status)]


def _mistake():
    mistake, model = config("mistake", metrics=["Precison"]), taxi_model(1) / "records"
    return ["evaluate", "--examples", WORK, "--config", mistake, "--model", model, "--output", SCRATCH]


STEPS = [
    *(Step(step.__name__, step) for step in (export, validate, push, report, load, pipeline, pipeline_reused)),
    Step("help", functools.partial(_without_data, lambda: ["--help"]), (0,)),
    Step("config_mistake", functools.partial(_without_data, _mistake, status=2), (0,)),
    Step("inspect", functools.partial(_without_data, lambda: ["inspect", taxi_model(1) / "records"]), (0,)),
]
