"""The faults that are the user's to fix."""

import difflib
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from numpy.typing import NDArray


class InputError(Exception):
    """The data, the config or an argument is at fault. The message names the thing, the place and the way out."""


class ModelError(Exception):
    """The model is at fault: it does not load, does not run, or gives values that mean nothing."""


class BadRowsError(InputError):
    """Some rows of one batch cannot be used. The caller knows where the batch came from, and adds the place."""

    def __init__(self, rows: "NDArray[Any]", problem: str) -> None:
        super().__init__(rows, problem)
        self.rows = rows  # positions in the batch
        self.problem = problem  # true of the first of them; names the feature and the way out

    def __str__(self) -> str:
        return self.problem


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known ones, or else the first few."""
    names = sorted(set(known))
    by_folded = {candidate.casefold(): candidate for candidate in names}
    nearest = [by_folded[match] for match in difflib.get_close_matches(name.casefold(), by_folded, n=3)]
    if nearest:
        return "did you mean " + " or ".join(f'"{match}"' for match in nearest) + "?"
    if not names:
        return "there are none"
    return "there are " + ", ".join(f'"{candidate}"' for candidate in names[:12]) + (", ..." if names[12:] else "")
