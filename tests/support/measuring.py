"""Runs metric plans on arrays, with no files, models or Beam."""

import json
import pickle

import numpy as np
from google.protobuf import text_format

from graphgate.core.config.config_pb2 import EvalConfig
from graphgate.core.data.column import Column
from graphgate.core.metrics.planning import plan_metrics
from graphgate.core.metrics.scored import Head, Scored
from graphgate.core.slicing.membership import Membership


def column(values):
    """From an array, or from a list whose rows may be text or lists of any length."""
    if not isinstance(values, np.ndarray):
        rows = [row if isinstance(row, list) else [row] for row in values]
        flat = [value.encode() if isinstance(value, str) else value for row in rows for value in row]
        is_text = any(isinstance(value, bytes) for value in flat)
        return Column.from_lengths(np.array(flat, object if is_text else None), np.array([len(row) for row in rows]))
    return Column.from_dense(values)


def head(labels, predictions, weights=None):
    shape = predictions.shape[1:] if isinstance(predictions, np.ndarray) else ()
    weights = None if weights is None else np.asarray(weights, float)
    return Head(None if labels is None else column(labels), column(predictions), weights, shape)


def scored(labels, predictions, weights=None, folds=None, **features):
    columns = {name: column(values) for name, values in features.items()}
    return Scored({("", ""): head(labels, predictions, weights)}, columns, folds)


def metric(class_name, module="", **arguments):
    return f'metrics {{ class_name: "{class_name}" module: "{module}" config: {json.dumps(json.dumps(arguments))} }}'


def spec(*parts):
    """Each part is a class name, or some text of a metrics spec."""
    return "metrics_specs { " + " ".join(metric(part) if part.isalnum() else part for part in parts) + " }"


INTERVALS = "options { compute_confidence_intervals { value: true } }"
TWO_MODELS = 'model_specs { name: "new" } model_specs { name: "old" is_baseline: true }'


def plan(text, rows, *, defaults=False, report_plots=False):
    """As a worker gets it."""
    config = text_format.Parse(text, EvalConfig())
    if not config.model_specs:
        config.model_specs.add()
    sample = rows.take(np.arange(min(len(rows), 1000)))
    return pickle.loads(pickle.dumps(plan_metrics(config, sample, choose_defaults=defaults, report_plots=report_plots)))


def membership(slices, count=None):
    """Slice 0 holds every row, and slice i + 1 the rows whose id is i."""
    rows = np.arange(len(slices))
    count = slices.max(initial=0) + 2 if count is None else count
    return Membership(np.tile(rows, 2), np.concatenate([0 * rows, slices + 1]), int(count))


def summarize(planned, rows, members):
    planned.check(rows)
    parts = [planned.summarize(rows, members, key) for key in (None, *planned.query_keys)]
    return parts[0].merge([(part, np.arange(members.count)) for part in parts], members.count)


def measure(text, rows, slices=None, **options):
    planned, everyone = plan(text, rows, **options), np.arange(len(rows))
    members = Membership(everyone, 0 * everyone, 1) if slices is None else membership(np.asarray(slices))
    values = planned.compute(summarize(planned, rows, members))
    assert {*values.scalars, *values.structured, *values.plots} == {each.key for each in planned.metrics}
    return values


def overall(text, rows, **options):
    """The scalars of all the rows, by their keys as text."""
    scalars = measure(text, rows, **options).scalars
    return {f"{key.model_name} {key}".strip(): float(scalar.value[0]) for key, scalar in scalars.items()}


def one(text, rows):
    [value] = overall(text, rows).values()
    return value
