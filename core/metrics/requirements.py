"""What metrics demand of the rows. Every batch is held to it before anything is counted."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..errors import BadRowsError, InputError
from .encoding import Encoding
from .profile import ROUNDING
from .reading import Reading
from .scored import HeadName


class Requirement(Protocol):
    """Frozen dataclasses, so that what several metrics demand is checked once."""

    def check(self, rows: Reading, metric: str) -> None: ...


@dataclass(frozen=True)
class Readable:
    encoding: Encoding

    def check(self, rows: Reading, metric: str) -> None:
        rows.read(self.encoding)


@dataclass(frozen=True)
class LabelsWithin:
    encoding: Encoding
    low: float = 0.0
    high: float = 1.0

    def check(self, rows: Reading, metric: str) -> None:
        encoding, examples = self.encoding, rows.read(self.encoding)
        labels = examples.raw_labels
        if encoding.labels != "values" or labels is None:
            return
        wrong = (labels < self.low) | (labels > self.high)
        if wrong.any():
            raise BadRowsError(
                examples.rows_of(np.flatnonzero(wrong.any(axis=1))),
                f"{encoding.label_name} is {labels[wrong][0]:g}, but {metric} needs labels from {self.low:g} to "
                f"{self.high:g}; if they are classes, name the negative and then the positive one in "
                f"{encoding.place}.class_names",
            )


@dataclass(frozen=True)
class Probabilities:
    encoding: Encoding
    otherwise: str = ""  # another way out
    low: float = -ROUNDING
    high: float = 1 + ROUNDING

    def check(self, rows: Reading, metric: str) -> None:
        encoding, scores = self.encoding, rows.read(self.encoding).raw_scores
        if scores.size and (scores.min() < self.low or scores.max() > self.high):
            wrong = scores[(scores < self.low) | (scores > self.high)]
            if encoding.padding and not len(wrong := wrong[wrong != encoding.padding[1]]):
                return
            raise InputError(
                f"{encoding.prediction_name} has the value {wrong[0]:g}, but {metric} needs probabilities; if these "
                f"are logits, set from_logits: true in {encoding.place}" + (self.otherwise and f", or {self.otherwise}")
            )


@dataclass(frozen=True)
class FeatureValues:
    """A column has one value a row or, given the encoding `per`, one for each score."""

    path: tuple[str, ...]
    head: HeadName | None = None
    per: Encoding | None = None
    numeric: bool = True

    def check(self, rows: Reading, metric: str) -> None:
        column = rows.column(self.path, self.head)
        if self.numeric and column.kind == "bytes" and len(column.values):
            raise InputError(f'the feature "{self.path[-1]}" holds text, but {metric} needs numbers')
        lengths = column.lengths
        expected = np.ones_like(lengths)
        if self.per is not None:
            expected = rows.read(self.per).counts * self.per.width
        if len(wrong := np.flatnonzero(lengths != expected)):
            found = f"has {lengths[wrong[0]]} value(s)" if lengths[wrong[0]] else "is missing"
            raise BadRowsError(wrong, f'the feature "{self.path[-1]}" {found}, but {metric} needs {expected[wrong[0]]}')
        if self.numeric and column.kind == "float" and len(wrong := np.flatnonzero(~np.isfinite(column.values))):
            owners = np.unique(column.owners[wrong])
            value = column.values[wrong[0]]
            raise BadRowsError(owners, f'the feature "{self.path[-1]}" is {value}, but {metric} needs finite numbers')


@dataclass(frozen=True)
class Aligned:
    """Two models give as many scores as each other for every row."""

    encoding: Encoding
    other: Encoding

    def check(self, rows: Reading, metric: str) -> None:
        if len(wrong := np.flatnonzero(rows.read(self.encoding).counts != rows.read(self.other).counts)):
            names = f"{self.encoding.prediction_name} and {self.other.prediction_name}"
            raise BadRowsError(wrong, f"{names} differ in length, so {metric} cannot pair them")
