"""An evaluation's results as tidy DataFrames."""

import html
import json
import os
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from .. import storage
from ..artifacts import Artifact
from ..artifacts.names import REPORT, VERDICT
from ..errors import InputError
from . import layout
from .metric_table import KEY_FIELDS, SCHEMA, SLICE_FIELDS
from .slice_names import values_json
from .tfma_reading import Row, metric_rows, plot_points, shard_names
from .tfma_verdict import read_tfma_verdict
from .verdict_file import summary_of

if TYPE_CHECKING:
    from pandas import DataFrame


def _fields(kind: pa.DataType, names: str) -> list[tuple[str, pa.DataType]]:
    return [(name, kind) for name in names.split()]


_CHECKS = pa.schema(
    [
        ("outcome", pa.string()),
        *SLICE_FIELDS,
        *KEY_FIELDS,
        *_fields(pa.string(), "measure quantity"),
        *_fields(pa.float64(), "value lower_bound upper_bound confidence interval_lower interval_upper"),
        ("require_proof", pa.bool_()),
        *_fields(pa.string(), "cause reason place"),
    ]
)
_DISPARITIES = pa.schema(
    [
        *KEY_FIELDS,
        *_fields(pa.string(), "measure slicing_spec"),
        *_fields(pa.float64(), "value lowest highest"),
        *_fields(pa.string(), "lowest_slice highest_slice"),
        ("slices", pa.int64()),
    ]
)
_PLOT_NAMES = pa.schema([*SLICE_FIELDS, *KEY_FIELDS])
_PLOT_POINTS = pa.schema(
    [
        *_fields(pa.float64(), "threshold bucket_lower bucket_upper"),
        *_fields(pa.int32(), "actual predicted"),
        *_fields(pa.float64(), "tp fp tn fn weight label_sum prediction_sum"),
    ]
)


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The results in an evaluation's folder. It can be passed wherever that folder's path can."""

    path: str
    blessed: bool
    reason: str
    metrics: "DataFrame" = field(repr=False)  # one row a slice and metric
    disparities: "DataFrame" = field(repr=False)
    artifact: Artifact | None = field(repr=False)  # None for a folder that TFMA wrote
    _verdict: bytes = field(repr=False)  # as JSON

    def __fspath__(self) -> str:
        return self.path

    @cached_property
    def checks(self) -> "DataFrame":
        """One row a threshold and slice."""
        return _frame(pa.Table.from_pylist(list(map(_as_in_tables, json.loads(self._verdict)["checks"])), _CHECKS))

    @cached_property
    def plots(self) -> "DataFrame":
        """One row a point of each plot and confusion matrix. Being many, they are read when first asked for."""
        if self._was_replaced():
            raise InputError(f"{self.path} now holds another run, so this one's plots are gone; load it again")
        names, points = [], []
        for name, rows in plot_points(self.path):
            names.append(name)
            points.append(pa.Table.from_pylist(rows, _PLOT_POINTS))
        plot_of_point = np.repeat(np.arange(len(names)), np.array([len(each) for each in points], int))
        table = pa.Table.from_pylist(names, _PLOT_NAMES).take(plot_of_point)
        columns = [*table.columns, *pa.concat_tables([_PLOT_POINTS.empty_table(), *points]).columns]
        return _frame(pa.table(columns, [*_PLOT_NAMES.names, *_PLOT_POINTS.names])).rename(columns={"metric": "plot"})

    def _repr_html_(self) -> str:
        """In a notebook, the report. The frame keeps its script and styles apart from the notebook's."""
        if self.artifact is None or REPORT not in self.artifact.files or self._was_replaced():
            verdict = f"{'Blessed' if self.blessed else 'Not blessed'}: {self.reason}"
            return f"<p>{html.escape(verdict)}</p>{self.metrics.to_html(max_rows=30)}"
        page = html.escape(storage.read_bytes(storage.join(self.path, REPORT)).decode())
        return (
            f'<iframe title="graphgate report" srcdoc="{page}" sandbox="allow-scripts allow-downloads" '
            'style="width: 100%; height: 900px; border: 0"></iframe>'
        )

    def _was_replaced(self) -> bool:
        return self.artifact is not None and Artifact.find(self.path) != self.artifact


def load_evaluation(path: str | os.PathLike[str]) -> Evaluation:
    """Opens the output folder of an evaluation by graphgate or by TFMA."""
    folder = storage.absolute(os.fspath(path))
    artifact = None
    if _is_tfma_folder(folder):
        verdict, metrics = read_tfma_verdict(folder), pa.Table.from_pylist(list(metric_rows(folder)), SCHEMA)
        content = json.dumps(verdict).encode()
    else:
        artifact = Artifact.open(folder, "Evaluation")
        artifact.verify()
        content = storage.read_bytes(storage.join(folder, VERDICT))
        verdict = summary_of(content)
        parts = [_read_part(folder, name) for name in sorted(artifact.files) if name.startswith(f"{layout.RESULTS}/")]
        metrics = pa.concat_tables([SCHEMA.empty_table(), *parts])
    disparities = pa.Table.from_pylist(verdict.get("disparities", []), _DISPARITIES)
    frames = _frame(_overall_first(metrics)), _frame(disparities)
    return Evaluation(folder, verdict["blessed"], verdict["reason"], *frames, artifact, content)


def _is_tfma_folder(folder: str) -> bool:
    """An unfinished folder of ours has TFMA's files too, and must not pass for a whole one."""
    return (
        storage.is_folder(folder)
        and Artifact.find(folder) is None
        and not {VERDICT, layout.RESULTS} & set(storage.list_names(folder))
        and any(shard_names(folder, stem) for stem in (layout.METRICS, layout.PLOTS, layout.VALIDATIONS))
    )


def _read_part(folder: str, name: str) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(storage.read_bytes(storage.join(folder, name)))).read()


def _overall_first(metrics: pa.Table) -> pa.Table:
    """Then by slice, so that the order does not depend on how the job was divided."""
    import pyarrow.compute as pc

    order = pa.table(
        {
            "is_cross": pc.is_valid(metrics["baseline_slice"]),
            "is_part": pc.not_equal(metrics["slice_values"], "{}"),
            "baseline": metrics["baseline_slice_values"],
            "slice": metrics["slice_values"],
        }
    )
    return metrics.take(pc.sort_indices(order, [(name, "ascending") for name in order.column_names]))


def _as_in_tables(check: Row) -> Row:
    """verdict.json nests a slice's values, and leaves out a key's empty parts."""
    row: dict[str, Any] = {"model": "", "output": "", "aggregation": "", **check}
    for name in ("slice_values", "baseline_slice_values"):
        if isinstance(row.get(name), dict):
            row[name] = values_json(row[name])
    return row


def _frame(table: pa.Table) -> "DataFrame":
    import pandas as pd

    nullable = {pa.int32(): pd.Int32Dtype(), pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
    return table.to_pandas(types_mapper=nullable.get)
