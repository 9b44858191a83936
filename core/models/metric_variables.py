"""The variables of an eval graph's metrics, read and written as one vector."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from ..arrays import Array, splits_of
from ..errors import ModelError
from ..graph.metric_state import MetricState
from ..graph.session import GraphSession


class MetricVariables:
    """Adds the ops to the graph. A state is what rows have added; the initial values count once, in `assign`."""

    def __init__(self, session: GraphSession, state: MetricState) -> None:
        self._session = session
        self._variables = [session.tensor(name) for name in state.variables]
        self.width = 0
        if not self._variables:
            return
        with session.editing, session.graph.as_default(), tf.name_scope("graphgate_state"):
            initial = self._initial_values()
            self._shapes = [value.shape for value in initial]
            self._initial = np.concatenate([value.ravel() for value in initial], dtype=np.float64)
            self._splits = splits_of(np.array([value.size for value in initial]))
            self.width = len(self._initial)

            fed = tf.compat.v1.placeholder(tf.float64, [self.width])
            self._fed, self._assign = fed.name, self._write(fed).name
            self._drain = self._read_and_clear().name
            with tf.control_dependencies([session.tensor(name) for name in state.updates]):
                self._update = self._read_and_clear().name

    def clear(self) -> None:
        self._session.run((), {self._fed: np.zeros(self.width)}, [self._assign])

    def assign(self, state: Array) -> None:
        if not self.width:
            return
        total = state + self._initial
        for variable, part in zip(self._variables, np.split(total, self._splits[1:-1]), strict=True):
            dtype = _dtype(variable)
            if dtype.is_integer and (np.abs(part) > dtype.max).any():
                raise ModelError(f'the metric variable "{variable.op.name}" is {dtype.name}, too small for this data')
        self._session.run((), {self._fed: total}, [self._assign])

    def drain(self) -> Array:
        """The state, which is then cleared."""
        return self._session.run([self._drain], {})[self._drain]

    def update(self, feeds: Mapping[str, Any]) -> Array:
        """Runs the update ops and drains the state, in one run."""
        return self._session.run([self._update], feeds)[self._update]

    def _initial_values(self) -> list[Array]:
        names = [_read(variable).name for variable in self._variables]
        try:
            fetched = self._session.run(names, {})
        except ModelError:  # the init op left them out
            self._session.run((), {}, [f"{variable.op.name}/Assign" for variable in self._variables])
            fetched = self._session.run(names, {})
        return [fetched[name] for name in names]

    def _read_and_clear(self) -> Any:
        state = tf.concat([tf.reshape(tf.cast(_read(variable), tf.float64), [-1]) for variable in self._variables], 0)
        with tf.control_dependencies([state]):
            cleared = self._write(tf.zeros([self.width], tf.float64))
        with tf.control_dependencies([cleared]):
            return tf.identity(state)

    def _write(self, state: Any) -> Any:
        writes = []
        parts = tf.split(state, np.diff(self._splits).tolist())
        for variable, part, shape in zip(self._variables, parts, self._shapes, strict=True):
            value = tf.cast(tf.reshape(part, shape), _dtype(variable))
            if variable.dtype == tf.resource:
                writes.append(tf.raw_ops.AssignVariableOp(resource=variable, value=value))
            else:
                writes.append(tf.raw_ops.Assign(ref=variable, value=value))
        return tf.group(writes)


def _dtype(variable: Any) -> Any:
    return variable.op.get_attr("dtype")


def _read(variable: Any) -> Any:
    """A copy: a plain read may share its buffer with the variable, and so see the write that follows."""
    resource = variable.dtype == tf.resource
    value = tf.raw_ops.ReadVariableOp(resource=variable, dtype=_dtype(variable)) if resource else variable
    return tf.raw_ops.DeepCopy(x=value)
