"""Rows of a table, from any format, as a batch."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from ..arrays import Array
from ..errors import InputError, suggest
from .arrow_values import leaf_columns
from .batch import BadRow, Batch, Origin
from .column import Column, Kind
from .conversion import Source, Target, convert, weigh
from .features import FeatureType, find_column
from .request import ReadRequest


@dataclass(frozen=True)
class Rows:
    columns: Mapping[str, Source]  # under the names asked for; a column that the file lacks is left out
    positions: Array
    unread: Mapping[int, str] = field(default_factory=dict)  # by position: what is wrong with rows that are left out
    progress: int = 0  # bytes of the file consumed so far


def choose_columns(names: Iterable[str] | None, known: Sequence[str], place: str) -> dict[str, int]:
    """For each name that is there, the index of its column. With no names, every named column."""
    if names is None:
        return {name: index for index, name in enumerate(known) if name}
    chosen = {}
    for name in names:
        if (found := find_column(name, known)) is not None:
            if known.count(found) > 1:
                raise InputError(f'{place} has {known.count(found)} columns named "{found}"; rename all but one')
            chosen[name] = known.index(found)
    return chosen


def arrow_rows(table: pa.RecordBatch, names: Iterable[str] | None, place: str, first_row: int, progress: int) -> Rows:
    leaves = list(leaf_columns(table))
    chosen = choose_columns(names, [name for name, _ in leaves], place)
    columns = {name: Source(leaves[index][1]) for name, index in chosen.items()}
    return Rows(columns, np.arange(first_row, first_row + table.num_rows), progress=progress)


class TableDecoder:
    def __init__(self, request: ReadRequest, types: Mapping[str, FeatureType], record_column: str | None) -> None:
        self._request = request
        self._types = dict(types)
        self._record_column = record_column if request.records else None
        encoded = (request.record_kinds or types) if request.records and not record_column else ()
        # Readers are asked for the spelling that the sample had, and then look for it in their own file.
        self._spelling = {name: find_column(name, types) or name for name in (*request.columns, *encoded)}
        self._encoded = list(encoded)

    @property
    def names(self) -> list[str]:
        """The columns to read."""
        return list(dict.fromkeys([*self._spelling.values(), *filter(None, [self._record_column])]))

    def decode(self, rows: Rows, origin: Origin) -> Batch:
        problems: dict[int, str] = {}

        def column(name: str, kind: Kind | None) -> Column:
            source = rows.columns.get(self._spelling[name])
            target = source and (
                Target(name, kind, may_convert=True, feeds_model=True) if kind else self._target(name, source)
            )
            if not source or not target:
                return Column(np.empty(0), np.zeros(len(rows.positions) + 1, np.int64))
            converted, faults = convert(source, target)
            problems.update(faults | problems)
            return converted

        columns = {name: column(name, None) for name in self._request.columns}
        records = None
        if self._record_column:
            records = _stored_records(rows, self._record_column, origin, problems)
        elif self._request.records:
            from .example_encoding import encode_examples

            features = {name: column(name, self._request.record_kinds.get(name)) for name in self._encoded}
            records = encode_examples(features, len(rows.positions))
        unread = tuple(BadRow(origin.place(position), problem) for position, problem in sorted(rows.unread.items()))
        return Batch(origin, rows.positions, columns, records, unread).without(problems)

    def _target(self, name: str, source: Source) -> Target | None:
        """None while the column has shown no value."""
        if name in self._request.text_columns:
            return Target(name, "bytes", may_convert=True, feeds_model=True)
        known = self._types.get(self._spelling[name])
        if known is None or not known.seen:
            # Every worker must come to the same type, and only some batches have gaps.
            known = self._types[self._spelling[name]] = replace(weigh(source), gaps=0).feature_type()
            if not known.seen and name not in self._request.number_columns:
                return None
        if known.declared:
            return Target(name, known.kind, may_convert=True)
        target = Target(name, known.kind, not known.settled, known.has_codes, as_printed=known.mixes_precisions)
        if name in self._request.number_columns:
            return replace(target, kind="float" if known.kind == "bytes" else known.kind, may_convert=True)
        return target


def _stored_records(rows: Rows, name: str, origin: Origin, problems: dict[int, str]) -> Any:
    import tensorflow as tf

    if name not in rows.columns:
        raise InputError(f'{origin.name} has no column "{name}"; {suggest(name, rows.columns)} (input.record_column)')
    column, faults = convert(rows.columns[name], Target(name, "bytes"))
    absent = np.flatnonzero(column.lengths != 1).tolist()
    problems.update(dict.fromkeys(absent, f'"{name}" must hold one serialized record') | faults)
    records = np.full(len(column), b"", object)
    records[column.lengths == 1] = column.take(np.flatnonzero(column.lengths == 1)).decoded()
    return tf.constant(records, tf.string)
