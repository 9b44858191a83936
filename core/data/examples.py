"""Serialized tf.Example, SequenceExample and raw records, as columns."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf.message import DecodeError

from ..arrays import Array
from .batch import Batch, Origin
from .column import Column, Kind
from .features import KIND_WORDS, RECORD_FEATURE, FeatureType
from .request import ReadRequest

_KINDS: dict[str, Kind] = {"int64_list": "int", "float_list": "float", "bytes_list": "bytes"}
DTYPES: dict[Kind, tf.DType] = {"int": tf.int64, "float": tf.float32, "bytes": tf.string}
# TensorFlow's error quotes the record, and if that is not UTF-8, Python fails to decode the error itself.
_REFUSALS = (tf.errors.InvalidArgumentError, UnicodeDecodeError)
_UNPARSED = "the record is not a tf.Example; write it again, or set input.format if the records are something else"


def survey_records(records: Sequence[bytes], record_format: str) -> tuple[str, dict[str, FeatureType]]:
    """The format of these records, unless it is given, and the commonest type of each feature."""
    parsed = [example for record in records if (example := _parse(record)) is not None]
    kinds: dict[str, Counter[Kind]] = defaultdict(Counter)
    lists = set()
    for example in parsed:
        for name, feature in _features(example):
            kind, count = _content(feature)
            kinds[name].update([kind] if kind and count else [])
            if count > 1 or name in example.feature_lists.feature_list:
                lists.add(name)
    if record_format == "raw_records" or (not record_format and any(records) and not kinds):
        return "raw_records", {RECORD_FEATURE: FeatureType("bytes")}
    has_steps = any(example.feature_lists.feature_list for example in parsed)
    types = {
        name: FeatureType(seen.most_common(1)[0][0], name in lists) if seen else FeatureType("float", seen=False)
        for name, seen in sorted(kinds.items())
    }
    return record_format or ("tf_sequence_example" if has_steps else "tf_example"), types


class RecordParser:
    """Parses the requested features. Its ops run eagerly, so a new file costs no graph."""

    def __init__(self, request: ReadRequest, types: Mapping[str, FeatureType], record_format: str) -> None:
        self._request = request
        self._format = record_format
        self._names = list(dict.fromkeys(request.columns))
        # A feature that the sample lacked joins these when its first value shows.
        self._kinds = {name: types[name].kind for name in self._names if name in types and types[name].seen}

    def parse(self, records: Any, origin: Origin, positions: Array) -> Batch:
        batch = Batch(origin, positions, records=records)
        try:
            columns = self._columns(records)
        except _REFUSALS:
            batch = self._sift(batch)
            columns = self._columns(batch.records)
        for name, column in columns.items():
            if len(column.values):
                self._kinds.setdefault(name, column.kind)
        return replace(batch, columns=columns, records=batch.records if self._request.records else None)

    def _columns(self, records: Any) -> dict[str, Column]:
        if self._format in ("raw_records", "text"):
            absent = Column(np.empty(0), np.zeros(len(records) + 1, np.int64))
            return {name: _column(records, None) if name == RECORD_FEATURE else absent for name in self._names}
        if not self._names:
            return {}
        dtypes = [DTYPES[self._kinds.get(name, "float")] for name in self._names]
        if self._format == "tf_sequence_example":
            specs = {
                name: tf.io.RaggedFeature(dtype, row_splits_dtype=tf.int64)
                for name, dtype in zip(self._names, dtypes, strict=True)
            }
            context, steps, _ = tf.io.parse_sequence_example(records, specs, specs)
            joined = {name: tf.concat([context[name], steps[name].merge_dims(1, 2)], axis=1) for name in self._names}
            return {name: _column(ragged.values, ragged.row_splits) for name, ragged in joined.items()}
        parsed = tf.raw_ops.ParseExampleV2(
            serialized=records,
            names=tf.constant([], tf.string),
            sparse_keys=tf.constant([], tf.string),
            dense_keys=tf.constant([], tf.string),
            ragged_keys=self._names,
            dense_defaults=[],
            num_sparse=0,
            sparse_types=[],
            ragged_value_types=dtypes,
            ragged_split_types=[tf.int64] * len(dtypes),
            dense_shapes=[],
        )
        return dict(zip(self._names, map(_column, parsed.ragged_values, parsed.ragged_row_splits), strict=True))

    def _sift(self, batch: Batch) -> Batch:
        """The slow way, for a batch that TensorFlow refused: finds the rows at fault, and the types of new features."""
        records = batch.records.numpy()
        problems = {}
        for row, record in enumerate(records):
            example = _parse(record)
            if example is None:
                problems[row] = _UNPARSED
                continue
            for name, feature in _features(example, self._names):
                kind, count = _content(feature)
                if kind and count and self._kinds.setdefault(name, kind) != kind:
                    problems[row] = (
                        f'"{name}" holds {KIND_WORDS[kind]} here and {KIND_WORDS[self._kinds[name]]} in other rows or '
                        "by its declared type; write it with one type"
                    )
                elif kind and not count:  # TensorFlow minds the type even of an empty list
                    feature.Clear()
                    records[row] = example.SerializeToString()
        readable = np.delete(np.arange(len(records)), list(problems))
        problems |= dict.fromkeys(self._refused(records, readable), _UNPARSED)
        return replace(batch, records=tf.constant(records, tf.string)).without(problems)

    def _refused(self, records: Array, rows: Array) -> list[int]:
        """By bisection, the rows that protobuf's parser takes and TensorFlow's does not."""
        try:
            self._columns(tf.constant(records[rows], tf.string))
        except _REFUSALS:
            if len(rows) <= 1:
                return [int(row) for row in rows]
            return [row for half in np.array_split(rows, 2) for row in self._refused(records, half)]
        return []


def _column(values: Any, row_splits: Any) -> Column:
    vocabulary = None
    if values.dtype == tf.string:
        distinct, values = tf.unique(values)
        vocabulary = distinct.numpy()
    if row_splits is None:
        return Column(values.numpy(), None, vocabulary)
    return Column.from_lengths(values.numpy(), np.diff(row_splits.numpy()), vocabulary)


def _parse(record: bytes) -> Any:
    """A tf.Example has the wire form of a SequenceExample with only a context."""
    try:
        return tf.train.SequenceExample.FromString(record)
    except DecodeError:
        return None


def _features(example: Any, names: Sequence[str] | None = None) -> Iterator[tuple[str, Any]]:
    context, lists = example.context.feature, example.feature_lists.feature_list
    for name in {*context, *lists} if names is None else names:
        if name in context:
            yield name, context[name]
        if name in lists:
            yield from ((name, step) for step in lists[name].feature)


def _content(feature: Any) -> tuple[Kind | None, int]:
    field = feature.WhichOneof("kind")
    return (_KINDS[field], len(getattr(feature, field).value)) if field else (None, 0)
