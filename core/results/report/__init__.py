"""The report of an evaluation: one HTML page that needs no network, and a summary for a pull request."""

from .combining import render_report
from .curves import SliceCurves, pick_curves
from .writing import write_report

__all__ = ["SliceCurves", "pick_curves", "render_report", "write_report"]
