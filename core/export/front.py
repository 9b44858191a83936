"""What stands between a request and the source model: parsing, renaming and preprocessing."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import tensorflow as tf

from ..data.features import KIND_WORDS, FeatureType
from ..errors import InputError, suggest
from ..graph.computations.computation import Computation
from .parsing import FeatureReader, natural_kind, obstacle
from .settings import ExportSettings


@dataclass(frozen=True)
class Front:
    model_specs: Mapping[str, Any]
    specs: Mapping[str, Any]  # the inputs of the tensor signature, which are named as the features are
    features: Mapping[str, str]  # for each input of the model or of its preprocessing, the name that it is fed under
    preprocessing: Computation | None = None
    takes_records: bool = False  # the model has a parser of its own
    readers: Mapping[str, FeatureReader] = field(default_factory=dict)  # empty if no tf.Example can feed `specs`

    @classmethod
    def plan(cls, model_specs: Mapping[str, Any], parses_records: bool, settings: ExportSettings) -> "Front":
        preprocessing = None if settings.preprocessing is None else Computation.from_bytes(settings.preprocessing)
        inputs = dict(model_specs) if preprocessing is None else _preprocessed_inputs(preprocessing, model_specs)
        if unknown := [name for name in settings.input_features if name not in inputs]:
            raise InputError(f'the model has no input "{unknown[0]}"; {suggest(unknown[0], inputs)} (input_features)')
        features = {name: settings.input_features.get(name, name) for name in inputs}
        specs = {features[name]: spec for name, spec in inputs.items()}
        if len(specs) < len(inputs):
            raise InputError("two inputs would be fed from one feature; use a preprocessing computation to copy it")
        front = cls(model_specs, specs, features, preprocessing, parses_records and preprocessing is None)
        if front.takes_records or front.obstacle:
            return front
        readers = {name: FeatureReader(spec, natural_kind(spec.dtype) or "bytes") for name, spec in specs.items()}
        return replace(front, readers=readers)

    def fitted(self, types: Mapping[str, FeatureType], *, is_table: bool, place: str) -> "Front":
        """The front whose parser reads these features. A table's numbers can be encoded as the model likes them."""
        readers = {}
        for name, reader in self.readers.items():
            found = types.get(name)
            if found is None:
                raise InputError(
                    f'the model\'s input "{name}" is not a feature of {place}; {suggest(name, types)} '
                    f"(to feed it from another feature: --feature {name}=FEATURE; from several: --preprocessing)"
                )
            if found.seen and not is_table:
                if (found.kind == "bytes") != (reader.kind == "bytes"):
                    raise InputError(
                        f'the model\'s input "{name}" takes {reader.spec.dtype.name}, but that feature of {place} '
                        f"holds {KIND_WORDS[found.kind]}; declare the right type with inputs=, or add preprocessing"
                    )
                reader = replace(reader, kind=found.kind)
            readers[name] = replace(reader, is_list=found.is_list)
        return replace(self, readers=readers)

    @property
    def obstacle(self) -> str | None:
        """Why tf.Examples cannot feed the model."""
        if not self.specs:
            return "the model has no inputs"
        if self.takes_records:
            (spec,) = self.specs.values()
            return None if spec.shape.rank in (1, None) else f"the model takes its records in the shape {spec.shape}"
        reasons = {name: obstacle(spec) for name, spec in self.specs.items()}
        return next((f'no feature can fill the input "{name}", as {why}' for name, why in reasons.items() if why), None)

    @property
    def is_transparent(self) -> bool:
        """Whether the tensor signature is the source's own."""
        return self.preprocessing is None and all(name == feature for name, feature in self.features.items())

    @property
    def batch_rows(self) -> int | None:
        """The batch size, if the model takes only one."""
        sizes = [spec.shape[0] for spec in (*self.specs.values(), *self.model_specs.values()) if spec.shape.rank]
        return next((size for size in sizes if size is not None), None)

    def parse(self, records: tf.Tensor) -> dict[str, Any]:
        """The inputs of the tensor signature."""
        parsed = tf.io.parse_example(records, {name: reader.feature for name, reader in self.readers.items()})
        return {name: reader.convert(name, parsed[name]) for name, reader in self.readers.items()}

    def prepare(self, tensors: Mapping[str, Any]) -> dict[str, Any]:
        """The model's inputs, from those of the tensor signature."""
        values = {name: tensors[feature] for name, feature in self.features.items()}
        if self.preprocessing is not None:
            parameter = self.preprocessing.parameter_specs
            if isinstance(parameter, Mapping):
                result = self.preprocessing({name: values[name] for name in parameter})
            else:
                result = self.preprocessing(values[_only(self.model_specs)])
            result = result._asdict() if hasattr(result, "_asdict") else result
            values.update(result if isinstance(result, Mapping) else {_only(self.model_specs): result})
        return {name: values[name] for name in self.model_specs}


def _only(model_specs: Mapping[str, Any]) -> str:
    if len(model_specs) != 1:
        raise InputError(f"the model has the inputs {sorted(model_specs)}, so preprocessing must take and return dicts")
    return next(iter(model_specs))


def _named(specs: Any, model_specs: Mapping[str, Any], side: str) -> dict[str, Any]:
    named = dict(specs) if isinstance(specs, Mapping) else {_only(model_specs): specs}
    if not all(isinstance(spec, tf.TensorSpec | tf.SparseTensorSpec | tf.RaggedTensorSpec) for spec in named.values()):
        raise InputError(f"the {side} of a preprocessing computation must be a tensor or a flat dict of tensors")
    return named


def _preprocessed_inputs(preprocessing: Computation, model_specs: Mapping[str, Any]) -> dict[str, Any]:
    """What the computation takes, and the model's inputs that it does not make."""
    inputs = _named(preprocessing.parameter_specs, model_specs, "parameter")
    results = _named(preprocessing.result_specs, model_specs, "result")
    if unused := [name for name in results if name not in model_specs]:
        raise InputError(
            f'the preprocessing returns "{unused[0]}", which is no input of the model; '
            + suggest(unused[0], model_specs)
        )
    for name, spec in model_specs.items():
        given = results[name] if name in results else inputs.setdefault(name, spec)
        if not spec.is_compatible_with(given):
            raise InputError(
                f'the model\'s input "{name}" takes {spec.dtype.name} {spec.shape}, but the preprocessing '
                f"{'returns' if name in results else 'takes'} it as {given.dtype.name} {given.shape}; make them agree"
            )
    return inputs
