"""Writes an evaluation's report."""

from collections.abc import Sequence

from ... import storage
from ...artifacts.names import REPORT, SUMMARY
from ...gate.comparisons import Comparisons
from ...gate.verdict import Verdict
from ...metrics.slice_table import SliceTable
from ..facts import RunFacts
from .content import evaluation_content
from .curves import SliceCurves
from .encoding import Json, to_json
from .markdown import render_summary
from .page import render_page

CONTENT = "report_data.json"


def write_report(
    folder: str,
    table: SliceTable,
    curves: Sequence[SliceCurves],
    verdict: Verdict,
    comparisons: Comparisons,
    facts: RunFacts,
    discovered: Sequence[Json] | None = None,
    class_names: Sequence[str] = (),
) -> list[str]:
    """Returns the files' names. `discovered` is None if no search was made, and empty if it found nothing."""
    content = evaluation_content(table, curves, verdict, comparisons, facts, discovered, class_names)
    texts = {REPORT: render_page(content), SUMMARY: render_summary(content), CONTENT: to_json(content)}
    for name, text in texts.items():
        storage.write_bytes(storage.join(folder, name), text.encode())
    return list(texts)
