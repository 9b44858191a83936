"""Faults that can be seen in a SavedModel without running it."""
