"""Flat names for what a Python function takes and gives."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from ..errors import InputError


def name_tensors(nest: Any, stem: str) -> dict[str, Any]:
    """A flat dict. Keys are kept, joined by `/` where nested; what has none is `<stem>_<position>`."""
    nest = nest._asdict() if hasattr(nest, "_asdict") else nest
    if not isinstance(nest, Mapping):
        leaves = [leaf for leaf in tf.nest.flatten(nest) if leaf is not None]
        return {f"{stem}_{position}": leaf for position, leaf in enumerate(leaves)}
    named: dict[str, Any] = {}
    for key, part in nest.items():
        if tf.nest.is_nested(part):
            named |= {f"{key}/{name}": leaf for name, leaf in name_tensors(part, stem).items()}
        elif part is not None:
            named[str(key)] = part
    return named


def checked_specs(inputs: Mapping[str, Any]) -> dict[str, Any]:
    for name, spec in inputs.items():
        if not isinstance(spec, tf.TensorSpec | tf.SparseTensorSpec | tf.RaggedTensorSpec):
            raise InputError(f'the input "{name}" of this kind of source must be a tf.TensorSpec, not {spec!r}')
    return dict(inputs)
