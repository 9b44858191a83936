"""Finding and calling users' code."""

import importlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from ...arrays import Array
from ...errors import InputError, suggest
from ..examples import Examples


@dataclass(frozen=True)
class Code:
    """A function or class by its import path, which is all that travels to a worker."""

    module: str
    name: str
    arguments_json: str

    def __str__(self) -> str:
        return f"{self.module}.{self.name}"

    @property
    def arguments(self) -> dict[str, Any]:
        return dict(json.loads(self.arguments_json))

    def load(self) -> Any:
        try:
            module = importlib.import_module(self.module)
        except Exception as error:
            raise InputError(
                f'the module "{self.module}" of the metric {self.name} does not import ({error!r}); it must be '
                "installed, or on PYTHONPATH, here and on every worker"
            ) from error
        try:
            return reduce(getattr, self.name.split("."), module)
        except AttributeError:
            known = [name for name, value in vars(module).items() if callable(value) and not name.startswith("_")]
            raise InputError(f'"{self.module}" has no "{self.name}"; {suggest(self.name, known)}') from None

    @contextmanager
    def running(self) -> Iterator[None]:
        """A fault in users' code is theirs to fix, so it ends the run as bad input does."""
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"the metric {self} failed: {type(error).__name__}: {error}") from error


def plain_arrays(examples: Examples, column: int | None) -> tuple[Array, Array]:
    """Labels and predictions with no axis of size 1. They are copies, so that one metric cannot spoil another's."""
    chosen = 0 if examples.width == 1 else slice(None) if column is None else column
    scores = examples.scores[:, chosen]
    labels = examples.classes if examples.has_class_ids else examples.labels[:, chosen]
    if examples.has_class_ids and column is not None:
        labels = (labels == column).astype(np.float64)
    if examples.vocabulary is not None:
        return examples.vocabulary[labels.astype(np.int64)], examples.vocabulary[scores.astype(np.int64)]
    return labels.copy(), scores.copy()
