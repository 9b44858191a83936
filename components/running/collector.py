"""Keeps Python's garbage collector from doubling the time of a small job."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def rare_collections() -> Iterator[None]:
    """Importing TensorFlow and Beam makes a million objects that never die, which the default setting rescans often."""
    before = gc.get_threshold()
    if not 0 < before[0] < 200_000:  # another run has seen to it, or the user has
        yield
        return
    gc.set_threshold(200_000, 20, 100)
    try:
        yield
    finally:
        gc.set_threshold(*before)
