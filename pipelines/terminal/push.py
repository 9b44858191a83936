"""What the terminal says of a push."""

from ...core.artifacts import Artifact
from .text import say


def show_push(push: Artifact) -> None:
    if not push.blessed:
        say("NOT PUSHED", "red", push.reason)
    elif push.properties["pushed"]:
        say("PUSHED", "green", f"as version {push.properties['version']}: {push.properties['path']}")
    else:
        say("UNCHANGED", "green", f"{push.reason}: {push.properties['path']}")
