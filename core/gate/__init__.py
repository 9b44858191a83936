"""Thresholds to a verdict."""
