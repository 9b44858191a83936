"""Table rows as serialized tf.Example, for models that take records."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from ..arrays import splits_of
from ..errors import InputError
from .column import Column


def encode_examples(features: Mapping[str, Column], rows: int) -> Any:
    """A string tensor. A row with no values for a feature leaves it out."""
    try:
        from tfx_bsl.coders.example_coder import RecordBatchToExamplesEncoder
    except ImportError as error:
        raise InputError(
            "the model takes tf.Example records, and turning table rows into records needs tfx-bsl, which did not "
            f"import ({error}); it exists for Linux x86_64 and macOS arm64. Install it, or give the data as TFRecord "
            "files, or use a signature with named inputs"
        ) from None
    import tensorflow as tf

    lists = {name: _as_lists(column) for name, column in features.items() if len(column.values)}
    records = RecordBatchToExamplesEncoder().encode(pa.record_batch(lists)) if lists else [b""] * rows
    return tf.constant(np.array(records, object), tf.string)


def _as_lists(column: Column) -> pa.Array:
    if column.kind == "bytes":
        codes, words = column.coded()
        values = pa.array(words, pa.large_binary()).take(codes)
    else:
        values = pa.array(column.values.astype(np.float32 if column.kind == "float" else np.int64))
    return pa.LargeListArray.from_arrays(splits_of(column.lengths), values, mask=pa.array(column.lengths == 0))
