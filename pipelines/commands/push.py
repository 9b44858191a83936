"""Copy a blessed model to a new numbered version."""

import argparse
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ...core.artifacts import Artifact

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

    push = Pusher(args.model, args.blessing, args.destination).run(args.output, beam_args)
    show_push(push)
    return 0 if push.blessed else 3


def show_push(push: "Artifact") -> None:
    from ..terminal import say

    if not push.blessed:
        say("NOT PUSHED", "red", push.reason)
    elif push.properties["pushed"]:
        say("PUSHED", "green", f"as version {push.properties['version']}: {push.properties['path']}")
    else:
        say("UNCHANGED", "green", f"{push.reason}: {push.properties['path']}")
