"""Reads a whole dataset into Python lists."""

import pickle

from graphgate.core.config.input_pb2 import InputOptions
from graphgate.core.data.dataset import ReadRequest, open_dataset


def rows_of(column):
    """None for a row with no value, the value for a row with one, and else a list."""
    values, rows, start = column.decoded().tolist(), [], 0
    for length in column.lengths:
        rows.append(None if not length else values[start] if length == 1 else values[start : start + length])
        start += length
    return rows


def read_batches(source, columns, *, workers=1, settle=(), options=None, **request):
    dataset = open_dataset(source, InputOptions(**options or {})).settle(settle)
    splits = pickle.loads(pickle.dumps(dataset.splits(workers)))
    batches = [batch for split in splits for batch in split.read(ReadRequest(tuple(columns), **request))]
    return sorted(batches, key=lambda batch: (batch.origin.stream, batch.positions[:1].tolist()))


def read_with_faults(source, columns, **settings):
    """The columns' rows, and a line for each row that was left out."""
    batches = read_batches(source, columns, **settings)
    rows = {name: [row for batch in batches for row in rows_of(batch.columns[name])] for name in columns}
    return rows, [f"{bad.place}: {bad.problem}" for batch in batches for bad in batch.bad_rows]


def read_columns(source, columns, **settings):
    rows, faults = read_with_faults(source, columns, **settings)
    assert not faults
    return rows
