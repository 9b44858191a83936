"""What the terminal says of a finished evaluation: the overall metrics, the checks and the verdict."""

import json
from itertools import islice
from typing import Any

import pyarrow.compute as pc
import pyarrow.parquet as pq
from rich import box
from rich.console import Console
from rich.table import Table

from ..core import storage
from ..core.artifacts import Artifact
from ..core.evaluation.concluding import DISCOVERED_FILE, SET_ASIDE_FILE
from ..core.metrics.keys import MetricKey
from ..core.results.layout import REPORT, RESULTS, VERDICT
from ..core.results.metric_table import KEY_FIELDS
from ..core.results.verdict_file import summary_of
from .terminal import plain, say

_MOST_LINES = 20
_COLOURS = {"failed": "red", "too_small": "yellow", "skipped": "yellow", "passed": "green"}


def show_evaluation(artifact: Artifact) -> None:
    verdict = summary_of(storage.read_bytes(storage.join(artifact.path, VERDICT)))
    console = Console()
    for table in (_overall_metrics(artifact), _checks(verdict["thresholds"])):
        if table.row_count:
            console.print(table)
    for note in _notes(artifact, verdict):
        say("Note", "yellow", note)
    size = f"{verdict['rows']:,} rows in {artifact.properties['slices']:,} slices"
    say("Report", "blue", f"{storage.join(artifact.path, REPORT)} ({size})")
    if artifact.blessed:
        say("BLESSED", "green", artifact.reason)
    else:
        say("NOT BLESSED", "red" if verdict["has_thresholds"] else "yellow", artifact.reason)


def _overall_metrics(artifact: Artifact) -> Table:
    """A line for each metric, and a column for each model and difference."""
    lines: dict[str, dict[str, str]] = {}
    for row in _overall_rows(artifact):
        name, model, *details, is_diff = (row[field] for field, _ in KEY_FIELDS)
        metric = str(MetricKey(name, "", *details)) + ("" if row["element"] is None else f"[{row['element']}]")
        interval = "" if row["lower"] is None else f" ±{(row['upper'] - row['lower']) / 2:.2g}"
        column = f"{model} - baseline" if is_diff else model or "value"
        lines.setdefault(metric, {})[column] = _number(row["value"], is_diff) + interval
    columns = list(dict.fromkeys(column for cells in lines.values() for column in cells))
    table = _table("Overall", *columns, left=1, left_out=len(lines) - _MOST_LINES)
    for metric, cells in islice(lines.items(), _MOST_LINES):
        table.add_row(plain(metric), *(cells.get(column, "") for column in columns))
    return table


def _overall_rows(artifact: Artifact) -> list[dict[str, Any]]:
    for name in artifact.files:
        if name.startswith(RESULTS):
            with storage.open_read(storage.join(artifact.path, name)) as file:
                part = pq.ParquetFile(file)
                overall = pc.match_like(part.read(["slice_values"]).column(0).cast("string"), "{}")
                if pc.any(overall).as_py():
                    return [row for row in part.read().filter(overall).to_pylist() if row["baseline_slice"] is None]
    return []


def _checks(thresholds: list[dict[str, Any]]) -> Table:
    """A line for each threshold and outcome, failures first."""
    lines = [(outcome, rule) for outcome in _COLOURS for rule in thresholds if outcome in rule["outcomes"]]
    table = _table("Check", "Metric", "Slice", "Value", "Must be", left=3, left_out=len(lines) - _MOST_LINES)
    for outcome, rule in lines[:_MOST_LINES]:
        found = rule["outcomes"][outcome]
        ends = dict.fromkeys("-" if value is None else _number(value) for value in (found["lowest"], found["highest"]))
        limits = ((">=", rule["lower_bound"]), ("<=", rule["upper_bound"]))
        bounds = [f"{sign} {bound:g}" for sign, bound in limits if bound is not None]
        where = found["first_slice"] + (f" and {found['count'] - 1:,} more" if found["count"] > 1 else "")
        label = plain(outcome.replace("_", " "), _COLOURS[outcome])
        table.add_row(label, plain(_checked_metric(rule)), plain(where), " to ".join(ends), ", ".join(bounds))
    return table


def _checked_metric(check: dict[str, Any]) -> str:
    details = {name: check[name] for name in ("class_id", "k", "top_k", "aggregation") if name in check}
    key = MetricKey(
        check["metric"], "", check.get("output", ""), example_weighted=check.get("example_weighted"), **details
    )
    words = [check.get("model"), str(key), check.get("measure"), check["quantity"] != "value" and check["quantity"]]
    return " ".join(filter(None, words)).replace("_change", " change")


def _notes(artifact: Artifact, verdict: dict[str, Any]) -> list[str]:
    notes = [*verdict["notes"]]
    notes += [f"repaired in memory: {repair}" for model in verdict["models"].values() for repair in model["repairs"]]
    if count := verdict["rows_set_aside"]:
        notes.append(f"{count:,} rows were set aside, and are listed in {SET_ASIDE_FILE}")
    for feature, count in verdict["rows_without_feature"].items():
        notes.append(f'{count:,} rows have no "{feature}", and so are in none of its slices')
    if DISCOVERED_FILE in artifact.files:
        found = json.loads(storage.read_bytes(storage.join(artifact.path, DISCOVERED_FILE)))
        worst = [", ".join(f"{feature}={value}" for feature, value in each["slice"].items()) for each in found[:3]]
        notes.append(f"discovery found {len(found)} slices with a high loss" + "".join(f"\n  {name}" for name in worst))
    return notes


def _table(*headers: str, left: int, left_out: int) -> Table:
    """The first `left` columns are text, and the rest numbers."""
    table = Table(box=box.SIMPLE_HEAD, caption=f"and {left_out:,} more" if left_out > 0 else None)
    for index, header in enumerate(headers):
        table.add_column(plain(header), justify="left" if index < left else "right", overflow="fold")
    return table


def _number(value: float, signed: bool = False) -> str:
    sign = "+" if signed else ""
    return f"{value:{sign},.0f}" if 1000 <= abs(value) < 1e15 else f"{value:{sign}.4g}"
