"""What runs of an eval graph gave, kept so that any of their rows can be fed back to its metrics."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import tensorflow as tf

from ..arrays import Array, expand_runs, splits_of

Parts = tuple[str, ...]  # the names of a tensor: one if it is dense; its indices, values and shape if sparse


@dataclass(frozen=True)
class Chunk:
    """What one run of the graph gave."""

    tensors: Mapping[str, Array]
    record_of_row: Array

    def row_shapes(self, fed: Sequence[Parts]) -> tuple[tuple[int, ...], ...]:
        return tuple(self.shape(names)[1:] for names in fed)

    def shape(self, names: Parts) -> tuple[int, ...]:
        return tuple(self.tensors[names[2]].tolist()) if names[1:] else self.tensors[names[0]].shape

    @classmethod
    def concatenate(cls, chunks: Sequence["Chunk"], fed: Sequence[Parts]) -> "Chunk":
        """Of these tensors, whose rows have one shape in all the chunks."""
        starts = splits_of(np.array([len(chunk.record_of_row) for chunk in chunks]))
        tensors = {
            name: np.concatenate([chunk.tensors[name] for chunk in chunks]) for names in fed for name in names[:2]
        }
        for indices, _, shape in (names for names in fed if names[1:]):
            tensors[indices][:, 0] += np.repeat(starts[:-1], [len(chunk.tensors[indices]) for chunk in chunks])
            tensors[shape] = np.append(starts[-1], chunks[0].tensors[shape][1:])
        return cls(tensors, np.concatenate([chunk.record_of_row for chunk in chunks]))


@dataclass(frozen=True)
class Replay:
    records: Any
    chunks: list[Chunk]

    @property
    def nbytes(self) -> int:
        fetched = sum(tensor.nbytes for chunk in self.chunks for tensor in chunk.tensors.values())
        return fetched + int(tf.strings.length(self.records).numpy().sum())

    @property
    def record_of_row(self) -> Array:
        return np.concatenate([np.empty(0, np.int64), *(chunk.record_of_row for chunk in self.chunks)])

    @classmethod
    def concatenate(cls, parts: Sequence["Replay"]) -> "Replay":
        starts = splits_of(np.array([len(part.records) for part in parts]))
        chunks = [
            replace(chunk, record_of_row=chunk.record_of_row + start)
            for part, start in zip(parts, starts, strict=False)
            for chunk in part.chunks
        ]
        return cls(tf.concat([part.records for part in parts], axis=0), chunks)


class SparseRows:
    """Takes rows of a fetched sparse tensor."""

    def __init__(self, names: Parts, tensors: Mapping[str, Array]) -> None:
        self._names = names
        self._indices, self._values, self._shape = (tensors[name] for name in names)
        self._order = np.argsort(self._indices[:, 0], kind="stable")
        self._lengths = np.bincount(self._indices[:, 0], minlength=self._shape[0])
        self._starts = splits_of(self._lengths)

    def take(self, rows: Array) -> dict[str, Array]:
        entries = self._order[expand_runs(self._starts[rows], self._lengths[rows])]
        indices, shape = self._indices[entries], self._shape.copy()
        indices[:, 0] = np.repeat(np.arange(len(rows)), self._lengths[rows])
        shape[0] = len(rows)
        return dict(zip(self._names, (indices, self._values[entries], shape), strict=True))
