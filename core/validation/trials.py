"""Something to call each endpoint with when the examples do not feed it: recorded inputs, or else made-up ones."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from ..arrays import Array
from ..data.batch import Batch, Origin
from ..errors import InputError
from ..graph.parsers import Parsing
from .answers import Answer, first_not_finite
from .endpoint import Endpoint, SignatureEndpoint
from .feeders import CallFailedError, Feeder, TensorFeeder, feeder_for
from .made_up import RECIPES, Maker

_MADE_UP = "made-up input"


@dataclass(frozen=True)
class Trial:
    feeder: Callable[[Any], Feeder]  # for this endpoint, in any copy of the model
    batch: Batch

    @property
    def is_made_up(self) -> bool:
        return self.batch.origin.name == _MADE_UP


class Call(NamedTuple):
    """A trial that worked."""

    trial: Trial
    feeder: Feeder
    answer: Answer


def tensor_trials(endpoint: Endpoint, origin: str, inputs: Mapping[str, Array] | None) -> Iterator[Trial]:
    """One, if these are the signature's inputs."""
    if isinstance(endpoint, SignatureEndpoint) and inputs and inputs.keys() == endpoint.required_specs.keys():
        specs = endpoint.required_specs
        tensors = {key: tf.constant(value) for key, value in inputs.items()}
        if all(
            isinstance(spec, tf.TensorSpec) and spec.is_compatible_with(tensors[key]) for key, spec in specs.items()
        ):
            yield from _of_tensors(endpoint, origin, tensors)


def record_trials(endpoint: Endpoint, origin: str, records: Any) -> Iterator[Trial]:
    """One, if records are all that the endpoint takes."""
    if len(records) and takes_records(endpoint):
        yield Trial(feeder_for, Batch(Origin(origin, 0), np.arange(len(records)), records=tf.constant(records)))


def made_up_trials(endpoint: Endpoint, parsing: Parsing | None = None) -> Iterator[Trial]:
    for recipe in RECIPES:
        maker = Maker(recipe, parsing or endpoint.parsing, endpoint.server.graph_def)
        if takes_records(endpoint):
            yield from record_trials(endpoint, _MADE_UP, maker.records())
        elif (
            isinstance(endpoint, SignatureEndpoint) and (tensors := maker.tensors(endpoint.required_specs)) is not None
        ):
            yield from _of_tensors(endpoint, _MADE_UP, tensors)


def takes_records(endpoint: Endpoint) -> bool:
    if not isinstance(endpoint, SignatureEndpoint):
        return True
    try:
        needs = feeder_for(endpoint).needs
    except InputError:
        return False
    return needs.records and not needs.columns and endpoint.parsing.format is not None


def first_that_works(endpoint: Endpoint, trials: Iterable[Trial]) -> Call | None:
    """A made-up input may be to blame for a failure or a NaN, so the next is tried. Raises CallFailedError."""
    fallback, failure = None, None
    for trial in trials:
        feeder = trial.feeder(endpoint)
        try:
            answer = feeder.answer(trial.batch)
        except CallFailedError as error:
            if not error.depends_on_input:
                raise
            failure = failure or error
            continue
        if not trial.is_made_up or not any(map(first_not_finite, answer.outputs.values())):
            return Call(trial, feeder, answer)
        fallback = fallback or Call(trial, feeder, answer)
    if failure and not fallback:
        raise failure
    return fallback


def _of_tensors(endpoint: SignatureEndpoint, origin: str, tensors: Mapping[str, Any]) -> Iterator[Trial]:
    feeder = partial(TensorFeeder, tensors=tensors)
    if rows := feeder(endpoint).rows:
        yield Trial(feeder, Batch(Origin(origin, 0), np.arange(rows)))
