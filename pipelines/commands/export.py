"""Write a trained model as a Model artifact, ready to validate, evaluate and serve."""

import argparse

from .pairs import parse_pairs

TAKES_BEAM_FLAGS = True


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="SOURCE", help="a .keras file, a .meta file or a SavedModel")
    add("--output", required=True, metavar="DIR", help="the folder for the artifact")
    add(
        "--examples", nargs="+", action="extend", metavar="PATTERN", help="data on which to record the source's outputs"
    )
    add("--label", action="append", metavar="[OUTPUT=]KEY", help="the eval graph's label; one for each output")
    add("--label-type", choices=["int", "float", "bytes"], help="how the label is stored, if there are no examples")
    add("--feature", action="append", metavar="INPUT=KEY", help="feed an input from a feature of another name")
    add("--preprocessing", metavar="FILE", help="a computation that makes the model's inputs from features")
    add("--signature", metavar="NAME", help="the source's signature that becomes serving_default")
    add("--input-tensor", action="append", metavar="NAME=TENSOR", help="an input of a graph with no signature")
    add("--output-tensor", action="append", metavar="NAME=TENSOR", help="an output of a graph with no signature")
    add("--tags", metavar="A,B", help="the tag set of the SavedModel's graph")
    add("--checkpoint", metavar="PREFIX", help="the checkpoint of a .meta file, if it is not beside it")
    add("--op-module", action="append", default=[], metavar="MODULE", help="import this first, for its ops or layers")
    add("--sample-rows", type=int, default=200, metavar="N", help="how many examples to record (default: 200)")


def run(args: argparse.Namespace, beam_args: list[str]) -> int:
    from ...components.exporter import Exporter
    from ..terminal.export import show_export

    artifact = Exporter(
        args.source,
        examples=args.examples,
        label=parse_pairs(args.label, "--label", name_optional=True),
        label_type=args.label_type,
        signature=args.signature,
        inputs=parse_pairs(args.input_tensor, "--input-tensor"),
        outputs=parse_pairs(args.output_tensor, "--output-tensor"),
        input_features=parse_pairs(args.feature, "--feature") or {},
        preprocessing=args.preprocessing,
        tags=args.tags,
        checkpoint=args.checkpoint,
        op_modules=args.op_module,
        sample_rows=args.sample_rows,
    ).run(args.output, beam_args)
    show_export(artifact)
    return 0
