"""What the terminal says of a finished evaluation: the overall metrics, the checks and the verdict."""

import json
from itertools import islice
from typing import Any

import pyarrow.compute as pc
import pyarrow.parquet as pq
from rich import box
from rich.console import Console
from rich.table import Table

from ...core import storage
from ...core.artifacts import Artifact
from ...core.artifacts.names import REPORT, VERDICT
from ...core.metrics.keys import MetricKey
from ...core.results.layout import DISCOVERED, RESULTS, SET_ASIDE
from ...core.results.metric_table import KEY_FIELDS
from ...core.results.verdict_file import summary_of
from ...core.wording import counted
from .text import plain, say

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
    size = f"{counted(verdict['rows'], 'row')} in {counted(artifact.properties['slices'], 'slice')}"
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
    """Failures first, with a line for each of a threshold's worst slices; then one for each other outcome."""
    groups = [(outcome, rule) for outcome in _COLOURS for rule in thresholds if outcome in rule["outcomes"]]
    table = _table("Check", "Metric", "Slice", "Value", "Must be", left=3, left_out=len(groups) - _MOST_LINES)
    for outcome, rule in groups[:_MOST_LINES]:
        found = rule["outcomes"][outcome]
        number = _percent if rule["quantity"] == "relative_change" else _number
        limits = ((">=", rule["lower_bound"]), ("<=", rule["upper_bound"]))
        bounds = ", ".join(f"{sign} {number(bound, digits=12)}" for sign, bound in limits if bound is not None)
        lines = [(each["slice"], [each["value"]]) for each in found["worst"]]
        if outcome != "failed" and found["count"] > 1:
            lines = [(counted(found["count"], "slice"), [found["lowest"], found["highest"]])]
        label = plain(outcome.replace("_", " "), _COLOURS[outcome])
        for where, values in lines:
            ends = dict.fromkeys("-" if value is None else number(value) for value in values)
            table.add_row(label, plain(_checked_metric(rule)), plain(where), " to ".join(ends), bounds)
        if outcome == "failed" and found["count"] > len(lines):
            table.add_row("", "", f"and {found['count'] - len(lines):,} more")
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
        notes.append(f"{counted(count, 'row')} set aside, and listed in {SET_ASIDE}")
    for feature, count in verdict["rows_without_feature"].items():
        notes.append(f'{counted(count, "row")} with no "{feature}", and so in none of its slices')
    if DISCOVERED in artifact.files:
        found = json.loads(storage.read_bytes(storage.join(artifact.path, DISCOVERED)))
        worst = [", ".join(f"{feature}={value}" for feature, value in each["slice"].items()) for each in found[:3]]
        notes.append(
            f"discovery found {counted(len(found), 'slice')} with a high loss"
            + "".join(f"\n  {name}" for name in worst)
        )
    return notes


def _table(*headers: str, left: int, left_out: int) -> Table:
    """The first `left` columns are text, and the rest numbers."""
    table = Table(box=box.SIMPLE_HEAD, caption=f"and {left_out:,} more" if left_out > 0 else None)
    for index, header in enumerate(headers):
        table.add_column(plain(header), justify="left" if index < left else "right", overflow="fold")
    return table


def _number(value: float, signed: bool = False, digits: int = 4) -> str:
    sign = "+" if signed else ""
    return f"{value:{sign},.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:{sign}.{digits}g}"


def _percent(value: float, signed: bool = True, digits: int = 4) -> str:
    return f"{_number(100 * value, signed, digits)}%"
