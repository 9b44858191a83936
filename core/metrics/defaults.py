"""The metrics for a config that lists none, and the loss of each row, chosen by what labels and predictions are."""

from typing import Literal

import numpy as np

from ..arrays import Array
from ..config.config_pb2 import MetricConfig, MetricsSpec
from .families.accuracies import is_equal, is_top_class
from .families.losses import binary_log_loss, class_log_loss
from .families.regression import squared_error
from .profile import Profile
from .reading import Reading
from .view import View

Problem = Literal["unlabelled", "matching", "binary", "classes", "regression"]

# For any scores, and then for probabilities only.
_METRICS: dict[Problem, tuple[str, str]] = {
    "unlabelled": ("MeanPrediction", ""),
    "matching": ("Accuracy", ""),
    "binary": (
        "MeanLabel MeanPrediction AUC AUCPrecisionRecall",
        "Calibration BinaryAccuracy Precision Recall BinaryCrossentropy",
    ),
    "classes": ("SparseCategoricalAccuracy", "SparseCategoricalCrossentropy MultiClassConfusionMatrixPlot"),
    "regression": ("MeanLabel MeanPrediction MeanAbsoluteError MeanSquaredError RootMeanSquaredError R2Score", ""),
}


def problem_of(profile: Profile) -> Problem:
    encoding = profile.encoding
    if encoding.labels == "none":
        return "unlabelled"
    if encoding.text or (
        encoding.width == 1 and profile.gives_ids and profile.whole_labels and not profile.binary_labels
    ):
        return "matching"
    if profile.one_class_each and not profile.is_two_class_softmax:
        return "classes"
    return "binary" if profile.binary_labels else "regression"


def default_specs(profile: Profile) -> list[MetricsSpec]:
    (model, output), problem = profile.encoding.head, problem_of(profile)
    always, for_probabilities = _METRICS[problem]
    names = always.split() + for_probabilities.split() * profile.probabilities
    if problem == "unlabelled" and profile.encoding.text:
        names = []
    if problem == "classes" and profile.encoding.labels == "values":
        names = [name.removeprefix("Sparse") for name in names]
    if profile.is_two_class_softmax and problem == "binary":
        names.append("SparseCategoricalAccuracy")

    def spec(*class_names: str) -> MetricsSpec:
        metrics = [MetricConfig(class_name=name) for name in class_names]
        return MetricsSpec(metrics=metrics, model_names=[model], output_names=[output])

    count = spec("ExampleCount")
    count.example_weights.unweighted = True
    return [count, spec(*["WeightedExampleCount"] * profile.weighted, *names)]


def binary_view(profile: Profile) -> View:
    return View(profile.encoding, profile.weighted, classes=(1,) if profile.is_two_class_softmax else ())


def row_loss(profile: Profile, rows: Reading) -> Array:
    """Log loss for a classifier, squared error for a regression, and otherwise whether the row is wrong."""
    problem, examples = problem_of(profile), rows.examples(binary_view(profile))
    if problem == "binary":
        losses = binary_log_loss(examples, not profile.probabilities)
    elif problem == "classes":
        losses = class_log_loss(examples) if profile.probabilities else ~is_top_class(examples)
    else:
        losses = ~is_equal(examples) if problem == "matching" else squared_error(examples)
    losses = losses.mean(axis=1) if losses.ndim > 1 else losses.astype(np.float64)
    if examples.row_splits is None:
        return losses
    counts = examples.counts
    means: Array = np.bincount(examples.per_example(np.arange(len(counts))), losses, len(counts)) / np.maximum(
        counts, 1
    )
    return means
