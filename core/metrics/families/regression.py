"""Errors of predicted quantities."""

from dataclasses import replace

import numpy as np

from ...arrays import Array
from ...errors import InputError
from ..arguments import as_tuple
from ..examples import Examples
from ..measure import Measure, Target, mean_of, quotient, ratio
from ..registry import metric
from ..statistics.grids import EPSILON
from ..statistics.totals import Moments, Spread, Total


def _distance(examples: Examples) -> Array:
    distances: Array = np.abs(examples.scores - examples.labels)
    return distances


def squared_error(examples: Examples) -> Array:
    errors: Array = np.square(examples.scores - examples.labels)
    return errors


@metric("MeanAbsoluteError", reads="numbers")
def mean_absolute_error(target: Target) -> Measure:
    """The mean distance between label and prediction."""
    return mean_of(target.view, _distance)


@metric("MeanSquaredError", reads="numbers")
def mean_squared_error(target: Target) -> Measure:
    """The mean of its square."""
    return mean_of(target.view, squared_error)


@metric("RootMeanSquaredError", reads="numbers")
def root_mean_squared_error(target: Target) -> Measure:
    """The root of that mean."""
    return replace(mean_squared_error(target), formula=lambda errors, weight: np.sqrt(ratio(errors, weight)))


def _has_size(examples: Examples) -> Array:
    nonzero: Array = examples.labels != 0
    return nonzero


def _percentage(examples: Examples) -> Array:
    return np.where(_has_size(examples), 100 * _distance(examples) / np.abs(examples.labels), 0)


@metric("MeanAbsolutePercentageError", reads="numbers")
def mean_absolute_percentage_error(target: Target) -> Measure:
    """The mean distance in percent of the label, over the labels that are not 0."""
    return quotient(Total(target.view, _percentage), Total(target.view, _has_size))


def _squared_log_error(examples: Examples) -> Array:
    errors: Array = np.square(np.log1p(examples.scores) - np.log1p(examples.labels))
    return errors


@metric("MeanSquaredLogarithmicError", reads="numbers")
def mean_squared_logarithmic_error(target: Target) -> Measure:
    """The mean squared error of `log(1 + x)`. NaN if any value is below -1."""
    return mean_of(target.view, _squared_log_error)


def _relative_error(examples: Examples, normalizer: tuple[float, ...]) -> Array:
    errors: Array = np.where(np.array(normalizer) != 0, _distance(examples) / np.array(normalizer), 0).mean(axis=1)
    return errors


@metric("MeanRelativeError", reads="vectors")
def mean_relative_error(target: Target, *, normalizer: float | tuple[float, ...]) -> Measure:
    """The mean distance over a fixed number, or one for each column."""
    if len(as_tuple(normalizer)) not in (1, target.view.width):
        raise InputError(f'"normalizer" must be one number, or one for each of the {target.view.width} column(s)')
    return mean_of(target.view, _relative_error, as_tuple(normalizer))


def _log_cosh(examples: Examples) -> Array:
    distances = _distance(examples)
    losses: Array = np.logaddexp(distances, -distances) - np.log(2)
    return losses


@metric("LogCoshError", "LogCosh", reads="numbers")
def log_cosh(target: Target) -> Measure:
    """The mean of `log(cosh(error))`."""
    return mean_of(target.view, _log_cosh)


def _huber(examples: Examples, delta: float) -> Array:
    distances = _distance(examples)
    return np.where(distances <= delta, distances**2 / 2, delta * (distances - delta / 2))


@metric("Huber", reads="numbers")
def huber(target: Target, *, delta: float = 1.0) -> Measure:
    """Half the squared error up to `delta`, and linear beyond."""
    return mean_of(target.view, _huber, delta)


def _poisson(examples: Examples) -> Array:
    losses: Array = examples.scores - examples.labels * np.log(examples.scores + EPSILON)
    return losses


@metric("Poisson", reads="numbers")
def poisson(target: Target) -> Measure:
    """The mean of `prediction - label * log(prediction)`."""
    return mean_of(target.view, _poisson)


def cosines(first: Array, second: Array) -> Array:
    """Row by row; 0 for a vector of zeros."""
    lengths = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
    return np.where(lengths > 0, (first * second).sum(axis=1) / lengths, 0)


def _cosine(examples: Examples) -> Array:
    return cosines(examples.labels, examples.scores)


@metric("CosineSimilarity", reads="vectors")
def cosine_similarity(target: Target) -> Measure:
    """The mean cosine of the angle between label and prediction."""
    return mean_of(target.view, _cosine)


@metric("CosineSimilarityLoss", name="cosine_similarity", reads="vectors")
def cosine_similarity_loss(target: Target) -> Measure:
    """Its negative, which is what `CosineSimilarity` means when `module` names Keras's losses."""
    return replace(cosine_similarity(target), formula=lambda total, weight: -ratio(total, weight))


@metric("SquaredPearsonCorrelation", reads="scores")
def squared_pearson_correlation(target: Target) -> Measure:
    """The square of the correlation between label and prediction."""
    return Measure(
        lambda spread: ratio(spread.products**2, spread.label_squares * spread.score_squares),
        (Moments(target.view),),
        lambda spread: spread.label_squares == 0,
    )


@metric("R2Score", reads="vectors")
def r2_score(target: Target, *, class_aggregation: str | None = "uniform_average", num_regressors: int = 0) -> Measure:
    """The share of the label's variance that is explained; adjusted, given `num_regressors`."""
    width = target.view.width
    columns = replace(target.view, apart=width > 1)
    pooled = (class_aggregation or "").lower() == "variance_weighted_average"
    each = class_aggregation is None and width > 1

    def by_column(values: Array) -> Array:
        table = values.reshape(-1, width)
        return table.sum(axis=1, keepdims=True) if pooled else table

    def formula(spread: Spread, errors: Array, count: Array) -> Array:
        unexplained = ratio(by_column(errors), by_column(spread.label_squares))
        if num_regressors:
            unexplained *= ratio(count - 1, np.maximum(count - num_regressors - 1, 0))[:, None]
        return 1 - (unexplained if each else unexplained.mean(axis=1))

    return Measure(
        formula,
        (Moments(columns), Total(columns, squared_error), Total(replace(target.view, weighted=False))),
        lambda spread, *_: (by_column(spread.label_squares) == 0).any(axis=1),
        kind="structured" if each else "scalar",
    )
