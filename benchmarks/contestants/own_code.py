"""A user's own model and metrics, one of each kind."""

from dataclasses import dataclass

import numpy as np


def predict(fare, trip_miles, payment_type):
    return 1 / (1 + np.exp(2 - 3 * (payment_type == "Credit Card") + 0.01 * fare - 0.02 * trip_miles))


def is_close(labels, predictions):
    return np.abs(labels - predictions) <= 0.5


@dataclass
class LargestError:
    largest: float

    @classmethod
    def from_batch(cls, labels, predictions, weights):
        return cls(np.abs(labels - predictions)[weights > 0].max(initial=0))

    def merge(self, other):
        return LargestError(max(self.largest, other.largest))

    def compute(self):
        return self.largest


def __getattr__(name):
    """Only the job with a Keras metric pays for importing Keras."""
    if name != "SquaredError":
        raise AttributeError(name)
    import keras

    class SquaredError(keras.metrics.MeanMetricWrapper):
        def __init__(self, name="squared_error"):
            super().__init__(lambda labels, predictions: keras.ops.square(labels - predictions), name=name)

    return globals().setdefault(name, SquaredError)
