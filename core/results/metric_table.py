"""The rows of results.parquet: one for each slice and metric, or for each element of a metric that is a vector."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from ..arrays import Array
from ..arrow_buffers import coded, number_column, text_column
from ..metrics.keys import MetricKey
from ..metrics.slice_table import SliceTable
from ..metrics.values import Structured, Vector
from .slice_names import name_columns

SLICE_FIELDS = [(name, pa.string()) for name in ("slice", "slice_values", "baseline_slice", "baseline_slice_values")]
KEY_FIELDS = [
    ("metric", pa.string()),
    ("model", pa.string()),
    ("output", pa.string()),
    ("class_id", pa.int32()),
    ("k", pa.int32()),
    ("top_k", pa.int32()),
    ("aggregation", pa.string()),
    ("example_weighted", pa.bool_()),
    ("is_diff", pa.bool_()),
]
SCHEMA = pa.schema(
    [
        *SLICE_FIELDS,
        *KEY_FIELDS,
        ("element", pa.int32()),
        *((name, pa.float64()) for name in ("value", "lower", "upper", "standard_error")),
        ("rows", pa.int64()),
        ("hidden", pa.bool_()),
    ]
)


def key_columns(key: MetricKey) -> dict[str, str | int | None]:
    """A key under the names of KEY_FIELDS."""
    return {
        "metric": key.name,
        "model": key.model_name,
        "output": key.output_name,
        "class_id": key.class_id,
        "k": key.k,
        "top_k": key.top_k,
        "aggregation": key.aggregation,
        "example_weighted": key.example_weighted,
        "is_diff": key.is_diff,
    }


def metric_table(
    table: SliceTable, structured: Mapping[MetricKey, Structured], baseline_keys: list[bytes] | None = None
) -> pa.Table:
    """Has SCHEMA's columns, with text as dictionaries. With `baseline_keys`, the values are cross-slice ones."""
    series: list[Mapping[str, str | int | None]] = [{**key_columns(key), "element": None} for key in table.scalars]
    values = [scalar.value for scalar in table.scalars.values()]
    for key, vector in structured.items():
        if isinstance(vector, Vector) and len(table):
            elements = vector.values.reshape(len(table), -1).T
            series += ({**key_columns(key), "element": element} for element in range(len(elements)))
            values += list(elements)

    count = len(table) * len(series)
    slice_of_row = np.repeat(np.arange(len(table), dtype=np.int32), len(series))
    hidden = table.hidden[slice_of_row]
    columns = {
        "value": _array(np.stack(values, axis=1).ravel() if values else np.zeros(0), pa.float64(), ~hidden),
        "rows": _array(table.rows[slice_of_row], pa.int64(), ~hidden),
        "hidden": _array(hidden, pa.bool_()),
    }
    for name, keys in (("slice", table.keys), ("baseline_slice", baseline_keys)):
        if keys is not None:
            texts, objects = name_columns(keys)
            columns[name], columns[f"{name}_values"] = _texts(texts, slice_of_row), _texts(objects, slice_of_row)
    for name, kind in (*KEY_FIELDS, ("element", pa.int32())):
        cells = [each[name] for each in series]
        if kind == pa.string():
            columns[name] = _texts(
                text_column([str(cell).encode() for cell in cells]), np.tile(np.arange(len(series)), len(table))
            )
        elif any(cell is not None for cell in cells):
            present = np.tile([cell is not None for cell in cells], len(table))
            columns[name] = _array(np.tile([cell or 0 for cell in cells], len(table)), kind, present)
    if any(scalar.interval for scalar in table.scalars.values()):
        for name in ("lower", "upper", "standard_error"):
            grid = np.full((len(table), len(series)), np.nan)
            for position, scalar in enumerate(table.scalars.values()):
                if scalar.interval:
                    grid[:, position] = getattr(scalar.interval, name)
            columns[name] = _array(grid.ravel(), pa.float64(), ~hidden & ~np.isnan(grid.ravel()))
    arrays = [columns[field.name] if field.name in columns else pa.nulls(count, field.type) for field in SCHEMA]
    return pa.Table.from_arrays(arrays, names=SCHEMA.names)


def _array(values: Array, kind: pa.DataType, present: Array | None = None) -> pa.Array:
    return number_column(values.astype(str(kind), copy=False), present)


def _texts(texts: pa.Array, text_of_row: Array) -> pa.Array:
    codes, distinct = coded(texts)  # Parquet's dictionaries must have no repeats
    return pa.DictionaryArray.from_arrays(_array(codes[text_of_row], pa.int32()), distinct.cast(pa.string()))
