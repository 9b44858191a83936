"""Custom metrics that need no TensorFlow, good and bad."""

from dataclasses import dataclass

import numpy as np


def is_close(labels, predictions, tolerance=0.5):
    return np.abs(labels - predictions) <= tolerance


def true_class_score(labels, predictions):
    return predictions[np.arange(len(labels)), labels]


def same_length(labels, predictions):
    return np.char.str_len(labels.astype(bytes)) == np.char.str_len(predictions.astype(bytes))


def spoils_its_input(labels, predictions):
    predictions -= labels
    return predictions


def gives_one_number(labels, predictions):
    return np.mean(predictions)


def divides_by_zero(labels, predictions):
    return 1 / 0


@dataclass
class LargestError:
    largest: float

    @classmethod
    def from_batch(cls, labels, predictions, weights):
        return cls(np.abs(labels - predictions)[weights > 0].max(initial=0))

    def merge(self, other):
        self.largest = max(self.largest, other.largest)
        return self

    def compute(self):
        return self.largest


class NoMetric:
    pass
