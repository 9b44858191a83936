"""The table of built-in metrics. The modules in `families` fill it."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeVar

from .measure import Measure

Build = Callable[..., Measure | Sequence[Measure]]
B = TypeVar("B", bound=Build)

Reads = Literal[
    "rows",  # neither labels nor scores
    "decisions",  # each score as a yes or no; takes top_k and class_id, and top_k masks the other scores
    "scores",  # each score, as the chance of a yes
    "numbers",  # each score, as a quantity
    "anything",  # each score, which may be text
    "classes",  # an example's scores for two or more classes, together
    "vectors",  # an example's scores together, however many
    "queries",  # the scores of all rows of a query
]


@dataclass(frozen=True)
class Definition:
    """`build` takes a `Target`, and then the config's arguments by keyword. Its docstring goes into the manual."""

    build: Build
    reads: Reads
    names: Mapping[str, str]  # for each class name, the name of its result
    labelled: bool = True
    compares_models: bool = False
    summary: str = ""
    family: str = ""

    @cached_property
    def parameters(self) -> dict[str, Any]:
        """Each argument's default; `inspect.Parameter.empty` if it has none."""
        found = inspect.signature(self.build).parameters.values()
        return {each.name: each.default for each in found if each.kind is each.KEYWORD_ONLY}


DEFINITIONS: dict[str, Definition] = {}


def snake_case(class_name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", class_name).lower()


def metric(
    *class_names: str, reads: Reads, name: str | None = None, like: Callable[..., Any] | None = None, **traits: bool
) -> Callable[[B], B]:
    """Registers a metric and its aliases. `like` is the function that documents it, if another than the builder."""

    def register(build: B) -> B:
        source = like or build
        names = {class_name: name or snake_case(class_name) for class_name in class_names}
        summary, family = inspect.getdoc(source) or "", source.__module__.rpartition(".")[2]
        definition = Definition(build, reads, names, summary=summary, family=family, **traits)
        DEFINITIONS.update(dict.fromkeys(class_names, definition))
        return build

    return register
