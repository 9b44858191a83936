"""Copy a blessed model to a new numbered version."""

import argparse

TAKES_BEAM_FLAGS = True  # those that say how to reach a store


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a SavedModel, a folder of versions or a Model artifact")
    parser.add_argument(
        "--blessing",
        metavar="DIR",
        action="append",
        required=True,
        help="a validation or an evaluation of this model; repeat it, and all must be positive",
    )
    parser.add_argument("--destination", metavar="DIR", required=True, help="the folder that the server polls")
    parser.add_argument("--output", metavar="DIR", help="also record the outcome here, as an artifact")


def run(args: argparse.Namespace, beam_args: list[str]) -> int:
    from ...components.pusher import Pusher
    from ..terminal.push import show_push

    push = Pusher(args.model, args.blessing, args.destination).run(args.output, beam_args)
    show_push(push)
    return 0 if push.blessed else 3
