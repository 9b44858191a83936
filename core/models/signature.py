"""A signature of a loaded graph, as a function from named tensors to named arrays."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import struct_pb2
from tensorflow.python.saved_model import nested_structure_coder

from ..errors import InputError, suggest
from ..graph.nodes import component_names, tensors_of, type_spec
from ..graph.parsers import Parsing, find_parsing
from ..graph.session import GraphSession
from .casting import cast_numbers
from .tensors import assemble, components


class Signature:
    """Call it with its inputs as keywords.

    Inputs are anything that NumPy or TensorFlow takes for a tensor. Outputs are arrays, `SparseTensorValue`s and
    `RaggedTensorValue`s. Text is `bytes`.
    """

    def __init__(self, name: str, definition: Any, session: GraphSession, composites: Sequence[Any] = ()) -> None:
        self.name = name
        self._session = session
        self._outputs = dict(sorted(definition.outputs.items()))
        self.output_names = tuple(self._outputs)
        self.output_specs = {key: self._spec(info) for key, info in self._outputs.items()}

        inputs = dict(sorted(definition.inputs.items()))
        self._tensors = {key: component_names(info) for key, info in inputs.items()}
        self.input_specs = {key: self._spec(info) for key, info in inputs.items()}
        self._parts: dict[str, list[str]] = {}
        self._regroup(composites)
        self._defaults = {key: tf.make_ndarray(tensor) for key, tensor in definition.defaults.items()}
        self.optional_inputs = frozenset(self._defaults) | {
            key
            for key, names in self._tensors.items()
            if all(session.tensor(name).op.type == "PlaceholderWithDefault" for name in names)
        }

    def __repr__(self) -> str:
        return f"<Signature {self.name}({', '.join(self.input_specs)}) -> {', '.join(self.output_names)}>"

    def __call__(self, /, **inputs: Any) -> dict[str, Any]:
        for key, parts in self._parts.items():
            if parts[-1] in inputs and all(part in inputs for part in parts):  # given flat, as the SignatureDef has it
                inputs[key] = _Components(inputs.pop(part) for part in parts)
        for key in inputs.keys() - self.input_specs.keys():
            raise InputError(f'the signature "{self.name}" has no input "{key}"; {suggest(key, self.input_specs)}')
        for key in sorted(self.input_specs.keys() - inputs.keys() - self.optional_inputs):
            raise InputError(f'the signature "{self.name}" needs the input "{key}"')
        return self.call({key: self._convert(key, value) for key, value in inputs.items()}, self.output_names)

    def call(self, inputs: Mapping[str, Any], outputs: Collection[str]) -> dict[str, Any]:
        """Computes only these outputs, from inputs that already have the right types."""
        feeds: dict[str, Any] = {}
        for key, value in {**self._defaults, **inputs}.items():
            parts = value if isinstance(value, _Components) else components(value)
            feeds.update(zip(self._tensors[key], parts, strict=True))
        fetched = self._session.run([name for key in outputs for name in component_names(self._outputs[key])], feeds)
        return {key: assemble(self._outputs[key], fetched) for key in outputs}

    @cached_property
    def parsing(self) -> Parsing:
        fed = {name for names in self._tensors.values() for name in names}
        return find_parsing(self._session.graph_def, tensors_of(self._outputs), fed)

    def _spec(self, info: Any) -> Any:
        """The graph knows a dense tensor best: old signatures leave out shapes, or give wrong ones."""
        tensors = [self._session.tensor(name) for name in component_names(info)]
        if not info.HasField("name"):
            return type_spec(info)
        shape = tensors[0].shape
        declared = tf.TensorShape(info.tensor_shape if info.tensor_shape.dim else None)
        merged = shape.merge_with(declared) if shape.is_compatible_with(declared) else shape
        return tf.TensorSpec(merged, tensors[0].dtype.base_dtype)

    def _regroup(self, composites: Sequence[Any]) -> None:
        """TF2 lists a sparse or ragged input `x` as the dense inputs `x`, `x_1`, ...; this makes it one again."""
        for key in list(self.input_specs):
            for spec in composites:
                wanted = tf.nest.flatten(spec, expand_composites=True)
                parts = [key, *(f"{key}_{index}" for index in range(1, len(wanted)))]
                found = [self.input_specs.get(part) for part in parts]
                if all(
                    isinstance(have, tf.TensorSpec) and want.is_compatible_with(have)
                    for have, want in zip(found, wanted, strict=True)
                ):
                    for part in parts[1:]:
                        del self.input_specs[part]
                        self._tensors[key] += self._tensors.pop(part)
                    self.input_specs[key], self._parts[key] = spec, parts
                    break

    def _convert(self, key: str, value: Any) -> "_Components":
        spec, place = self.input_specs[key], f'the input "{key}" of the signature "{self.name}"'
        if isinstance(spec, tf.RaggedTensorSpec) and type(value) is list:
            value = tf.ragged.constant(value, spec.dtype, spec.ragged_rank)
        parts = value if isinstance(value, _Components) else components(value)
        if len(parts) != len(self._tensors[key]):
            raise InputError(f"{place} takes a {type(spec).__name__.removesuffix('Spec')}, not {type(value).__name__}")
        converted = _Components()
        for part, name in zip(parts, self._tensors[key], strict=True):
            tensor = self._session.tensor(name)
            converted.append(_as_type(part, tensor.dtype.base_dtype, place))
            if not tensor.shape.is_compatible_with(converted[-1].shape):
                raise InputError(f"{place} takes the shape {tensor.shape}, not {tuple(converted[-1].shape)}")
        return converted


class _Components(list[Any]):
    """One input, as the dense tensors behind it."""


def composite_specs(meta_graph: Any) -> list[Any]:
    """The sparse and ragged types that the functions of a TF2 model take."""
    functions = meta_graph.object_graph_def.concrete_functions.values()
    specs = [spec for function in functions for spec in _specs_in(function.canonicalized_input_signature)]
    return sorted(dict.fromkeys(specs), key=lambda spec: -len(tf.nest.flatten(spec, expand_composites=True)))


def _specs_in(value: Any) -> Iterator[Any]:
    kinds = (struct_pb2.TypeSpecProto.SPARSE_TENSOR_SPEC, struct_pb2.TypeSpecProto.RAGGED_TENSOR_SPEC)
    if value.type_spec_value.type_spec_class in kinds:
        yield nested_structure_coder.decode_proto(value)
    named = [pair.value for pair in value.named_tuple_value.values]
    for inner in (*value.tuple_value.values, *value.list_value.values, *value.dict_value.fields.values(), *named):
        yield from _specs_in(inner)


def _as_type(value: Any, dtype: Any, place: str) -> Any:
    if isinstance(value, tf.Tensor) and value.dtype == dtype:
        return value
    try:
        if dtype == tf.string:
            return tf.constant(value, tf.string)
        array = np.asarray(value)
    except (TypeError, ValueError) as error:
        raise InputError(f"{place} takes a tensor of {dtype.name}: {str(error)[:200]}") from error
    if array.dtype.kind in "OSU":
        raise InputError(f"{place} takes {dtype.name}, not text")
    cast, lost = cast_numbers(array, dtype.as_numpy_dtype)
    if len(lost):
        raise InputError(f"{place} takes {dtype.name}, which cannot hold {array.flat[lost[0]]}")
    return cast
