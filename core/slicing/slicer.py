"""Finds the slices of a run of rows."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Array, distinct_pairs, expand_runs, splits_of
from ..arrow_buffers import joined
from ..data.column import Column
from ..errors import InputError
from .key_arrays import encode_keys
from .keys import OVERALL
from .membership import Membership
from .specs import Facet, SliceSpec

# Crossing multivalent features multiplies rows. This bounds the (row, slice) pairs of one spec in one call.
MAX_PAIRS = 50_000_000


def slice_rows(specs: Sequence[SliceSpec], features: Mapping[str, Column], rows: int) -> tuple[pa.Array, Membership]:
    """The distinct keys of the slices that these rows are in, and which rows are in which."""
    facets = {facet: _facet_column(facet, features[facet.feature]) for spec in specs for facet in spec.facets}
    keys, members, slices = [], [], []
    seen: dict[tuple[str, ...], pa.Array] = {}
    count = 0
    for spec in specs:
        spec_keys, spec_rows, ids = _cross(spec, [facets[facet] for facet in spec.facets], rows)
        if spec.features in seen:  # a slice that two specs produce counts once
            fresh = ~pc.is_in(spec_keys, seen[spec.features]).to_numpy(zero_copy_only=False)
            kept = fresh[ids]
            spec_keys, spec_rows, ids = spec_keys.filter(fresh), spec_rows[kept], (np.cumsum(fresh) - 1)[ids[kept]]
        seen[spec.features] = pa.concat_arrays([seen.get(spec.features, spec_keys[:0]), spec_keys])
        keys.append(spec_keys)
        members.append(spec_rows)
        slices.append(ids + count)
        count += len(spec_keys)
    return pa.concat_arrays(keys), Membership(np.concatenate(members), np.concatenate(slices), count)


def _facet_column(facet: Facet, column: Column) -> tuple[Column, pa.Array]:
    """Each row's distinct admitted values as codes, and the piece of a key that each code stands for."""
    if facet.boundaries:
        codes, values = _buckets(facet, column), np.array(facet.bucket_names, object)
    else:
        codes, values = column.coded()
        values = values.astype(np.int64) if values.dtype == bool else values
    if column.row_splits is not None or facet.value is not None:
        owners = column.owners
        if facet.value is not None:
            admitted = np.array([facet.admits(value) for value in values.tolist()], bool)
            kept = admitted[codes]
            owners, codes = owners[kept], (np.cumsum(admitted) - 1)[codes[kept]]
            values = values[admitted]
        if (owners[1:] == owners[:-1]).any():
            owners, codes = distinct_pairs(owners, codes, len(values))
        coded = Column.from_lengths(codes, np.bincount(owners, minlength=len(column)))
    else:
        coded = Column(codes)
    return coded, encode_keys(facet.feature, values)


def _buckets(facet: Facet, column: Column) -> Array:
    if not len(column.values):
        return np.zeros(0, np.int64)
    if column.kind == "bytes":
        raise InputError(f'feature_ranges needs numbers, but "{facet.feature}" holds text; use feature_keys')
    return column.buckets(facet.boundaries)


def _cross(spec: SliceSpec, facets: list[tuple[Column, pa.Array]], size: int) -> tuple[pa.Array, Array, Array]:
    """One spec's keys, and its (row, slice) pairs."""
    keys = pa.array([OVERALL], pa.large_binary())
    rows, ids = np.arange(size), np.zeros(size, np.int64)
    every_row = True
    for column, pieces in facets:
        if column.row_splits is None:
            codes = column.values if every_row else column.values[rows]
        else:
            lengths = column.lengths[rows]
            if splits_of(lengths)[-1] > MAX_PAIRS:
                raise InputError(
                    f"slicing by {spec} puts {size:,} rows in slices more than {MAX_PAIRS:,} times, which is the "
                    "limit; cross fewer features with many values in a row"
                )
            codes = column.values[expand_runs(column.row_splits[rows], lengths)]
            rows, ids, every_row = np.repeat(rows, lengths), np.repeat(ids, lengths), False
        used, ids = _renumber(ids * len(pieces) + codes, len(keys) * len(pieces))
        earlier, last = np.divmod(used, max(len(pieces), 1))
        keys = joined(keys.take(earlier), pieces.take(last))
    return keys, rows, ids


def _renumber(ids: Array, bound: int) -> tuple[Array, Array]:
    """The ids that occur, and each id's place among them."""
    if bound > 4 * len(ids):
        encoded = pa.array(ids).dictionary_encode()
        return encoded.dictionary.to_numpy(), encoded.indices.to_numpy().astype(np.int64)
    occurs = np.zeros(bound, bool)
    occurs[ids] = True
    used = np.flatnonzero(occurs)
    return used, ids if len(used) == bound else (np.cumsum(occurs) - 1)[ids]
