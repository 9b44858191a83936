"""Writing to the terminal. Users' text is shown as text: it is never markup and never steers the terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text

from ...core.wording import printable


def plain(text: object, style: str = "") -> Text:
    return Text("\n".join(map(printable, str(text).split("\n"))), style)


def say(label: str, colour: str, text: str, *, stderr: bool = False) -> None:
    Console(soft_wrap=True, stderr=stderr).print(Text.assemble((label, f"bold {colour}"), " ", plain(text)))


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None] | None]:
    """Shows a bar while the block runs, if a person is watching. Gives what to call with bytes read and in all."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.progress import Progress, TimeElapsedColumn

    columns = [*Progress.get_default_columns()[:-1], TimeElapsedColumn()]
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task("Planning", total=None)

        def advance(bytes_read: int, total_bytes: int) -> None:
            bar.update(task, description="Evaluating", total=total_bytes or None, advance=bytes_read)

        yield advance
