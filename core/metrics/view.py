"""The part of an output that a metric looks at: some classes or ranks, pooled or kept apart."""

from dataclasses import dataclass, field, replace

import numpy as np

from ..arrays import Array
from .encoding import Encoding
from .examples import Examples


@dataclass(frozen=True)
class View:
    encoding: Encoding = field(default_factory=Encoding)
    weighted: bool = False
    sigmoid: bool = False  # the scores are logits, and this metric alone wants probabilities
    top_k: int | None = None  # all other scores become -inf
    classes: tuple[int, ...] = ()  # only these columns
    ranks: tuple[int, ...] = ()  # only the columns with the nth highest scores, from 1
    apart: bool = False  # each column is a group with a value of its own; otherwise the columns are pooled
    averaged: bool = False  # only the groups' average is reported
    column_weights: tuple[float, ...] = ()  # of pooled columns
    query_key: str | None = None  # top_k is among the rows of a query, not among the columns of a row

    @property
    def width(self) -> int:
        return len(self.classes or self.ranks) or self.encoding.width

    @property
    def groups(self) -> int:
        """How many values a slice has."""
        return self.width if self.apart else 1

    @property
    def whole(self) -> "View":
        return View(self.encoding, self.weighted)

    @property
    def selection(self) -> "View":
        """What decides the examples, and nothing else."""
        return replace(self, weighted=False, apart=False, averaged=False, column_weights=())

    def select(self, examples: Examples) -> Examples:
        if self.sigmoid:
            examples = replace(examples, raw_scores=np.exp(-np.logaddexp(0, -examples.scores)))
        if self.top_k is not None:
            best = examples.ranking(self.top_k)
            scores: Array = np.full_like(examples.raw_scores, -np.inf)
            np.put_along_axis(scores, best, np.take_along_axis(examples.raw_scores, best, axis=1), axis=1)
            examples = replace(examples, raw_scores=scores)
        if self.classes:
            return examples.columns(np.array([self.classes]))
        if self.ranks:
            return examples.columns(examples.ranking(max(self.ranks))[:, np.array(self.ranks) - 1])
        return examples
