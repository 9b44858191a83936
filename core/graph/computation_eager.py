"""Eager execution for our own work, while the caller is in the middle of TF1 graph building."""

from collections.abc import Iterator
from contextlib import contextmanager

from tensorflow.python.eager import context


@contextmanager
def eager_execution() -> Iterator[None]:
    """Runs ops at once, even inside `Graph.as_default()` or after `disable_eager_execution()`."""
    switches = context.context().context_switches
    # This is where `tf.init_scope` looks for the outermost context, which would otherwise be the caller's graph.
    switches.push(is_building_function=False, enter_context_fn=context.eager_mode, device_stack=None)
    try:
        with context.eager_mode():
            yield
    finally:
        switches.pop()
