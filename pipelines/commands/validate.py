"""Prove that a model loads and answers as a server would run it."""

import argparse
import dataclasses
import json
from typing import TYPE_CHECKING, Any

from ...core.validation.settings import Settings
from .pairs import parse_pairs

if TYPE_CHECKING:
    from ...core.artifacts import Artifact

TAKES_BEAM_FLAGS = True


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a SavedModel, a folder of versions or a Model artifact")
    add("--output", required=True, metavar="DIR", help="the folder for the validation")
    add("--examples", nargs="+", action="extend", metavar="PATTERN", help="with none, inputs are made up")
    add("--feature", action="append", metavar="INPUT=KEY", help="feed an input from a feature of another name")
    add("--tags", metavar="A,B", help="the graph to check; by default the only one, or the one tagged serve")
    add("--baseline", metavar="PATH", help="a model whose clients must go on working")

    add = parser.add_argument_group("exceptions (each may be repeated)").add_argument
    add("--allow-op", dest="allow_ops", action="append", metavar="OP", help="an op that may reach files or hosts")
    add("--waive", action="append", metavar="CODE", help="a finding that is intended, to report as a warning")
    add("--op-library", dest="op_libraries", action="append", metavar="FILE", help="a shared library of custom ops")
    add("--op-module", dest="op_modules", action="append", metavar="MODULE", help="a package of such libraries")

    add = parser.add_argument_group("limits").add_argument
    add("--time-limit", type=float, metavar="SECONDS", help=f"for the load and each call ({Settings.time_limit})")
    add("--memory-limit", type=float, metavar="MIB", help="for the model's process (4096, and 3 times its size)")
    add("--batch-size", type=int, metavar="ROWS", help=f"the most examples in a call ({Settings.batch_size})")
    add("--tolerance", type=float, metavar="FRACTION", help=f"for floats that should be equal ({Settings.tolerance})")

    add = parser.add_argument_group("budgets").add_argument
    add("--max-size", type=float, metavar="MIB", help="of the SavedModel's files")
    add("--max-load-seconds", type=float, metavar="SECONDS", help="to load and initialise")
    add("--max-p50-ms", type=float, metavar="MS", help="median latency of one row, for each signature")
    add("--max-p99-ms", type=float, metavar="MS", help="99th percentile of the same")


def run(args: argparse.Namespace, beam_args: list[str]) -> int:
    from ...components.validator import Validator

    given = {field.name: getattr(args, field.name, None) for field in dataclasses.fields(Validator)}
    given["input_features"] = parse_pairs(args.feature, "--feature")
    validator = Validator(**{name: value for name, value in given.items() if value is not None})
    validation = validator.run(args.output, beam_args)
    show_validation(validation)
    return 0 if validation.blessed else 3


def show_validation(validation: "Artifact") -> None:
    from ...core import storage
    from ...core.validation.verdict import VERDICT_FILE
    from ..terminal import say

    verdict = json.loads(storage.read_bytes(storage.join(validation.path, VERDICT_FILE)))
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
