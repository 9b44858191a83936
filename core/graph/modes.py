"""The modes in which users' Python functions are run and traced."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import tensorflow as tf
from tensorflow.python.autograph.core.ag_ctx import ControlStatusCtx, Status
from tensorflow.python.eager import context


@contextmanager
def eager_execution() -> Iterator[None]:
    """Runs ops at once, even inside `Graph.as_default()` or after `disable_eager_execution()`."""
    if tf.executing_eagerly():
        yield
        return
    switches = context.context().context_switches
    # Eager objects still register with the default graph, which must not be the caller's.
    with tf.Graph().as_default(), context.eager_mode():
        # This is where `tf.init_scope` looks for the outermost context.
        switches.push(is_building_function=False, enter_context_fn=context.eager_mode, device_stack=None)
        try:
            yield
        finally:
            switches.pop()


def with_autograph(function: Callable[..., Any]) -> Callable[..., Any]:
    """Lets a user's function use `if` and `for` on tensors, inside a trace that leaves our own code as it is."""
    converted: Callable[..., Any] = tf.__internal__.autograph.tf_convert(function, ControlStatusCtx(Status.ENABLED))
    return converted
