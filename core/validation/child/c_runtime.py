"""A model behind TensorFlow's C API, with none of TensorFlow's Python in the process: what a server has."""

import ctypes
import importlib.util
import os
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t
from ctypes import c_void_p as Handle
from typing import Any

from .messages import NOT_FOUND, Description, Fetched, TensorFlowError

_FLOAT, _STRING = 1, 7  # DataType


class _Output(ctypes.Structure):
    _fields_ = (("operation", Handle), ("index", c_int))


# From tensorflow/c/c_api.h and tensorflow/c/eager/c_api.h: the result, then the parameters.
_PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "TF_NewStatus": (Handle,),
    "TF_GetCode": (c_int, Handle),
    "TF_Message": (c_char_p, Handle),
    "TF_LoadLibrary": (Handle, c_char_p, Handle),
    "TF_NewGraph": (Handle,),
    "TF_NewSessionOptions": (Handle,),
    "TF_LoadSessionFromSavedModel": (Handle, Handle, Handle, c_char_p, Handle, c_int, Handle, Handle, Handle),
    "TF_GraphOperationByName": (Handle, Handle, c_char_p),
    "TF_OperationOpType": (c_char_p, Handle),
    "TF_OperationNumOutputs": (c_int, Handle),
    "TF_OperationOutputType": (c_int, _Output),
    "TF_GraphGetTensorNumDims": (c_int, Handle, _Output, Handle),
    "TF_GraphGetTensorShape": (None, Handle, _Output, Handle, c_int, Handle),
    "TF_SessionRun": (
        None,
        Handle,
        Handle,
        Handle,
        Handle,
        c_int,
        Handle,
        Handle,
        c_int,
        Handle,
        c_int,
        Handle,
        Handle,
    ),
    "TF_NewBufferFromString": (Handle, c_char_p, c_size_t),
    "TF_DeleteBuffer": (None, Handle),
    "TF_AllocateTensor": (Handle, c_int, Handle, c_int, c_size_t),
    "TF_TensorFromProto": (None, Handle, Handle, Handle),
    "TF_DeleteTensor": (None, Handle),
    "TF_TensorType": (c_int, Handle),
    "TF_NumDims": (c_int, Handle),
    "TF_Dim": (c_int64, Handle, c_int),
    "TF_TensorData": (Handle, Handle),
    "TF_TensorByteSize": (c_size_t, Handle),
    "TF_StringGetDataPointer": (Handle, Handle),
    "TF_StringGetSize": (c_size_t, Handle),
    "TFE_NewContextOptions": (Handle,),
    "TFE_NewContext": (Handle, Handle, Handle),
    "TFE_NewOp": (Handle, Handle, c_char_p, Handle),
    "TFE_DeleteOp": (None, Handle),
    "TFE_OpAddInput": (None, Handle, Handle, Handle),
    "TFE_Execute": (None, Handle, POINTER(Handle), POINTER(c_int), Handle),
    "TFE_NewTensorHandle": (Handle, Handle, Handle),
    "TFE_TensorHandleResolve": (Handle, Handle, Handle),
    "TFE_DeleteTensorHandle": (None, Handle),
}


def _open_library() -> ctypes.CDLL:
    package = importlib.util.find_spec("tensorflow")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("TensorFlow is not installed")
    name = "libtensorflow_cc.2.dylib" if sys.platform == "darwin" else "libtensorflow_cc.so.2"
    library = ctypes.CDLL(os.path.join(os.path.dirname(package.origin), name))
    for function, (result, *parameters) in _PROTOTYPES.items():
        getattr(library, function).restype = result
        getattr(library, function).argtypes = parameters
    return library


class Runtime:
    """Tensors come in as serialized TensorProtos, as they reach a server."""

    def __init__(self, op_libraries: Sequence[str]) -> None:
        self._tf = _open_library()
        self._status = self._tf.TF_NewStatus()
        self._graph = self._tf.TF_NewGraph()
        self._session = self._eager = None
        for path in op_libraries:
            self._plumbing(self._tf.TF_LoadLibrary, os.fsencode(path))

    def load(self, folder: str, tags: Sequence[str]) -> float:
        """Loads, restores and initialises the model, and returns the seconds that took."""
        tf, names = self._tf, (c_char_p * len(tags))(*(tag.encode() for tag in tags))
        options, path = tf.TF_NewSessionOptions(), os.fsencode(folder)
        start = time.perf_counter()
        self._session = self._checked(
            tf.TF_LoadSessionFromSavedModel, options, None, path, names, len(tags), self._graph, None
        )
        return time.perf_counter() - start

    def describe(self, name: str) -> Description | None:
        """None if the graph has no such tensor."""
        tf, output = self._tf, self._output(name)
        if not output.operation or output.index >= tf.TF_OperationNumOutputs(output.operation):
            return None
        rank = self._plumbing(tf.TF_GraphGetTensorNumDims, self._graph, output)
        sizes = (c_int64 * max(rank, 0))()
        if rank > 0:
            self._plumbing(tf.TF_GraphGetTensorShape, self._graph, output, sizes, rank)
        shape = None if rank < 0 else tuple(None if size < 0 else size for size in sizes)
        return Description(tf.TF_OperationOpType(output.operation).decode(), tf.TF_OperationOutputType(output), shape)

    def run(
        self, feeds: Mapping[str, bytes], fetches: Sequence[str], targets: Sequence[str]
    ) -> tuple[list[Fetched], float]:
        """The fetched tensors, and the seconds that the session took."""
        tf = self._tf
        for name in (*feeds, *fetches, *targets):
            if not self._output(name).operation:
                raise TensorFlowError(NOT_FOUND, f'the graph has no node "{name}"')
        with ExitStack() as owned:
            values = (Handle * len(feeds))(*(self._tensor(proto, owned) for proto in feeds.values()))
            inputs = (_Output * len(feeds))(*map(self._output, feeds))
            outputs = (_Output * len(fetches))(*map(self._output, fetches))
            operations = (Handle * len(targets))(*(self._output(name).operation for name in targets))
            results = (Handle * len(fetches))()
            arguments = (inputs, values, len(feeds), outputs, results, len(fetches), operations, len(targets))
            start = time.perf_counter()
            self._checked(tf.TF_SessionRun, self._session, None, *arguments, None)
            seconds = time.perf_counter() - start
            for tensor in results:
                owned.callback(tf.TF_DeleteTensor, tensor)
            return [self._fetched(tensor) for tensor in results], seconds

    def _output(self, name: str) -> _Output:
        node, _, index = name.partition(":")
        return _Output(self._tf.TF_GraphOperationByName(self._graph, node.encode()), int(index or 0))

    def _tensor(self, proto: bytes, owned: ExitStack) -> int:
        tf = self._tf
        tensor: int = tf.TF_AllocateTensor(_FLOAT, None, 0, 4)  # a stand-in, which the proto replaces
        owned.callback(tf.TF_DeleteTensor, tensor)
        buffer = tf.TF_NewBufferFromString(proto, len(proto))
        owned.callback(tf.TF_DeleteBuffer, buffer)
        self._plumbing(tf.TF_TensorFromProto, buffer, tensor)
        return tensor

    def _fetched(self, tensor: Any) -> Fetched:
        tf = self._tf
        dtype, shape = tf.TF_TensorType(tensor), tuple(tf.TF_Dim(tensor, i) for i in range(tf.TF_NumDims(tensor)))
        if dtype == _STRING:
            return Fetched(dtype, shape, self._serialized(tensor))
        return Fetched(dtype, shape, _copy(tf.TF_TensorData(tensor), tf.TF_TensorByteSize(tensor)))

    def _serialized(self, tensor: int) -> bytes:
        """The C API has no inverse of TF_TensorFromProto, but this op is one, and costs no Python per string."""
        tf = self._tf
        self._eager = self._eager or self._plumbing(tf.TFE_NewContext, tf.TFE_NewContextOptions())
        with ExitStack() as owned:
            operation = self._plumbing(tf.TFE_NewOp, self._eager, b"SerializeTensor")
            owned.callback(tf.TFE_DeleteOp, operation)
            argument, result = self._plumbing(tf.TFE_NewTensorHandle, tensor), Handle()
            owned.callback(tf.TFE_DeleteTensorHandle, argument)
            self._plumbing(tf.TFE_OpAddInput, operation, argument)
            self._plumbing(tf.TFE_Execute, operation, ctypes.byref(result), ctypes.byref(c_int(1)))
            owned.callback(tf.TFE_DeleteTensorHandle, result)
            scalar = self._plumbing(tf.TFE_TensorHandleResolve, result)
            owned.callback(tf.TF_DeleteTensor, scalar)
            text = tf.TF_TensorData(scalar)
            return _copy(tf.TF_StringGetDataPointer(text), tf.TF_StringGetSize(text))

    def _checked(self, function: Any, *arguments: Any) -> Any:
        """Calls a function whose last parameter is a status."""
        result = function(*arguments, self._status)
        if status := self._tf.TF_GetCode(self._status):
            raise TensorFlowError(status, self._tf.TF_Message(self._status).decode(errors="replace"))
        return result

    def _plumbing(self, function: Any, *arguments: Any) -> Any:
        """The same, where a failure is no fault of the model."""
        try:
            return self._checked(function, *arguments)
        except TensorFlowError as error:
            raise RuntimeError(f"{function.__name__}: {error}") from None


def _copy(address: int, size: int) -> bytes:
    return ctypes.string_at(address, size) if size else b""
