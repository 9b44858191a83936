"""Outcomes on the terminal."""

from rich.console import Console
from rich.text import Text


def say(label: str, colour: str, text: str) -> None:
    # The text quotes users' data and paths, which must not steer the terminal.
    shown = "".join(char if char.isprintable() or char == "\n" else repr(char)[1:-1] for char in text)
    Console(soft_wrap=True).print(Text.assemble((label, f"bold {colour}"), " ", shown))
