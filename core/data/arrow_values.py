"""Brings Arrow's many types, and Python's, down to integers, floats and text."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Array, splits_of
from .column import Kind
from .options import SEQUENCE_STRUCT

EXACT_FLOATS = 2**53  # past this, a float64 holds only some of the integers

_TEXTS = {
    make().id for make in (pa.string, pa.large_string, pa.string_view, pa.binary, pa.large_binary, pa.binary_view)
}
_CONVERSION_ERRORS = (pa.ArrowException, OverflowError, TypeError, ValueError)


def leaf_columns(table: pa.RecordBatch | pa.StructArray, prefix: str = "") -> Iterator[tuple[str, pa.Array]]:
    """The columns, with each field of a struct as `struct.field`."""
    is_batch = isinstance(table, pa.RecordBatch)
    fields, arrays = (table.schema, table.columns) if is_batch else (table.type, table.flatten())
    for field, array in zip(fields, arrays, strict=True):
        if pa.types.is_struct(field.type) and field.type.num_fields:
            yield from leaf_columns(array, prefix if field.name == SEQUENCE_STRUCT else f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, array


def flatten(array: pa.Array) -> tuple[pa.Array, Array | None]:
    """The values inside lists of any depth, and how many each row has (None if the rows are not lists)."""
    lengths = None
    while True:
        if isinstance(array, pa.ExtensionArray):
            array = array.storage
        if not _is_list(array.type):
            return array, lengths
        inner = pc.list_value_length(array).fill_null(0).to_numpy().astype(np.int64)
        lengths = inner if lengths is None else np.diff(splits_of(inner)[splits_of(lengths)])
        array = array.flatten()


def simplify(values: pa.Array) -> tuple[pa.Array, Kind | Literal["digits"] | None]:
    """Flat values as int64, float32, float64 or text (which may stay a dictionary). None: they are none of these.

    Integers past int64, such as hashed ids, become the text of their `digits`.
    """
    given = values.type
    if pa.types.is_int64(given):
        return values, "int"
    if pa.types.is_dictionary(given):
        if _is_text(given.value_type) and len(values.dictionary) <= len(values) and not values.dictionary.null_count:
            return values, "bytes"
        return simplify(values.dictionary_decode())
    if _is_text(given):
        return values.cast(pa.large_binary()), "bytes"
    if pa.types.is_uint64(given) and (pc.max(values).as_py() or 0) >= 2**63:
        return values.cast(pa.string()).cast(pa.large_binary()), "digits"
    if pa.types.is_integer(given) or pa.types.is_boolean(given) or pa.types.is_null(given):
        return values.cast(pa.int64()), "int"
    if pa.types.is_floating(given):
        return (values.cast(pa.float32()) if pa.types.is_float16(given) else values), "float"
    if pa.types.is_decimal(given):
        return _simplify_decimals(values)
    if pa.types.is_date(given) or pa.types.is_timestamp(given) or pa.types.is_time(given):
        # As a CSV file would have them: 2024-03-01, 2024-03-01 12:30:00.
        text = pc.replace_substring_regex(values.cast(pa.string()), r"\.0+($|[Z+-])", r"\1")
        return simplify(pc.replace_substring_regex(text, " 00:00:00$", ""))
    return values, None


def _simplify_decimals(values: pa.Array) -> tuple[pa.Array, Kind | Literal["digits"]]:
    """Warehouses export ids as decimals, even with a scale, and floats would merge them."""
    values = values.cast(pa.decimal256(76, values.type.scale))
    largest = pc.max(pc.abs(values)).as_py() or 0
    if values.type.scale <= 0 or largest > EXACT_FLOATS:
        with suppress(pa.ArrowInvalid):  # they have fractions
            digits = values.cast(pa.decimal256(76, 0)).cast(pa.string())
            return (digits.cast(pa.int64()), "int") if largest < 2**63 else (digits.cast(pa.large_binary()), "digits")
    return values.cast(pa.string()).cast(pa.float64()), "float"  # the direct cast does not give the nearest float


def from_python(values: Sequence[Any], *, nan_is_null: bool = False) -> pa.Array:
    """Values of mixed types become a sparse union, so that only the rows at fault, in a column in use, are refused."""
    try:
        array = pa.array(values, from_pandas=nan_is_null)
        return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    except _CONVERSION_ERRORS:
        values = [value.tolist() if isinstance(value, np.ndarray) else value for value in values]
    groups = defaultdict(list)
    for row, value in enumerate(values):
        groups[_shape_and_type(value)].append(row)
    codes, children = np.zeros(len(values), np.int8), []
    for code, (group, rows) in enumerate(groups.items()):
        codes[rows] = code
        try:
            given = pa.decimal256(76, 0) if group == "long" else None
            child = pa.array([values[row] for row in rows], given, from_pandas=nan_is_null)
        except _CONVERSION_ERRORS:
            child = pa.array([{}] * len(rows), pa.struct([]))  # a type that nothing accepts
        places = np.full(len(values), -1)
        places[rows] = np.arange(len(rows))
        children.append(child.take(pa.array(places, mask=places < 0)))
    return children[0] if len(children) == 1 else pa.UnionArray.from_sparse(pa.array(codes), children)


def alternatives(array: pa.Array) -> list[pa.Array]:
    """The array itself, or each type of a sparse union, null in the rows of the others."""
    if not pa.types.is_union(array.type) or array.type.mode != "sparse":
        return [array]
    return [array.field(index) for index in range(array.type.num_fields)]


def _shape_and_type(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return frozenset(map(_shape_and_type, value))
    return "long" if isinstance(value, int) and not -(2**63) <= value < 2**63 else type(value)


def _is_list(given: pa.DataType) -> bool:
    return isinstance(given, pa.ListType | pa.LargeListType | pa.FixedSizeListType | pa.ListViewType)


def _is_text(given: pa.DataType) -> bool:
    return given.id in _TEXTS or bool(pa.types.is_fixed_size_binary(given))
