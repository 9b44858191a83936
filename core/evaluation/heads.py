"""One output's labels, predictions and weights, checked and in the form that metrics take."""

from collections.abc import Callable

import numpy as np

from ..arrays import Array
from ..data.column import Column
from ..errors import BadRowsError, InputError
from ..metrics.scored import Head
from ..models.model import Values
from ..models.rows import as_column
from .wiring import HeadWiring, Tap


def read_head(wiring: HeadWiring, read: Callable[[Tap], Values], size: int) -> Head:
    values = np.zeros(size, np.float32) if wiring.prediction is None else read(wiring.prediction)
    predictions = as_column(values)
    if wiring.prediction and wiring.prediction.origin != "outputs":
        predictions = _nan_where_missing(predictions)
    shape = () if isinstance(values, Column) else values.shape[1:]
    if wiring.from_logits:
        predictions = _probabilities(predictions, shape)
    labels = None
    if wiring.label:
        labels = as_column(read(wiring.label))
        if predictions.row_splits is None:  # beside a vector of predictions, no label may mean no class
            _require_values(labels, f'label "{wiring.label.name}"')
    weights = None if wiring.weight is None else read_weights(as_column(read(wiring.weight)), wiring.weight.name)
    return Head(labels, predictions, weights, shape)


def _nan_where_missing(stored: Column) -> Column:
    """pandas stores NaN as a missing value. As a bad row it could be set aside, and flatter the model."""
    if stored.row_splits is None or not (missing := stored.lengths == 0).any():
        return stored
    if stored.kind == "bytes" and len(stored.values):
        _require_values(stored, "the stored prediction")
    lengths = np.where(missing, max(stored.lengths.max(), 1), stored.lengths)
    values = np.full(lengths.sum(), np.nan)
    values[np.repeat(~missing, lengths)] = stored.values
    return Column.from_lengths(values, lengths)


def _require_values(column: Column, what: str) -> None:
    if column.row_splits is not None and (missing := np.flatnonzero(column.lengths == 0)).size:
        raise BadRowsError(missing, f"{what} is missing; fill it in or remove the row")


def read_weights(column: Column, name: str) -> Array:
    _require_values(column, f'weight "{name}"')
    if column.kind == "bytes":
        raise InputError(f'weight "{name}" holds text; a weight must be a number (example_weight_key)')
    if (several := np.flatnonzero(column.lengths > 1)).size:
        raise BadRowsError(several, f'weight "{name}" has {column.lengths[several[0]]} values; a row takes one')
    weights = column.values.astype(np.float64, copy=False)
    if (bad := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))).size:
        raise BadRowsError(bad, f'weight "{name}" is {weights[bad[0]]:g}; a weight must be finite and at least 0')
    return weights


def _probabilities(logits: Column, shape: tuple[int, ...]) -> Column:
    """A sigmoid of single logits, or a softmax over the last axis. What is not finite stays so, to be counted."""
    if logits.kind == "bytes":
        raise InputError("from_logits is set, but the predictions are text (model_specs.from_logits)")
    classes = shape[-1] if shape else int(logits.lengths.max(initial=1))
    if not shape and (short := np.flatnonzero(logits.lengths != classes)).size:
        raise BadRowsError(short, f"the prediction has {logits.lengths[short[0]]} logits, and others have {classes}")
    values = logits.values.astype(np.float64).reshape(-1, classes)
    with np.errstate(invalid="ignore"):
        if classes == 1:
            result = np.exp(-np.logaddexp(0, -values))
        else:
            result = np.exp(values - values.max(axis=1, keepdims=True))
            result /= result.sum(axis=1, keepdims=True)
    return Column(np.where(np.isfinite(values), result, np.nan).reshape(-1), logits.row_splits)
