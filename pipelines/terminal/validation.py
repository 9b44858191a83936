"""What the terminal says of a validation: its findings, measurements and verdict."""

import json
from typing import Any

from ...core import storage
from ...core.artifacts import Artifact
from ...core.artifacts.names import VERDICT
from .text import say


def show_validation(validation: Artifact) -> None:
    verdict = json.loads(storage.read_bytes(storage.join(validation.path, VERDICT)))
    for finding in verdict["findings"]:
        colour = "red" if finding["severity"] == "error" else "yellow"
        text = f"{finding['place']}\n    {finding['message']}\n    {finding['remedy']}"
        say(f"{finding['severity']} {finding['code']}", colour, text)
    for label, text in _describe(verdict["measurements"]):
        say(f"{label:<8}", "default", text)
    if validation.blessed:
        say("BLESSED", "green", f"{validation.reason}: {validation.path}")
    else:
        errors = [finding["code"] for finding in verdict["findings"] if finding["severity"] == "error"]
        say("NOT BLESSED", "red", f"{', '.join(dict.fromkeys(errors))}: {validation.path}")


def _describe(measured: dict[str, Any]) -> list[tuple[str, str]]:
    load, memory = measured["load_seconds"], measured["peak_memory_bytes"]
    lines = [
        ("size", f"{measured['size_bytes'] / 2**20:,.2f} MiB"),
        ("load", "not measured" if load is None else f"{load:.3f} s"),
        ("memory", "not measured" if memory is None else f"{memory / 2**20:,.0f} MiB, TensorFlow included"),
    ]
    for name, latency in measured["latency"].items():
        calls = f"{latency['calls']} calls" + (", made-up inputs" if latency["made_up_inputs"] else "")
        lines.append(("latency", f"{name}: p50 {latency['p50_ms']:.2f} ms, p99 {latency['p99_ms']:.2f} ms ({calls})"))
    return lines if measured["latency"] else [*lines, ("latency", "not measured")]
