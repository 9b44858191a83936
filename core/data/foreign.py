"""Other libraries' ways of holding or naming data: pandas and tfx-bsl."""

import sys
from typing import Any

import pyarrow as pa

from ..config.input_pb2 import InputOptions
from ..errors import InputError
from .arrow_values import from_python
from .features import FeatureType
from .options import schema_types

_FORMAT_OF_TFXIO = {
    "TFExampleRecord": "tf_example",
    "TFSequenceExampleRecord": "tf_sequence_example",
    "RawTfRecordTFXIO": "raw_records",
    "ParquetTFXIO": "parquet",
    "CsvTFXIO": "csv",
}


def is_instance(value: object, module: str, name: str) -> bool:
    """Imports nothing: whoever holds an instance has imported its module."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def table_of_frame(frame: Any) -> pa.Table:
    """A named index counts as columns. NaN is a missing value, as it is to pandas."""
    index = [name for name in frame.index.names if name is not None and name not in frame.columns]
    columns = [*((name, frame.index.get_level_values(name)) for name in index), *frame.items()]
    arrays = [from_python(_named(values), nan_is_null=True) for _, values in columns]
    return pa.Table.from_arrays(arrays, [str(name) for name, _ in columns])


def _named(values: Any) -> Any:
    """Intervals and periods, as `cut` and `to_period` give, become the text that pandas shows."""
    import pandas as pd

    dtype = values.dtype.categories.dtype if isinstance(values.dtype, pd.CategoricalDtype) else values.dtype
    if isinstance(dtype, pd.IntervalDtype | pd.PeriodDtype):
        return pd.Categorical(values).rename_categories(str)
    return values


def files_of_tfxio(tfxio: Any, options: InputOptions) -> tuple[list[str], InputOptions, dict[str, FeatureType]]:
    """The files, format and schema that a TFXIO names. It has no public way to tell the first."""
    tfxio = getattr(tfxio, "origin", tfxio)  # a projection
    formats = [_FORMAT_OF_TFXIO[base.__name__] for base in type(tfxio).__mro__ if base.__name__ in _FORMAT_OF_TFXIO]
    if not formats:
        raise InputError(
            f"{type(tfxio).__name__} names no files that can be read directly; in a Beam pipeline, apply its "
            "BeamSource() and evaluate the RecordBatches that it gives"
        )
    merged = InputOptions(format=formats[0])
    if formats[0] == "csv":
        merged.delimiter = tfxio._delimiter
        merged.header_row = tfxio._skip_header_lines
        merged.column_names.extend(() if options.column_names else tfxio._column_names)
    merged.MergeFrom(options)
    schema = getattr(tfxio, "_schema", None)
    patterns = [tfxio._file_pattern] if isinstance(tfxio._file_pattern, str) else list(tfxio._file_pattern)
    return patterns, merged, schema_types(schema) if schema is not None else {}
