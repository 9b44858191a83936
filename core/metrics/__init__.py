"""Mergeable statistics, and the metrics derived from them."""
