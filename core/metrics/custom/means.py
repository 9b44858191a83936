"""A metric from a function that gives a number for each example."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...arrays import Array
from ...errors import InputError
from ..examples import Examples
from ..measure import Measure, Target, mean_of
from .calling import Code, plain_arrays

Call = Callable[[Code, Array, Array], Any]


def call_function(code: Code, labels: Array, predictions: Array) -> Any:
    return code.load()(labels, predictions, **code.arguments)


def mean_measure(target: Target, code: Code, call: Call) -> Measure:
    return mean_of(target.view, _values, code, call, target.view.apart)


def _values(examples: Examples, code: Code, call: Call, apart: bool) -> Array:
    if apart:
        return np.column_stack([_checked(examples, code, call, column) for column in range(examples.width)])
    return _checked(examples, code, call, None)


def _checked(examples: Examples, code: Code, call: Call, column: int | None) -> Array:
    labels, predictions = plain_arrays(examples, column)
    with code.running():
        values = np.asarray(call(code, labels, predictions), np.float64)
    if values.shape not in (predictions.shape, (len(examples),), (len(examples), 1)):
        raise InputError(
            f"the metric {code} gave shape {list(values.shape)} for predictions of shape {list(predictions.shape)}; "
            "it must give one number for each example, or for each prediction"
        )
    return values
