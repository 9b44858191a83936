"""Deals rows into folds, and queries and slices into blocks, alike on every worker."""

import zlib
from collections.abc import Sequence

import numpy as np

from ..arrays import Array
from ..data.column import Column


def deal(identities: Array, hands: int, *seeds: int) -> Array:
    """A number below `hands` for each integer, as if at random."""
    mixed = identities.astype(np.uint64)
    for seed in seeds:
        mixed = mixed + _mix(np.array([seed % 2**64], np.uint64) + np.uint64(1))
        mixed = _mix(mixed)
    return (((mixed >> np.uint64(32)) * np.uint64(hands)) >> np.uint64(32)).astype(np.int32)


def identify_texts(texts: Sequence[bytes] | Array) -> Array:
    return np.fromiter(map(zlib.crc32, texts), np.uint64, len(texts))


def identify_values(column: Column) -> Array:
    """An integer for each value of a column: equal values get equal ones."""
    if column.kind == "bytes":
        codes, texts = column.coded()
        identities: Array = identify_texts(texts)[codes]
        return identities
    numbers: Array = column.values.astype(np.float64) + 0.0  # one spelling of zero
    return numbers.view(np.uint64)


def _mix(bits: Array) -> Array:
    """The finaliser of SplitMix64."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    mixed: Array = bits ^ (bits >> np.uint64(31))
    return mixed
