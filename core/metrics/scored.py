"""Rows that every model has scored: what metrics are computed from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..arrays import Array
from ..data.column import Column

HeadName = tuple[str, str]  # the model's name and the output's


@dataclass(frozen=True)
class Head:
    """One output of one model."""

    labels: Column | None  # as in the data, so perhaps text
    predictions: Column
    weights: Array | None = None  # one a row
    prediction_shape: tuple[int, ...] = ()  # of one row, where all rows have the same

    def take(self, rows: Array) -> "Head":
        return replace(
            self,
            labels=None if self.labels is None else self.labels.take(rows),
            predictions=self.predictions.take(rows),
            weights=None if self.weights is None else self.weights[rows],
        )

    @classmethod
    def concatenate(cls, parts: Sequence["Head"]) -> "Head":
        labels = [part.labels for part in parts if part.labels is not None]
        weights = [part.weights for part in parts if part.weights is not None]
        # Batches of sequences differ in length; the last axis, which holds the classes, is the same in all.
        shape = max((part.prediction_shape for part in parts), key=len)
        return cls(
            Column.concatenate(labels) if labels else None,
            Column.concatenate([part.predictions for part in parts]),
            np.concatenate(weights) if weights else None,
            shape,
        )


@dataclass(frozen=True)
class Scored:
    heads: Mapping[HeadName, Head]
    features: Mapping[str, Column] = field(default_factory=dict)
    folds: Array | None = None  # each row's jackknife fold

    def __len__(self) -> int:
        return len(next(iter(self.heads.values())).predictions)

    @property
    def nbytes(self) -> int:
        columns = [*self.features.values()]
        arrays = [self.folds]
        for head in self.heads.values():
            columns += [head.predictions] if head.labels is None else [head.predictions, head.labels]
            arrays.append(head.weights)
        arrays += [array for column in columns for array in (column.values, column.row_splits, column.vocabulary)]
        return sum(array.nbytes for array in arrays if array is not None)

    def take(self, rows: Array) -> "Scored":
        """The rows at these positions."""
        return Scored(
            {name: head.take(rows) for name, head in self.heads.items()},
            {name: column.take(rows) for name, column in self.features.items()},
            None if self.folds is None else self.folds[rows],
        )

    @classmethod
    def concatenate(cls, parts: Sequence["Scored"]) -> "Scored":
        if len(parts) == 1:
            return parts[0]
        folds = [part.folds for part in parts if part.folds is not None]
        return cls(
            {name: Head.concatenate([part.heads[name] for part in parts]) for name in parts[0].heads},
            {name: Column.concatenate([part.features[name] for part in parts]) for name in parts[0].features},
            np.concatenate(folds) if folds else None,
        )
