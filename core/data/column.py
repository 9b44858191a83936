"""One feature's values for a run of rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa

from ..arrays import Array, expand_runs, splits_of
from ..errors import InputError

Kind = Literal["int", "float", "bytes"]


@dataclass(frozen=True)
class Column:
    """Flat values and the rows that they belong to. A row without the feature has no values.

    Text is `bytes`. It is best held as integer codes into a `vocabulary`, which costs no Python object per row, and
    may also be an object array.
    """

    values: Array
    row_splits: Array | None = None  # row i owns values[row_splits[i]:row_splits[i + 1]]; None: one value a row
    vocabulary: Array | None = None  # distinct bytes, as an object array; some may be unused

    @classmethod
    def from_dense(cls, array: Array) -> "Column":
        """A column whose row i is `array[i]`, flattened."""
        width = int(np.prod(array.shape[1:]))
        return cls(array.reshape(-1), None if width == 1 else np.arange(len(array) + 1) * width)

    @classmethod
    def from_lengths(cls, values: Array, lengths: Array, vocabulary: Array | None = None) -> "Column":
        return cls(values, None if (lengths == 1).all() else splits_of(lengths), vocabulary)

    @classmethod
    def concatenate(cls, parts: Sequence["Column"]) -> "Column":
        if len(parts) == 1:
            return parts[0]
        filled = [part for part in parts if len(part.values)] or [parts[0]]  # an empty part's type means nothing
        if len({part.kind == "bytes" for part in filled}) > 1:
            raise InputError(
                "a feature that the first rows lack holds text in some files and numbers in others; write it with one "
                "type, or declare its type in input.column_types"
            )
        if filled[0].kind == "bytes":
            coded = [part.coded() for part in filled]
            joint, vocabulary = _encode(np.concatenate([words for _, words in coded]))
            starts = splits_of(np.array([len(words) for _, words in coded]))
            values = np.concatenate([joint[start:][codes] for (codes, _), start in zip(coded, starts, strict=False)])
        else:
            values, vocabulary = np.concatenate([part.values for part in filled]), None
        if all(part.row_splits is None for part in parts):
            return cls(values, None, vocabulary)
        return cls.from_lengths(values, np.concatenate([part.lengths for part in parts]), vocabulary)

    def __len__(self) -> int:
        return len(self.values) if self.row_splits is None else len(self.row_splits) - 1

    @property
    def kind(self) -> Kind:
        if self.vocabulary is not None or self.values.dtype == object:
            return "bytes"
        return "float" if self.values.dtype.kind == "f" else "int"

    @property
    def lengths(self) -> Array:
        return np.ones(len(self), np.int64) if self.row_splits is None else np.diff(self.row_splits)

    @property
    def owners(self) -> Array:
        """The row of each flat value."""
        rows = np.arange(len(self))
        return rows if self.row_splits is None else np.repeat(rows, self.lengths)

    def decoded(self) -> Array:
        """The flat values, with text as bytes objects."""
        return self.values if self.vocabulary is None else self.vocabulary[self.values]

    def coded(self) -> tuple[Array, Array]:
        """A code for each flat value, and the distinct values that the codes index."""
        return (self.values, self.vocabulary) if self.vocabulary is not None else _encode(self.values)

    def buckets(self, boundaries: Sequence[float]) -> Array:
        """How many of these rising boundaries each flat number has reached. NaN is one past the last bucket."""
        # In the feature's own precision, so that a stored 0.7 is not below the boundary 0.7.
        edges = np.array(boundaries, self.values.dtype if self.kind == "float" else np.float64)
        return np.where(np.isnan(self.values), len(edges) + 1, np.searchsorted(edges, self.values, side="right"))

    def take(self, rows: Array) -> "Column":
        """The rows at these positions."""
        if self.row_splits is None:
            return Column(self.values[rows], None, self.vocabulary)
        starts = self.row_splits[rows]
        lengths = self.row_splits[rows + 1] - starts
        return Column.from_lengths(self.values[expand_runs(starts, lengths)], lengths, self.vocabulary)


def _encode(values: Array) -> tuple[Array, Array]:
    if values.dtype.kind == "f":
        # Arrow compares bits, so give the two zeros one spelling, and every NaN another.
        values = np.where(np.isnan(values), np.nan, values + 0).astype(np.promote_types(values.dtype, np.float32))
    encoded = pa.array(values, pa.large_binary() if values.dtype == object else None).dictionary_encode()
    return encoded.indices.to_numpy(), encoded.dictionary.to_numpy(zero_copy_only=False)
