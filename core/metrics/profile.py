"""What the first rows show of one output. It decides how metrics read the output, and which ones suit it."""

from dataclasses import dataclass

import numpy as np

from .encoding import Encoding
from .scored import Head
from .statistics.grids import FINE_BUCKETS

ROUNDING = 1e-5  # how far past 0 or 1 a probability may stray
_GRID_SAMPLE = 1000


@dataclass(frozen=True)
class Profile:
    encoding: Encoding
    weighted: bool = False
    activated: bool = False  # the model gives logits, which have been turned into probabilities already
    probabilities: bool = False
    sums_to_one: bool = False
    score_range: tuple[float, float] = (0.0, 1.0)
    whole_scores: bool = False
    gives_ids: bool = False  # the predictions are of an integer type
    suits_grid: bool = False  # TFMA's fixed grid of thresholds tells most of the scores apart
    binary_labels: bool = False  # as class ids are, once they are one-hot
    whole_labels: bool = False
    one_class_each: bool = False

    @classmethod
    def of(cls, encoding: Encoding, sample: Head, *, activated: bool) -> "Profile":
        examples = encoding.read_usable(sample)
        scores = examples.scores
        probabilities = not encoding.text and bool(((scores >= -ROUNDING) & (scores <= 1 + ROUNDING)).all())
        distinct = np.unique(scores.ravel()[:_GRID_SAMPLE])
        labelled = examples.raw_labels is not None and not encoding.text
        labels = examples.labels if labelled else np.full((1, 1), np.nan)
        return cls(
            encoding,
            weighted=sample.weights is not None,
            activated=activated,
            probabilities=probabilities,
            sums_to_one=probabilities and np.allclose(scores.sum(axis=1), 1, atol=0.02),
            score_range=(float(scores.min()), float(scores.max())) if scores.size else (0.0, 1.0),
            whole_scores=bool((scores == scores.round()).all()),
            gives_ids=sample.predictions.kind == "int",
            suits_grid=probabilities and 2 * len(np.unique(np.floor(distinct * FINE_BUCKETS))) >= len(distinct),
            binary_labels=bool(((labels == 0) | (labels == 1)).all()),
            whole_labels=bool((labels == labels.round()).all()),
            one_class_each=labelled
            and encoding.width > 1
            and (encoding.labels == "class" or (bool((labels >= 0).all()) and np.allclose(labels.sum(axis=1), 1))),
        )

    @property
    def is_two_class_softmax(self) -> bool:
        return self.encoding.width == 2 and self.sums_to_one and (self.one_class_each or self.encoding.labels == "none")
