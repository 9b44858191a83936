"""Bindings: the type of a computation's parameter or result, and the graph tensors that carry it."""

import collections
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import tensorflow as tf

from ...errors import suggest
from ..computation_pb2 import Binding, Struct, TensorType

NamedTuples = dict[tuple[str, ...], Any]  # classes, by their name followed by their field names

_SUPPORTED = "a TensorSpec, SparseTensorSpec, RaggedTensorSpec or DatasetSpec, or a tuple, list or dict of them"


def bind(spec: Any, classes: NamedTuples) -> Binding:
    """The binding of a nest of specs, with no tensor names yet. Named tuples that it meets are added to `classes`."""
    binding = Binding()
    if isinstance(spec, tf.DType):
        spec = tf.TensorSpec([], spec)
    if isinstance(spec, tf.TensorSpec) and spec.dtype != tf.resource:
        binding.tensor.type.CopyFrom(_tensor_type(spec))
    elif isinstance(spec, tf.SparseTensorSpec):
        binding.sparse.type.CopyFrom(_tensor_type(spec))
    elif isinstance(spec, tf.RaggedTensorSpec):
        binding.ragged.type.CopyFrom(_tensor_type(spec))
        binding.ragged.ragged_rank = spec.ragged_rank
        binding.ragged.row_splits_dtype = spec.row_splits_dtype.name
    elif isinstance(spec, tf.data.DatasetSpec):
        binding.sequence.element.CopyFrom(bind(spec.element_spec, classes))
    elif isinstance(spec, Mapping | tuple | list):
        _bind_struct(binding.struct, spec, classes)
    else:
        raise TypeError(f"a computation cannot take or return {type(spec).__name__} ({spec!r}); use {_SUPPORTED}")
    return binding


def _bind_struct(struct: Struct, spec: Any, classes: NamedTuples) -> None:
    if isinstance(spec, Mapping):
        struct.container = Struct.ORDERED_DICT if isinstance(spec, collections.OrderedDict) else Struct.DICT
        if unnamed := [key for key in spec if not isinstance(key, str) or not key]:
            raise TypeError(f"the keys of a computation's dicts must be non-empty strings, unlike {unnamed[0]!r}")
        elements = list(spec.items())
    elif hasattr(spec, "_fields"):
        struct.container, struct.class_name = Struct.NAMED_TUPLE, type(spec).__name__
        classes[struct.class_name, *spec._fields] = type(spec)
        elements = list(zip(spec._fields, spec, strict=True))
    else:
        struct.container = Struct.LIST if isinstance(spec, list) else Struct.TUPLE
        elements = [("", element) for element in spec]
    struct.SetInParent()
    for name, element in elements:
        struct.elements.add(name=name, value=bind(element, classes))


def _tensor_type(spec: Any) -> TensorType:
    if spec.shape.rank is None:
        return TensorType(dtype=spec.dtype.name, unknown_rank=True)
    return TensorType(dtype=spec.dtype.name, dims=[-1 if size is None else size for size in spec.shape])


def describe(binding: Binding) -> str:
    """The type in print, such as `<x=int32,y=float32[2]>`."""
    kind = binding.WhichOneof("kind")
    if kind == "struct":
        parts = [(f"{part.name}=" if part.name else "") + describe(part.value) for part in binding.struct.elements]
        return f"<{','.join(parts)}>"
    if kind == "sequence":
        return f"{describe(binding.sequence.element)}*"
    if kind is None:
        return ""
    tensor_type = getattr(binding, kind).type
    sizes = "..." if tensor_type.unknown_rank else ",".join("?" if size < 0 else str(size) for size in tensor_type.dims)
    text = tensor_type.dtype + (f"[{sizes}]" if sizes else "")
    return text if kind == "tensor" else f"{kind}({text})"


def specs_of(binding: Binding, classes: NamedTuples) -> Any:
    """The nest of specs that `bind` was given."""
    kind = binding.WhichOneof("kind")
    if kind == "struct":
        return _contain(binding.struct, [specs_of(part.value, classes) for part in binding.struct.elements], classes)
    if kind == "sequence":
        return tf.data.DatasetSpec(specs_of(binding.sequence.element, classes))
    if kind is None:
        return None
    tensor_type = getattr(binding, kind).type
    shape = None if tensor_type.unknown_rank else [None if size < 0 else size for size in tensor_type.dims]
    dtype = tf.as_dtype(tensor_type.dtype)
    if kind == "ragged":
        return tf.RaggedTensorSpec(shape, dtype, binding.ragged.ragged_rank, binding.ragged.row_splits_dtype)
    return tf.SparseTensorSpec(shape, dtype) if kind == "sparse" else tf.TensorSpec(shape, dtype)


def _contain(struct: Struct, values: list[Any], classes: NamedTuples) -> Any:
    names = [element.name for element in struct.elements]
    if struct.container == Struct.NAMED_TUPLE:
        key = (struct.class_name, *names)
        if key not in classes:
            classes[key] = collections.namedtuple(struct.class_name, names, rename=True)
        return classes[key](*values)
    if struct.container in (Struct.DICT, Struct.ORDERED_DICT):
        mapping = dict(zip(names, values, strict=True))
        return mapping if struct.container == Struct.DICT else collections.OrderedDict(mapping)
    return values if struct.container == Struct.LIST else tuple(values)


def _leaves(binding: Binding) -> Iterator[Binding]:
    if binding.HasField("struct"):
        for element in binding.struct.elements:
            yield from _leaves(element.value)
    elif binding.WhichOneof("kind"):
        yield binding


def _leaf_specs(leaf: Binding) -> list[tf.TensorSpec]:
    if leaf.HasField("sequence"):
        return [tf.TensorSpec([], tf.variant)]
    return list(tf.nest.flatten(specs_of(leaf, {}), expand_composites=True))


def tensor_specs(binding: Binding) -> list[tf.TensorSpec]:
    """The spec of each plain tensor that carries the value, in order."""
    return [spec for leaf in _leaves(binding) for spec in _leaf_specs(leaf)]


def tensor_names(binding: Binding) -> list[str]:
    """The name in the graph of each plain tensor that carries the value, in order."""
    names: list[str] = []
    for leaf in _leaves(binding):
        if leaf.HasField("tensor"):
            names.append(leaf.tensor.tensor_name)
        elif leaf.HasField("sequence"):
            names.append(leaf.sequence.variant_tensor_name)
        else:
            names += leaf.sparse.tensor_names if leaf.HasField("sparse") else leaf.ragged.tensor_names
    return names


def name_tensors(binding: Binding, names: Sequence[str]) -> None:
    remaining = iter(names)
    for leaf in _leaves(binding):
        if leaf.HasField("tensor"):
            leaf.tensor.tensor_name = next(remaining)
        elif leaf.HasField("sequence"):
            leaf.sequence.variant_tensor_name = next(remaining)
        else:
            composite = leaf.sparse if leaf.HasField("sparse") else leaf.ragged
            composite.tensor_names.extend(next(remaining) for _ in _leaf_specs(leaf))


def assemble(binding: Binding, tensors: Iterator[tf.Tensor], classes: NamedTuples) -> Any:
    """The value that the next plain tensors carry."""
    if binding.HasField("struct"):
        values = [assemble(element.value, tensors, classes) for element in binding.struct.elements]
        return _contain(binding.struct, values, classes)
    spec = specs_of(binding, classes)
    if binding.HasField("sequence"):
        return tf.data.experimental.from_variant(next(tensors), spec.element_spec)
    return tf.nest.pack_sequence_as(spec, [next(tensors) for _ in _leaf_specs(binding)], expand_composites=True)


def disassemble(binding: Binding, value: Any, place: str) -> list[tf.Tensor]:
    """The plain tensors that carry `value`. A value of another type is a TypeError that names its `place`."""
    if binding.HasField("struct"):
        parts = zip(binding.struct.elements, _elements(binding, value, place), strict=True)
        return [
            tensor
            for position, (element, part) in enumerate(parts)
            for tensor in disassemble(element.value, part, f"{place}[{element.name or position!r}]")
        ]
    spec = specs_of(binding, {})
    try:
        if binding.HasField("sequence") and tf.is_tensor(value) and value.dtype == tf.variant:
            return [value]
        if binding.HasField("tensor"):
            value = tf.convert_to_tensor(value, spec.dtype)
        found = tf.type_spec_from_value(value)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{place} must be {describe(binding)}: {error}") from error
    if not spec.is_compatible_with(found):
        raise TypeError(f"{place} must be {describe(binding)}, not {describe(bind(found, {}))}")
    if binding.HasField("sequence"):
        return [tf.data.experimental.to_variant(value)]
    return list(tf.nest.flatten(value, expand_composites=True))


def _elements(binding: Binding, value: Any, place: str) -> Sequence[Any]:
    """The parts of a container, in the struct's order. Parts that have names are matched by name."""
    names = [element.name for element in binding.struct.elements]
    if hasattr(value, "_asdict") and all(names):
        value = value._asdict()
    if isinstance(value, Mapping) and all(names):
        if missing := [name for name in names if name not in value]:
            raise TypeError(f'{place} lacks "{missing[0]}"; it must be {describe(binding)}')
        if unknown := [name for name in value if name not in names]:
            raise TypeError(f'{place} has no part "{unknown[0]}"; {suggest(str(unknown[0]), names)}')
        return [value[name] for name in names]
    if isinstance(value, tuple | list) and len(value) == len(names):
        return value
    raise TypeError(f"{place} must be {describe(binding)}, not this {type(value).__name__}")
