"""A run of rows, as it travels from a file to a model."""

import bisect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..arrays import Array, splits_of
from .column import Column


@dataclass(frozen=True)
class Origin:
    """Where a batch came from."""

    name: str  # the file, for messages
    stream: int  # tells this file (or part of one) from the others; with a position, it decides a row's fold

    def place(self, position: int) -> str:
        return f"{self.name}, row {position + 1}"


@dataclass(frozen=True)
class _JoinedOrigin(Origin):
    """Several origins end to end, so that each row of a joined batch keeps its place."""

    origins: tuple[Origin, ...]
    starts: tuple[int, ...]

    def place(self, position: int) -> str:
        index = bisect.bisect_right(self.starts, position) - 1
        return self.origins[index].place(position - self.starts[index])


@dataclass(frozen=True)
class BadRow:
    """A row that cannot be used."""

    place: str  # such as `data/eval-3.gz, row 17`
    problem: str  # names the feature and the way out


@dataclass(frozen=True)
class Batch:
    origin: Origin
    positions: Array  # each row's position in its origin, from 0
    columns: Mapping[str, Column] = field(default_factory=dict)
    records: Any = None  # the serialized rows, if asked for: a string tensor, so that they never become Python objects
    bad_rows: tuple[BadRow, ...] = ()  # rows that the reader could not read, and left out
    bytes_read: int = 0  # how much of its split's size this batch stands for

    @classmethod
    def concatenate(cls, parts: Sequence["Batch"]) -> "Batch":
        """For samples: the rows keep their places in messages, but not their folds."""
        first = parts[0]
        if len(parts) == 1:
            return first
        starts = splits_of(np.array([part.positions.max(initial=-1) + 1 for part in parts]))[:-1]
        origin = _JoinedOrigin(first.origin.name, 0, tuple(part.origin for part in parts), tuple(starts.tolist()))
        records = None
        if first.records is not None:
            import tensorflow as tf

            records = tf.concat([part.records for part in parts], axis=0)
        return cls(
            origin,
            np.concatenate([part.positions + start for part, start in zip(parts, starts, strict=True)]),
            {name: Column.concatenate([part.columns[name] for part in parts]) for name in first.columns},
            records,
            tuple(bad_row for part in parts for bad_row in part.bad_rows),
            sum(part.bytes_read for part in parts),
        )

    @property
    def nbytes(self) -> int:
        """About how much memory the values take."""
        size = sum(column.values.nbytes for column in self.columns.values())
        for column in self.columns.values():
            size += 0 if column.vocabulary is None else sum(map(len, column.vocabulary))
        if self.records is not None:
            import tensorflow as tf

            size += int(tf.strings.length(self.records).numpy().sum())
        return size

    def __len__(self) -> int:
        return len(self.positions)

    def place(self, row: int) -> str:
        return self.origin.place(self.positions[row])

    def without(self, problems: Mapping[int, str]) -> "Batch":
        """The batch with these rows moved to `bad_rows`."""
        if not problems:
            return self
        bad_rows = tuple(BadRow(self.place(row), problems[row]) for row in sorted(problems))
        kept = self.take(np.delete(np.arange(len(self)), list(problems)))
        return replace(kept, bad_rows=self.bad_rows + bad_rows)

    def take(self, rows: Array) -> "Batch":
        """The rows at these positions."""
        records = self.records
        if records is not None:
            import tensorflow as tf

            records = tf.gather(records, rows)
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return replace(self, positions=self.positions[rows], columns=columns, records=records)
