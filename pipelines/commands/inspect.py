"""Show what a SavedModel holds, and a starter config for it."""

import argparse
import json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a SavedModel, a folder of versions or a Model artifact")
    parser.add_argument("--tags", metavar="A,B", help="show only the graph with this tag set")
    parser.add_argument("--json", action="store_true", help="print everything as JSON")


def run(args: argparse.Namespace, beam_args: list[str]) -> int:
    from ...core.graph.meta_graph import tag_set
    from ...core.models.inspection import describe_model
    from ..terminal.model import show_model

    model = describe_model(args.model, tag_set(args.tags or ()))
    if args.json:
        print(json.dumps(model, indent=2))
    else:
        show_model(model)
    return 0
