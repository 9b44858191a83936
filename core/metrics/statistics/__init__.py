"""What is kept of the rows: a few kinds of sparse, mergeable state, each computed for all slices at once."""

from .base import Statistics

__all__ = ["Statistics"]
