"""Keras metrics and losses, of Keras 3 or tf-keras. Their variables travel as arrays."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from ...arrays import Array
from ...errors import InputError
from ..encoding import Encoding
from ..measure import Measure, Target
from .calling import Code
from .states import state_measure

KERAS_PACKAGES = ("keras", "tf_keras", "tensorflow")
_PROBE_STEP = 64
_lock = threading.RLock()  # a process has one instance of each metric, which workers' threads share


@cache
def instance(code: Code) -> Any:
    with code.running():
        return code.load()(**code.arguments)


@cache
def _initial(code: Code) -> list[Array]:
    """As the constructor leaves them. Keras's own reset would turn an initial -inf into 0."""
    return _read(instance(code))


def _columns(values: Array) -> Any:
    import tensorflow as tf

    return tf.constant(values.reshape(len(values), -1), None if values.dtype == object else tf.float32)


def call_loss(code: Code, labels: Array, predictions: Array) -> Any:
    return instance(code).call(_columns(labels), _columns(predictions))


def _read(metric: Any) -> list[Array]:
    return [np.array(variable.numpy()) for variable in metric.variables]


def _write(metric: Any, values: Sequence[Array]) -> None:
    for index, variable in enumerate(metric.variables):  # some metrics add variables at their first update
        own = np.array(variable.numpy())
        variable.assign(values[index].astype(own.dtype) if index < len(values) else np.zeros_like(own))


def _updated(code: Code, before: Sequence[Array], labels: Array, predictions: Array, weights: Array) -> list[Array]:
    with _lock:
        metric = instance(code)
        _write(metric, before)
        metric.update_state(_columns(labels), _columns(predictions), sample_weight=_columns(weights))
        return [value.astype(np.float64) if value.dtype.kind == "f" else value for value in _read(metric)]


@dataclass(frozen=True)
class _Variables:
    code: Code
    values: list[Array]
    rules: tuple[str, ...] | None  # how each merges; None to ask the metric

    def merge(self, other: "_Variables") -> "_Variables":
        if self.rules is None:
            with _lock:
                metric, second = instance(self.code), _second_instance(self.code)
                _write(metric, self.values)
                _write(second, other.values)
                metric.merge_state([second])
                return replace(self, values=_read(metric))
        pairs = zip(self.rules, self.values, other.values, strict=True)
        return replace(self, values=[getattr(np, rule)(first, second) for rule, first, second in pairs])

    def compute(self) -> Any:
        with _lock:
            _write(instance(self.code), self.values)
            result = instance(self.code).result()
            return {k: np.array(v) for k, v in result.items()} if isinstance(result, dict) else np.array(result)


@cache
def _second_instance(code: Code) -> Any:
    return code.load()(**code.arguments)


@dataclass(frozen=True)
class _Start:
    rules: tuple[str, ...] | None

    def __call__(self, code: Code, labels: Array, predictions: Array, weights: Array) -> _Variables:
        return _Variables(code, _updated(code, _initial(code), labels, predictions, weights), self.rules)


def keras_measures(target: Target, code: Code, name: str) -> list[Measure]:
    view = target.view
    batch = _made_up_batch(view.encoding, 1 if view.apart else view.width)
    with code.running():
        merge = getattr(code.load(), "merge_state", None)  # Keras 3 has none, and tf-keras one that adds
        merges_itself = merge and merge.__module__.partition(".")[0] not in KERAS_PACKAGES
        start = _Start(None if merges_itself else _merge_rules(code, batch))
        result = start(code, *batch).compute()
    entries = result if isinstance(result, dict) else {None: result}
    return [
        replace(
            state_measure(target, code, start, entry, value.shape if value.size > 1 else ()),
            name=entry and f"{name}/{entry}",
        )
        for entry, value in entries.items()
    ]


def _made_up_batch(encoding: Encoding, width: int) -> tuple[Array, Array, Array]:
    classes = np.arange(4) % max(width, 2)
    scores = np.random.default_rng(0).dirichlet(np.ones(max(width, 2)), 4)[:, :width]
    is_sparse = width == 1 or (encoding.labels == "class" and width == encoding.width)
    labels = classes if is_sparse else np.eye(width)[classes]
    if encoding.text:
        labels = scores = classes.astype(bytes).astype(object)
    return labels, scores, np.ones(4)


def _merge_rules(code: Code, batch: tuple[Array, Array, Array]) -> tuple[str, ...]:
    """Keras merges variables by adding them, which is wrong for a maximum. Two updates show what each one is."""
    initial = _initial(code)
    plain = _updated(code, initial, *batch)
    if not plain:
        raise InputError(f"the metric {code} has no variables; keep its state in variables made with add_weight")
    above, below = (_updated(code, [value + step for value in plain], *batch) for step in (_PROBE_STEP, -_PROBE_STEP))
    rules = []
    for index, (value, high, low) in enumerate(zip(plain, above, below, strict=True)):
        kept_high, kept_low = np.allclose(high, value + _PROBE_STEP), np.allclose(low, value - _PROBE_STEP)
        starts_at_zero = index >= len(initial) or not initial[index].any()
        if starts_at_zero and np.allclose([high - _PROBE_STEP, low + _PROBE_STEP], 2 * value, atol=1e-3):
            rules.append("add")
        elif kept_high and (low <= value).all():  # also a constant
            rules.append("maximum")
        elif kept_low and (high >= value).all():
            rules.append("minimum")
        else:
            raise InputError(
                f'the variable "{instance(code).variables[index].name}" of the metric {code} is no sum, maximum or '
                "minimum, so partial results cannot be merged; define merge_state"
            )
    return tuple(rules)
