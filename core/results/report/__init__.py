"""The report of an evaluation: one HTML page that needs no network, and a summary for a pull request."""

from .combining import render_report

__all__ = ["render_report"]
