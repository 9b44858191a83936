"""Prove that a model loads and answers as a server would run it."""

import argparse
import dataclasses

from ...core.validation.settings import Settings
from .pairs import parse_pairs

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
    from ..terminal.validation import show_validation

    given = {field.name: getattr(args, field.name, None) for field in dataclasses.fields(Validator)}
    given["input_features"] = parse_pairs(args.feature, "--feature")
    validator = Validator(**{name: value for name, value in given.items() if value is not None})
    validation = validator.run(args.output, beam_args)
    show_validation(validation)
    return 0 if validation.blessed else 3
