"""A method of a tf.Module as a source."""

import inspect
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from ..errors import InputError
from ..graph.modes import with_autograph
from ..models.tensor_names import checked_specs
from .settings import SourceSettings
from .source import choose_signature
from .traced_sources import TracedSource


def open_module(module: Any, settings: SourceSettings) -> TracedSource:
    """Exports one `tf.function` of the module, or any method when the inputs are given."""
    functions = {}
    for name in dir(module):
        found = getattr(type(module), name, None) or vars(module).get(name)  # properties are not run
        if isinstance(found, tf.types.experimental.PolymorphicFunction) or (
            callable(found) and name == (settings.signature or "__call__") and settings.inputs is not None
        ):
            functions[name] = getattr(module, name)
    typed = {name: function for name, function in functions.items() if getattr(function, "input_signature", None)}
    way_out = "give a method @tf.function(input_signature=...), or name one with signature= and pass inputs="
    name = choose_signature(functions if settings.signature else typed or functions, settings.signature, way_out)
    function = functions[name]

    if settings.inputs is not None:
        specs = checked_specs(settings.inputs)
        return TracedSource("tf.Module", module, lambda inputs: _call_with(function, inputs), specs)
    if name not in typed:
        raise InputError(f'the types of the inputs of "{name}" are not known; {way_out}')
    arguments = list(function.input_signature)
    specs = {}
    for parameter, argument in zip(function.function_spec.arg_names, arguments, strict=False):
        if isinstance(argument, Mapping) and not any(map(tf.nest.is_nested, argument.values())):
            specs |= dict(sorted(argument.items()))
        elif tf.nest.is_nested(argument):
            for position, spec in enumerate(tf.nest.flatten(argument)):
                specs[getattr(spec, "name", None) or f"{parameter}_{position}"] = spec
        else:
            specs[getattr(argument, "name", None) or parameter] = argument
    if len(specs) != len(tf.nest.flatten(arguments)):
        raise InputError(f'the inputs of "{name}" do not all have distinct names; name its TensorSpecs')

    def call(inputs: Mapping[str, Any]) -> Any:
        return function(*tf.nest.pack_sequence_as(arguments, [inputs[name] for name in specs]))

    return TracedSource("tf.Module", module, call, checked_specs(specs))


def _call_with(function: Any, inputs: Mapping[str, Any]) -> Any:
    """By keyword if the inputs are named as the parameters are, and otherwise as the one argument."""
    try:
        inspect.signature(function).bind(**inputs)
    except TypeError:
        return with_autograph(function)(next(iter(inputs.values())) if len(inputs) == 1 else dict(inputs))
    return with_autograph(function)(**inputs)
