"""Faults that can be seen in a SavedModel without running it. `static.check_graph` looks for all of them."""
