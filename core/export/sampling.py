"""Picks the rows on which an export records its source. The same files always give the same rows."""

import zlib
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Array
from ..data.batch import Batch
from ..data.dataset import Dataset, ReadRequest
from ..data.features import FeatureType
from ..data.splits import Split

_FILES_SAMPLED = 8


@dataclass(frozen=True)
class ExampleFacts:
    """What planning needs to know of the examples."""

    description: str
    types: Mapping[str, FeatureType]
    is_table: bool
    are_tf_examples: bool
    fingerprint: str

    @classmethod
    def of(cls, dataset: Dataset) -> "ExampleFacts":
        is_table, are_tf_examples = dataset.is_table, dataset.format == "tf_example"
        return cls(dataset.description, dataset.feature_types, is_table, are_tf_examples, dataset.fingerprint())


def spread(size: int, count: int) -> Array:
    """At most `count` positions, evenly spaced over `size`."""
    return np.linspace(0, size - 1, min(size, count)).round().astype(np.int64)


def sampled_splits(dataset: Dataset) -> list[Split]:
    splits = [split for split in dataset.splits(workers=1) if split.size_bytes]
    return [splits[position] for position in spread(len(splits), _FILES_SAMPLED)]


def sample_split(split: Split, request: ReadRequest, rows: int) -> list[Batch]:
    """Rows from all over the split's first batch, or nothing if it is empty."""
    with closing(split.read_in_turn(request)) as batches:
        batch = next(batches, None)
    return [] if batch is None else [replace(batch.take(spread(len(batch), rows)), bad_rows=batch.bad_rows[:rows])]


def sample_records(records: Sequence[bytes], rows: int) -> list[bytes]:
    """Those with the smallest hashes: a fair sample, and the same one however the records are divided and joined."""
    hashes = np.fromiter(map(zlib.crc32, records), np.uint32, len(records))
    largest = np.sort(hashes)[:rows].max(initial=0)
    contenders = [records[row] for row in np.flatnonzero(hashes <= largest).tolist()]
    return sorted(contenders, key=lambda record: (zlib.crc32(record), record))[:rows]
