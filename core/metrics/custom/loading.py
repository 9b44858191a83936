"""Tells which kind of custom metric an import path names."""

import inspect
import json
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from ...errors import InputError
from ..measure import Measure, Target
from ..registry import Definition, snake_case
from . import keras_metrics
from .calling import Code
from .means import call_function, mean_measure
from .states import start_from_batch, state_measure


def custom_definition(module: str, name: str, arguments: dict[str, Any], result_name: str | None) -> Definition:
    return _definition(Code(module, name, json.dumps(arguments, sort_keys=True)), result_name)


@cache  # so that a metric listed twice is seen to be the same
def _definition(code: Code, result_name: str | None) -> Definition:
    found, name = code.load(), result_name or snake_case(code.name.rpartition(".")[2])
    bases = {(each.__module__.partition(".")[0], each.__name__) for each in getattr(found, "__mro__", ())}
    keras_bases = {base for package, base in bases if package in keras_metrics.KERAS_PACKAGES}

    measures: Callable[[Target], Measure | Sequence[Measure]]
    if "Metric" in keras_bases:
        measures = lambda target: keras_metrics.keras_measures(target, code, name)  # noqa: E731
    elif "Loss" in keras_bases:
        measures = lambda target: mean_measure(target, code, keras_metrics.call_loss)  # noqa: E731
    elif all(hasattr(found, method) for method in ("from_batch", "merge", "compute")):
        measures = lambda target: state_measure(target, code, start_from_batch)  # noqa: E731
    elif callable(found) and not inspect.isclass(found):
        measures = lambda target: mean_measure(target, code, call_function)  # noqa: E731
    else:
        raise InputError(
            f"{code} is no metric; it must be a function of labels and predictions, a class with from_batch, merge "
            "and compute, or a Keras metric or loss"
        )

    def build(target: Target) -> Measure | Sequence[Measure]:
        if target.view.column_weights:
            raise InputError("a custom metric takes no class_weights in a micro average; use a macro average")
        return measures(target)

    return Definition(build, "anything", {code.name: name}, family="custom")
