"""Many slice keys taken apart at once, by reading their wire form as arrays."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ..arrays import Array
from ..arrow_buffers import coded, content_of, cut, take, text_column
from ..varints import read_varints
from .keys import SliceValue, decode_key
from .specs import SliceSpec

_TEXT_TAG, _INTEGER_TAG = 2 << 3 | 2, 4 << 3  # of a SingleSliceKey's bytes_value and int64_value


class KeyParts:
    """A part is one feature with its value. The slices of a cross share their parts, so each is read once."""

    def __init__(self, keys: Sequence[bytes]) -> None:
        content, key_splits = content_of(text_column(keys))
        part_splits = _part_splits(content, key_splits)
        self.splits = np.searchsorted(part_splits, key_splits)  # of `ids`, by key
        self.ids, self._parts = coded(cut(content, part_splits))

        # The rest is by distinct part: tag, length, tag, length, feature, tag, value.
        content, splits = content_of(self._parts)
        _, starts = read_varints(content, splits[:-1] + 1)
        lengths, starts = read_varints(content, starts + 1)
        ends = starts + lengths
        self.feature_ids, features = coded(_stretches(content, starts, ends))
        self.features: list[str] = [name.decode() for name in features.to_pylist()]
        self.is_text, self.is_integer = content[ends] == _TEXT_TAG, content[ends] == _INTEGER_TAG
        self.integers, starts = read_varints(content, ends + 1, self.is_text | self.is_integer)
        self.texts = _stretches(content, np.where(self.is_text, starts, splits[1:]), splits[1:])

    def value(self, part: int) -> SliceValue:
        return decode_key(self._parts[part].as_py())[0][1]

    def matching(self, spec: SliceSpec) -> Array:
        """Which of the slices the spec produces."""
        found = np.flatnonzero(np.diff(self.splits) == len(spec.facets))
        for position, facet in enumerate(spec.facets):
            parts = self.ids[self.splits[found] + position]
            admitted = np.array([name == facet.feature for name in self.features], bool)[self.feature_ids]
            if facet.value is not None or facet.boundaries:
                candidates = np.flatnonzero(admitted)
                admitted[candidates] = list(map(facet.admits, self._values(candidates)))
            found = found[admitted[parts]]
        matched = np.zeros(len(self.splits) - 1, bool)
        matched[found] = True
        return matched

    def _values(self, parts: Array) -> Array:
        values = self.integers[parts].astype(object)
        is_text, is_float = self.is_text[parts], ~(self.is_text | self.is_integer)[parts]
        values[is_text] = np.array(take(self.texts, parts[is_text]).to_pylist(), object)
        values[is_float] = list(map(self.value, parts[is_float].tolist()))
        return values


def _part_splits(content: Array, key_splits: Array) -> Array:
    """Steps through all the keys together, a part at a time."""
    starts, ends = key_splits[:-1], key_splits[1:]
    found = [key_splits[-1:]]
    while (unfinished := starts < ends).any():
        starts, ends = starts[unfinished], ends[unfinished]
        found.append(starts)
        lengths, bodies = read_varints(content, starts + 1)
        starts = bodies + lengths
    return np.sort(np.concatenate(found))


def _stretches(content: Array, starts: Array, ends: Array) -> pa.Array:
    with_gaps = cut(content, np.append(np.stack([starts, ends], axis=1), len(content)))
    return take(with_gaps, 2 * np.arange(len(starts)))
