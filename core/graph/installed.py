"""What the installed TensorFlow defines, found without the seconds that importing it takes."""

import ast
import functools
import importlib.util
import re
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_SAVED_MODEL_PROTO = "tensorflow/core/protobuf/saved_model.proto"


def message_class(name: str) -> Any:
    """A message of the SavedModel format, such as `TensorInfo`.

    Until TensorFlow is imported this is a twin of its class, which can be read but not given to TensorFlow.
    """
    if "tensorflow" in sys.modules:
        pool = import_module(_module_of(_SAVED_MODEL_PROTO)).DESCRIPTOR.pool
    else:
        pool = _twin_pool()
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(f"tensorflow.{name}"))


def is_registered(op: str) -> bool:
    if "tensorflow" not in sys.modules and op in _public_ops():
        return True
    return import_module("tensorflow.python.framework.op_def_registry").get(op) is not None


@functools.cache
def _twin_pool() -> Any:
    pool = descriptor_pool.DescriptorPool()

    @functools.cache
    def add(proto: str) -> None:
        module = _module_of(proto)
        if module.startswith("google.protobuf."):
            serialized = import_module(module).DESCRIPTOR.serialized_pb
        else:  # a generated module holds its descriptor as the one argument of this call
            calls = (node for node in ast.walk(ast.parse(_source(f"{module}.py"))) if isinstance(node, ast.Call))
            call = next(call for call in calls if getattr(call.func, "attr", "") == "AddSerializedFile")
            serialized = ast.literal_eval(call.args[0])
        for dependency in descriptor_pb2.FileDescriptorProto.FromString(serialized).dependency:
            add(dependency)
        pool.AddSerializedFile(serialized)

    add(_SAVED_MODEL_PROTO)
    return pool


@functools.cache
def _public_ops() -> frozenset[str]:
    return frozenset(re.findall(r" import (\w+)", _source("tensorflow._api.v2.raw_ops.__init__.py")))


def _module_of(proto: str) -> str:
    return proto.removesuffix(".proto").replace("/", ".") + "_pb2"


def _source(dotted_file: str) -> str:
    spec = importlib.util.find_spec("tensorflow")
    assert spec is not None and spec.origin is not None
    *folders, name, ending = dotted_file.split(".")
    return Path(spec.origin).parent.parent.joinpath(*folders, f"{name}.{ending}").read_text(encoding="utf-8")
