"""A function of named tensors as a Model: a serving signature, a Keras model or a computation."""

from collections.abc import Collection, Mapping
from typing import Any, Protocol

import numpy as np
import tensorflow as tf

from ..arrays import Array
from ..data.batch import Batch
from ..data.column import Column
from ..data.features import RECORD_FEATURE, find_column
from ..errors import InputError, suggest
from ..graph.parsers import Parsing
from .feeding import ColumnInput, record_needs, rows_per_call, take_records
from .model import Model, ModelOutput, Needs, Values
from .rows import join_rows, row_count, take_rows
from .splitting import Splitter
from .tensors import to_rows

# A network's activations are many times the size of its input, so a call takes much less than a reader's batch.
_CALL_BYTES = 8 << 20


class TensorFunction(Protocol):
    @property
    def input_specs(self) -> Mapping[str, Any]: ...
    @property
    def optional_inputs(self) -> Collection[str]: ...
    @property
    def output_names(self) -> tuple[str, ...]: ...
    @property
    def parsing(self) -> Parsing: ...
    def call(self, inputs: Mapping[str, Any], outputs: Collection[str]) -> dict[str, Any]: ...


class TensorModel(Model):
    """`renames` maps inputs to features. `available` names the features there are, where that is known."""

    def __init__(
        self,
        function: TensorFunction,
        renames: Mapping[str, str],
        available: Collection[str] | None,
        batch_rows: int | None = None,
    ) -> None:
        self._function = function
        self.output_names = function.output_names
        specs = function.input_specs
        features = {name: _feature_of(name, renames, available) for name in specs}
        self._record_input = _record_input(function, features, renames, available)
        self._inputs = {
            name: ColumnInput(name, feature, specs[name])
            for name, feature in features.items()
            if name != self._record_input
            and (name not in function.optional_inputs or name in renames or _has(available, feature))
        }
        for name, fed in self._inputs.items():
            # A sparse or ragged input may go without values, so its feature may be too rare for the sample.
            if available is not None and isinstance(specs[name], tf.TensorSpec) and not _has(available, fed.feature):
                raise InputError(
                    f'the model\'s input "{name}" takes the feature "{fed.feature}", which the data does not have; '
                    f"{suggest(fed.feature, available)} (`input_features` in the model's spec maps inputs to features)"
                )

        shapes = [specs[name].shape for name in specs if name == self._record_input or name in self._inputs]
        self._unbatched = bool(shapes) and all(shape.rank == 0 for shape in shapes)
        fixed_sizes = {shape[0] if shape.rank else 1 for shape in shapes if shape.rank is not None} - {None}
        if len(fixed_sizes) > 1:
            raise InputError(f"the model's inputs disagree on the number of rows: {', '.join(map(str, shapes))}")
        self._fixed_rows: int | None = min(fixed_sizes, default=None)
        self._sized_by_user = bool(batch_rows)
        limit = min(filter(None, (batch_rows, self._fixed_rows)), default=rows_per_call(function.parsing))
        self._splitter = Splitter(limit)

        self.needs = Needs(
            columns=tuple(dict.fromkeys(fed.feature for fed in self._inputs.values())),
            text_columns=tuple(fed.feature for fed in self._inputs.values() if fed.dtype == tf.string),
        )
        if self._record_input is not None:
            self.needs |= record_needs(function.parsing)

    def run(self, batch: Batch, features: Collection[str] = (), outputs: Collection[str] | None = None) -> ModelOutput:
        for name in set(outputs or ()) - set(self.output_names):
            raise InputError(f'the model has no output "{name}"; {suggest(name, self.output_names)}')
        names = self.output_names if outputs is None else tuple(outputs)
        if not len(batch) or not names:
            return ModelOutput({name: np.empty(0, np.float32) for name in names})
        columns = {name: fed.check(batch.columns[fed.feature]) for name, fed in self._inputs.items()}
        row_bytes = sum(map(_fed_bytes, columns.values())) // len(batch)
        limit = None if self._sized_by_user or self._fixed_rows else max(1, _CALL_BYTES // max(1, row_bytes))

        def run_piece(rows: Array) -> dict[str, Values | None]:
            return self._call(batch, columns, rows, names)

        groups = self._groups(columns, len(batch))
        pieces = [piece for rows in groups for piece in self._splitter.run(rows, run_piece, limit)]
        results: dict[str, Values] = {}
        for name in names:
            parts = [part for piece in pieces if (part := piece[name]) is not None]
            if len(parts) == len(pieces):
                joined = join_rows(parts)
                results[name] = take_rows(joined, np.argsort(np.concatenate(groups))) if groups[1:] else joined
            elif outputs is not None:
                raise InputError(f'the model\'s output "{name}" does not have a value for each row; choose another')
        return ModelOutput(results)

    def _groups(self, columns: Mapping[str, Column], size: int) -> list[Array]:
        """The rows that can share a call."""
        lengths = [columns[name].lengths for name, fed in self._inputs.items() if fed.needs_equal_lengths]
        if all((column == column[0]).all() for column in lengths):
            return [np.arange(size)]
        _, group_of_row, sizes = np.unique(np.stack(lengths, axis=1), axis=0, return_inverse=True, return_counts=True)
        groups = np.split(np.argsort(group_of_row.ravel(), kind="stable"), np.cumsum(sizes)[:-1])
        return sorted(groups, key=len, reverse=True)  # once typical rows have worked, a failure is the odd row's

    def _call(
        self, batch: Batch, columns: Mapping[str, Column], rows: Array, outputs: Collection[str]
    ) -> dict[str, Values | None]:
        """None for an output without a row axis."""
        fed_rows = np.pad(rows, (0, self._fixed_rows - len(rows)), "edge") if self._fixed_rows else rows
        whole = len(rows) == len(fed_rows) == len(batch)
        inputs = {
            name: fed.tensor(columns[name] if whole else columns[name].take(fed_rows))
            for name, fed in self._inputs.items()
        }
        if self._record_input is not None:
            records, rank = take_records(batch, fed_rows), self._function.input_specs[self._record_input].shape.rank
            inputs[self._record_input] = records if rank in (1, None) else tf.reshape(records, [-1, 1][:rank])

        results: dict[str, Values | None] = {}
        for name, value in self._function.call(inputs, outputs).items():
            values = to_rows(value)
            if isinstance(value, np.ndarray) and (self._unbatched or (self._fixed_rows == 1 and not value.ndim)):
                values = np.asarray(values)[np.newaxis]
            if row_count(values) != len(fed_rows):
                results[name] = None
            else:
                results[name] = values if len(rows) == len(fed_rows) else take_rows(values, np.arange(len(rows)))
        return results


def _fed_bytes(column: Column) -> int:
    if column.kind != "bytes":
        return column.values.nbytes
    words = column.values if column.vocabulary is None else column.vocabulary
    sizes = np.fromiter(map(len, words), np.int64, len(words))
    return int((sizes if column.vocabulary is None else sizes[column.values]).sum())


def _feature_of(name: str, renames: Mapping[str, str], available: Collection[str] | None) -> str:
    if name in renames:
        return renames[name]
    plain = name.removesuffix("_input")  # a Keras Sequential names its input after its first layer
    return plain if not _has(available, name) and _has(available, plain) else name


def _has(available: Collection[str] | None, feature: str) -> bool:
    return find_column(feature, available or ()) is not None


def _record_input(
    function: TensorFunction,
    features: Mapping[str, str],
    renames: Mapping[str, str],
    available: Collection[str] | None,
) -> str | None:
    """The input that takes whole records, if one does."""
    strings = [
        name
        for name, spec in function.input_specs.items()
        if isinstance(spec, tf.TensorSpec) and spec.dtype == tf.string and name not in renames
    ]
    if len(strings) > 1 and function.parsing.format:
        strings = [name for name in strings if not _has(available, features[name])]
    if len(strings) != 1:
        return None
    is_feature = _has(available, features[strings[0]])
    data_is_raw = available is not None and not is_feature and (not available or RECORD_FEATURE in available)
    parsed = function.parsing.format == "proto" or (function.parsing.format == "csv" and not is_feature)
    return strings[0] if parsed or data_is_raw else None
