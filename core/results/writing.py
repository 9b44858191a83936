"""Writes an evaluation's files. Each call depends only on its arguments, so a retried one writes the same files."""

from collections.abc import Collection, Iterable, Mapping

import pyarrow as pa
import pyarrow.parquet as pq

from .. import storage
from ..artifacts.names import BLESSED, NOT_BLESSED, VERDICT
from ..config.config_pb2 import EvalConfig
from ..gate.comparisons import Comparisons
from ..gate.verdict import Verdict
from ..metrics.keys import MetricKey
from ..metrics.slice_table import SliceTable
from ..metrics.values import MetricValues, Structured
from . import layout
from .facts import RunFacts
from .metric_table import metric_table
from .records import frame_records
from .tfma_summary import eval_run_json, validation_result
from .tfma_values import metric_records, plot_records
from .verdict_file import verdict_json

_CROSS_SLICE_SHARD = "cross-slices"


def write_block(
    folder: str, shard: str, table: SliceTable, values: MetricValues, disabled: Collection[str] = ()
) -> list[str]:
    """Writes the metrics and plots of some slices, under a shard name of their own. Returns the files' names."""
    names = _write_metrics(folder, shard, table, values.structured, None, disabled)
    if layout.PLOTS not in disabled:
        names.append(_write_records(folder, f"{layout.PLOTS}-{shard}", plot_records(table, values.plots)))
    return names


def write_summary(
    folder: str, config: EvalConfig, verdict: Verdict, comparisons: Comparisons, facts: RunFacts
) -> list[str]:
    """Writes what needs all the slices: the verdict, its marker and the cross slices. Returns the files' names."""
    disabled = config.options.disabled_outputs.values
    names = [
        _write(folder, VERDICT, verdict_json(verdict, comparisons, facts)),
        _write(
            folder,
            BLESSED if verdict.blessed else NOT_BLESSED,
            [f"{verdict.reason}\n".encode(errors="backslashreplace")],
        ),
    ]
    if len(comparisons.pairs):
        names += _write_metrics(folder, _CROSS_SLICE_SHARD, comparisons.pairs, {}, comparisons.baseline_keys, disabled)
    if layout.VALIDATIONS not in disabled:
        names.append(_write_records(folder, layout.VALIDATIONS, [[validation_result(verdict)]]))
    if layout.EVAL_CONFIG not in disabled:
        names.append(_write(folder, layout.EVAL_CONFIG, [eval_run_json(config, facts).encode()]))
    return names


def _write_metrics(
    folder: str,
    shard: str,
    table: SliceTable,
    structured: Mapping[MetricKey, Structured],
    baseline_keys: list[bytes] | None,
    disabled: Collection[str],
) -> list[str]:
    part = pa.BufferOutputStream()
    rows = metric_table(table, structured, baseline_keys)
    repetitive = [field.name for field in rows.schema if field.type != pa.float64()]
    # With no Arrow schema stored, the dictionary columns read back as plain text.
    pq.write_table(rows, part, store_schema=False, use_dictionary=repetitive, write_statistics=False)
    names = [_write(folder, f"{layout.RESULTS}/part-{shard}.parquet", [part.getvalue().to_pybytes()])]
    if layout.METRICS not in disabled:
        records = metric_records(table, structured, baseline_keys)
        names.append(_write_records(folder, f"{layout.METRICS}-{shard}", records))
    return names


def _write_records(folder: str, stem: str, batches: Iterable[list[bytes]]) -> str:
    return _write(folder, f"{stem}.tfrecord", map(frame_records, batches))


def _write(folder: str, name: str, pieces: Iterable[bytes]) -> str:
    with storage.open_write(storage.join(folder, name)) as file:
        for piece in pieces:
            file.write(piece)
    return name
