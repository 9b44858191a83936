"""Labels and scores in the one shape that every metric reads."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Array


@dataclass(frozen=True)
class Examples:
    """An example is a row of the data or, where rows hold sequences, one step of a row."""

    raw_scores: Array  # [examples, columns], at the model's own precision
    raw_labels: Array | None = None  # class ids [examples], or values [examples, columns]
    row_splits: Array | None = None  # which examples each row holds; None: one each
    vocabulary: Array | None = None  # for text predictions: scores and labels are codes into it

    def __len__(self) -> int:
        return len(self.raw_scores)

    @property
    def width(self) -> int:
        return int(self.raw_scores.shape[1])

    @property
    def has_class_ids(self) -> bool:
        return self.raw_labels is not None and self.raw_labels.ndim == 1

    @property
    def counts(self) -> Array:
        """How many examples each row holds."""
        return np.ones(len(self), np.int64) if self.row_splits is None else np.diff(self.row_splits)

    @cached_property
    def scores(self) -> Array:
        return self.raw_scores.astype(np.float64, copy=False)

    @cached_property
    def labels(self) -> Array:
        """[examples, columns]; class ids become one-hot."""
        assert self.raw_labels is not None
        if self.raw_labels.ndim == 2:
            return self.raw_labels.astype(np.float64, copy=False)
        one_hot: Array = (self.raw_labels[:, None] == np.arange(self.width)).astype(np.float64)
        return one_hot

    @cached_property
    def classes(self) -> Array:
        """Each example's true class."""
        assert self.raw_labels is not None
        return self.raw_labels if self.raw_labels.ndim == 1 else self.raw_labels.argmax(axis=1)

    @cached_property
    def true_class_scores(self) -> Array:
        chosen: Array = self.raw_scores[np.arange(len(self)), self.classes.clip(0, self.width - 1)]
        return chosen

    def ranking(self, depth: int) -> Array:
        """The columns of each example's highest scores, best first. Ties go to the lower class."""
        if depth > 16:
            return np.argsort(-self.raw_scores, axis=1, kind="stable")[:, :depth]
        remaining, best = self.raw_scores.copy(), np.empty((len(self), depth), np.int64)
        for rank in range(depth):  # a few passes cost far less than sorting a thousand classes
            best[:, rank] = remaining.argmax(axis=1)
            remaining[np.arange(len(self)), best[:, rank]] = -np.inf
        return best

    def columns(self, chosen: Array) -> "Examples":
        """The columns given by `chosen`: [1, n] for the same in every example, or [examples, n]."""
        labels = self.raw_labels
        if labels is not None:
            labels = labels[:, None] == chosen if labels.ndim == 1 else np.take_along_axis(labels, chosen, axis=1)
        return replace(self, raw_scores=np.take_along_axis(self.raw_scores, chosen, axis=1), raw_labels=labels)

    def per_example(self, by_row: Array) -> Array:
        return by_row if self.row_splits is None else np.repeat(by_row, np.diff(self.row_splits))

    def rows_of(self, examples: Array) -> Array:
        """The distinct rows that hold these examples."""
        if self.row_splits is None:
            return examples
        return np.unique(np.searchsorted(self.row_splits, examples, side="right") - 1)
