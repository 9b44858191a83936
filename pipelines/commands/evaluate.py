"""Compute sliced metrics for a model, and bless or refuse it."""

import argparse
import os

from ...core.errors import InputError

TAKES_BEAM_FLAGS = True


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--examples", required=True, nargs="+", action="extend", metavar="PATTERN", help="files, patterns or folders")
    add("--output", required=True, metavar="DIR", help="the folder for the evaluation")
    add("--config", metavar="FILE", help="an EvalConfig, as .pbtxt, .json or .yaml")
    add("--model", action="append", default=[], metavar="[NAME=]PATH", help="with none, stored predictions are used")
    add("--baseline", metavar="PATH", help="the model to compare with")
    add("--label", metavar="KEY", help="the feature that holds the label")
    add("--prediction", metavar="KEY", help="the model's output, or the feature that holds stored predictions")
    add("--weight", metavar="KEY", help="the feature that holds each row's weight")
    add("--slice", action="append", default=[], metavar="A,B", help="a feature or cross to slice by; may be repeated")
    add("--discover", action="store_true", help="also search for slices on which the model does badly")


def run(args: argparse.Namespace, beam_args: list[str]) -> int:
    from ...components.evaluator import Evaluator
    from ..terminal.text import progress_bar

    evaluator = Evaluator(
        examples=args.examples[0] if len(args.examples) == 1 else args.examples,
        config=args.config,
        model=_named(args.model),
        baseline=args.baseline,
        label=args.label,
        prediction=args.prediction,
        weight=args.weight,
        slices=args.slice,
        discover=args.discover,
    )
    with progress_bar() as progress:
        artifact = evaluator.run(args.output, beam_args, progress)
    from ..terminal.evaluation import show_evaluation

    show_evaluation(artifact)
    return 3 if artifact.properties["has_thresholds"] and not artifact.blessed else 0


def _named(arguments: list[str]) -> dict[str, str]:
    models: dict[str, str] = {}
    for argument in arguments:
        name, equals, path = argument.partition("=")
        if not equals or "/" in name or os.path.exists(argument):  # such as runs/lr=0.1
            name, path = "", argument
        if name in models:
            raise InputError("several models need names of their own: --model NAME=PATH")
        models[name] = path
    return models
