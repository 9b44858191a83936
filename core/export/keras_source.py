"""Keras 3 and tf-keras models as sources."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from ..models.keras_function import KerasFunction
from .front import Front
from .settings import SourceSettings
from .traced_sources import TracedSource


class KerasSource(TracedSource):
    def __init__(self, model: Any, settings: SourceSettings) -> None:
        function = KerasFunction(model, settings.inputs)
        super().__init__("Keras 3 model" if function.is_keras_3 else "tf-keras model", model, function, function.specs)
        if function.guessed_types:
            self.notes = (
                f"took the inputs to be {model.input_dtype}, as Keras keeps only their shapes; else pass inputs=",
            )

    def _save(self, signatures: Mapping[str, Any], front: Front, folder: str) -> None:
        """Saves what the signatures use and no more: a Keras model also holds its optimizer and its training traces."""
        root = tf.Module()
        root.weights = list({id(each): each for traced in signatures.values() for each in traced.variables}.values())
        root.resources = _resources(self._owner)
        root.preprocessing = front.preprocessing
        tf.saved_model.save(root, folder, signatures)


def _resources(model: Any) -> list[Any]:
    """The lookup tables and assets that the model's layers hold, at any depth."""
    found, seen, waiting = [], set(), [model]
    while waiting:
        holder = waiting.pop()
        if id(holder) in seen:
            continue
        seen.add(id(holder))
        if isinstance(holder, tf.saved_model.experimental.TrackableResource | tf.saved_model.Asset):
            found.append(holder)
        elif isinstance(holder, Mapping):
            waiting += holder.values()
        elif isinstance(holder, list | tuple):
            waiting += holder
        elif isinstance(holder, tf.__internal__.tracking.Trackable) and not isinstance(holder, tf.Variable):
            if type(holder).__name__ == "RestoredResource":
                found.append(holder)
            else:
                waiting += vars(holder).values()
    return found
