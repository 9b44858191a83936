"""Make one HTML page from evaluations, with their metrics across runs."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "evaluations", metavar="EVALUATION", nargs="+", help="the output of `graphgate evaluate`; oldest first"
    )
    parser.add_argument("--output", metavar="FILE.html", required=True, help="the page to write")
    parser.add_argument("--validation", metavar="DIR", help="a validation of the last evaluation's model, to include")


def run(args: argparse.Namespace, beam_args: list[str]) -> int:
    from ...core import storage
    from ...core.artifacts import Artifact
    from ...core.errors import InputError
    from ...core.results.report import render_report
    from ..terminal.text import say

    output = storage.absolute(args.output)
    if storage.is_folder(output) or not output.lower().endswith((".html", ".htm")):
        raise InputError(f"{args.output} is not the name of an HTML file; give one such as report.html (--output)")
    if artifact := Artifact.find(output.rpartition("/")[0] or "/"):
        raise InputError(
            f"{args.output} would change the finished artifact {artifact.path}; write elsewhere (--output)"
        )
    storage.write_atomically(output, render_report(args.evaluations, args.validation).encode())
    say("WROTE", "green", output)
    return 0
