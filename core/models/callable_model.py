"""Any Python callable as a Model, named `package.module:callable`. TensorFlow is not imported for it."""

import inspect
import sys
import threading
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from ..arrays import Array
from ..config.config_pb2 import ModelSpec
from ..data.batch import Batch
from ..data.column import Column
from ..data.features import find_column
from ..errors import BadRowsError, InputError, ModelError, suggest
from ..graph.failure import RunError
from .model import Model, ModelOutput, Needs, Values
from .modules import import_module
from .rows import join_rows
from .splitting import Splitter

# A lone parameter of one of these names takes something other than the feature of that name.
_ALL_FEATURES = "features"
_RECORDS = "records"
_BARE_OUTPUT = "predictions"


class CallableModel(Model):
    """The callable's parameters say what it is given:

    - `predict(fare, miles)`: those features, as arrays;
    - `predict(features)`: a dict of the features in `input_features`, or else of all but labels and weights;
    - `predict(records)`: the serialized records;
    - a method of an estimator with scikit-learn's `feature_names_in_`: a DataFrame of those columns, NaN if missing.

    It returns an array, or a dict of arrays, with a row for each row.
    """

    def __init__(self, location: str, spec: ModelSpec, available: Collection[str] | None) -> None:
        self._location = location
        self._function = _resolve(location)
        self._lock = threading.Lock()  # nothing says that the callable is thread-safe
        self._splitter = Splitter(spec.inference_batch_size or None)
        # Only a call would tell the names of its outputs, so the config's word is taken until then.
        keys = [spec.prediction_key, *(spec.prediction_keys.get(head, head) for head in _heads(spec))]
        self.output_names = tuple(dict.fromkeys(filter(None, keys))) or (_BARE_OUTPUT,)

        self._style, self.input_names = _inputs(location, self._function, spec, available)
        self._features = {name: spec.input_features.get(name, name) for name in self.input_names}
        for name, feature in self._features.items():
            if available is not None and find_column(feature, available) is None:
                raise InputError(
                    f'{location} takes "{name}", and the data has no feature "{feature}"; '
                    f"{suggest(feature, available)} (`input_features` in the model's spec maps inputs to features)"
                )
        columns = tuple(dict.fromkeys(self._features.values()))
        self.needs = Needs(self._style == _RECORDS, columns)

    def run(self, batch: Batch, features: Collection[str] = (), outputs: Collection[str] | None = None) -> ModelOutput:
        if not len(batch):
            return ModelOutput({name: np.empty(0) for name in outputs or self.output_names})
        if self._style == _RECORDS:
            inputs = {_RECORDS: batch.records.numpy()}
        else:
            gaps = self._style == "frame"  # an estimator may impute, and says so if it cannot
            inputs = {name: _as_array(batch.columns[key], key, gaps) for name, key in self._features.items()}

        def run_piece(rows: Array) -> dict[str, Array]:
            return self._call({name: values[rows] for name, values in inputs.items()}, len(rows))

        pieces = self._splitter.run(np.arange(len(batch)), run_piece)
        results: dict[str, Values] = {}
        for name in pieces[0] if outputs is None else outputs:
            key = next(iter(pieces[0])) if name == _BARE_OUTPUT and len(pieces[0]) == 1 else name
            if key not in pieces[0]:
                raise InputError(
                    f'{self._location} has no output "{name}"; {suggest(name, pieces[0])} (prediction_key)'
                )
            results[name] = join_rows([piece[key] for piece in pieces])
        return ModelOutput(results)

    def _call(self, inputs: dict[str, Array], rows: int) -> dict[str, Array]:
        try:
            with self._lock:
                if self._style == "frame":
                    import pandas as pd

                    result = self._function(pd.DataFrame(inputs))
                elif self._style == "keywords":
                    result = self._function(**inputs)
                else:
                    result = self._function(inputs[_RECORDS] if self._style == _RECORDS else inputs)
            named = result if isinstance(result, Mapping) or hasattr(result, "columns") else {_BARE_OUTPUT: result}
            outputs = {str(name): _as_output(values) for name, values in named.items()}
        except Exception as error:
            raise RunError(f"{self._location} raised {type(error).__name__}: {error!s:.500}") from error
        for name, values in outputs.items():
            if values.shape[:1] != (rows,):
                raise ModelError(f'{self._location} gave "{name}" the shape {values.shape} for {rows} rows')
        return outputs


def _resolve(location: str) -> Any:
    module, _, path = location.partition(":")
    found: Any = import_module(module)
    for name in path.split("."):
        if not hasattr(found, name):
            public = [known for known in dir(found) if not known.startswith("_")]
            raise InputError(f'{location}: there is no "{name}"; {suggest(name, public)}')
        found = getattr(found, name)
    if not callable(found) or inspect.isclass(found):
        raise InputError(f"{location} is not a function; name one, or a method such as {location}.predict_proba")
    return found


def _heads(spec: ModelSpec) -> list[str]:
    return sorted({*spec.prediction_keys, *spec.label_keys})


def _inputs(
    location: str, function: Any, spec: ModelSpec, available: Collection[str] | None
) -> tuple[str, tuple[str, ...]]:
    """How the function is called, and the names of its inputs."""
    owner = getattr(function, "__self__", function)
    if (fitted := getattr(owner, "feature_names_in_", None)) is not None:
        return "frame", tuple(map(str, fitted))
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError as error:
        raise InputError(f"the parameters of {location} are unknown; wrap it in a Python function") from error
    names = [
        parameter.name
        for parameter in parameters
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        and (parameter.default is parameter.empty or parameter.name in (*spec.input_features, *(available or ())))
    ]
    if not names:
        raise InputError(f"{location} takes no features; name its parameters after them, or take one dict, `features`")
    if names not in ([_RECORDS], [_ALL_FEATURES]) or names[0] in (*spec.input_features, *(available or ())):
        return "keywords", tuple(names)
    if names == [_RECORDS]:
        return _RECORDS, ()
    if spec.input_features:
        return _ALL_FEATURES, tuple(sorted(spec.input_features))
    if available is None:
        raise InputError(f"{location} takes a dict of features; list them in `input_features` in the model's spec")
    answers = [spec.label_key, spec.example_weight_key, *spec.label_keys.values(), *spec.example_weight_keys.values()]
    hidden = {find_column(name, available) for name in answers if name}
    return _ALL_FEATURES, tuple(name for name in available if name not in hidden)


def _as_array(column: Column, feature: str, allow_gaps: bool) -> Array:
    """`[rows]` or `[rows, width]`. Rows of unequal length are an object array of arrays, empty where one is missing."""
    values = column.values
    if column.kind == "bytes":
        codes, words = column.coded()
        values = np.array([_as_text(word) for word in words], object)[codes]
    if column.row_splits is None:
        return values
    lengths = column.lengths
    if lengths.max() <= 1 and (missing := np.flatnonzero(lengths == 0)).size:
        if allow_gaps:
            filled = np.full(len(column), np.nan, object if column.kind == "bytes" else np.float64)
            filled[lengths == 1] = values
            return filled
        problem = f'the feature "{feature}" is missing, and the model needs it'
        raise BadRowsError(missing, f"{problem}; fill it in, or leave it out of the model's inputs")
    if (lengths == lengths[0]).all():
        return values.reshape(len(column), -1) if lengths[0] > 1 else values
    return np.fromiter(np.split(values, column.row_splits[1:-1]), object, len(column))


def _as_text(word: bytes) -> str | bytes:
    try:
        return word.decode()
    except UnicodeDecodeError:  # an encoded image, say
        return word


def _as_output(values: Any) -> Array:
    torch = sys.modules.get("torch")
    array = np.asarray(values.detach().cpu() if torch and isinstance(values, torch.Tensor) else values)
    if array.dtype.kind in "OSU" and array.size:
        if not isinstance(array.flat[0], str | bytes):
            return array.astype(np.float64)
        words, codes = np.unique(array, return_inverse=True)
        encoded = np.array([word.encode() if isinstance(word, str) else bytes(word) for word in words], object)
        return encoded[codes.reshape(array.shape)]
    return array.astype(np.int64) if array.dtype == bool else array
