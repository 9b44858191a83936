"""A meta graph, loaded: variables restored, assets found, the init op run once.

Every generation of SavedModel is run this way, as servers run them. `tf.saved_model.load` rebuilds Python objects
that nothing here needs, and fails on reference variables and on most eval graphs.
"""

import itertools
import os
import threading
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import config_pb2
from tensorflow.python.framework import kernels

from ..arrays import Array
from ..errors import ModelError
from .dataflow import Dataflow, node_name
from .failure import message_of, summarize, translate
from .functions import all_nodes, drop_unused_functions, library_of, missing_functions, missing_ops
from .meta_graph import asset_files, init_op_name
from .nodes import tensor_name
from .op_kinds import PYTHON_OPS

_NO_CALLBACK = "graphgate_no_callback"

# Eager tensors on their way into a session, by ticket.
_handed_over: dict[int, Any] = {}
_tickets = itertools.count()


class GraphSession:
    """Runs any part of the graph, by the names of tensors. Safe to share among threads.

    `folder` is the local SavedModel folder. The meta graph is changed in place, to what was loaded.
    """

    def __init__(self, meta_graph: Any, folder: str) -> None:
        self.graph_def = meta_graph.graph_def
        drop_unused_functions(self.graph_def)
        _check_definitions(self.graph_def)
        self.dataflow = Dataflow(self.graph_def.node)
        _make_portable(self.graph_def)
        self._point_at_assets(asset_files(meta_graph), folder)

        self.graph = tf.Graph()
        self.editing = threading.RLock()  # held while ops are added to the graph
        try:
            with self.graph.as_default():
                tf.import_graph_def(self.graph_def, name="")
        except (ValueError, TypeError, tf.errors.OpError) as error:
            raise ModelError(f"the graph does not load: {summarize(error)}") from error
        config = config_pb2.ConfigProto(allow_soft_placement=True)
        self._session = tf.compat.v1.Session(graph=self.graph, config=config)
        self._callables: dict[tuple[tuple[str, ...], ...], Any] = {}
        weakref.finalize(self, self._callables.clear)  # at exit, while TensorFlow can still release them
        self._doors: dict[str, tuple[str, str]] = {}

        self._restore(meta_graph.saver_def, folder)
        if init_op := init_op_name(meta_graph):
            self._set_up(f'the init op "{init_op}" fails', init_op, {})

    def tensor(self, name: str) -> Any:
        try:
            return self.graph.get_tensor_by_name(tensor_name(name))
        except (KeyError, ValueError) as error:
            raise ModelError(f'the graph has no tensor "{name}"') from error

    def run(self, fetches: Sequence[str], feeds: Mapping[str, Any], targets: Sequence[str] = ()) -> dict[str, Array]:
        """The fetched tensors by name. A feed is an array of the tensor's exact type, or an eager tensor."""
        eager = tuple(name for name, value in feeds.items() if isinstance(value, tf.Tensor))
        arrays = tuple(name for name in feeds if name not in eager)
        computed = tuple(name for name in dict.fromkeys(fetches) if name not in feeds)
        results = {name: feeds[name].numpy() if name in eager else feeds[name] for name in fetches if name in feeds}
        if computed or targets:
            tickets = {next(_tickets): feeds[name] for name in eager}
            _handed_over.update(tickets)
            try:
                call = self._callable(arrays, eager, computed, tuple(targets))
                values = call(*(feeds[name] for name in arrays), *(np.array(ticket, np.int64) for ticket in tickets))
            except (tf.errors.OpError, UnicodeDecodeError) as error:
                raise self._explain(error) from error
            finally:
                for ticket in tickets:
                    del _handed_over[ticket]
            results.update(zip(computed, values, strict=True))
        # Copies, as a fetched array may be the very buffer of a variable, which the next run changes.
        return {name: np.array(value, object if isinstance(value, bytes) else None) for name, value in results.items()}

    def _callable(self, *key: tuple[str, ...]) -> Any:
        with self.editing:
            if key not in self._callables:
                arrays, eager, fetches, targets = key
                options = config_pb2.CallableOptions(feed=arrays, fetch=fetches, target=targets)
                for name in eager:
                    ticket, value = self._door(name)
                    options.feed.append(ticket)
                    options.tensor_connection.add(from_tensor=value, to_tensor=name)
                self._callables[key] = self._session._make_callable_from_options(options)
            return self._callables[key]

    def _door(self, name: str) -> tuple[str, str]:
        """A ticket to feed, and the tensor that then holds the eager tensor left under that ticket.

        A session is fed through NumPy, which would make each record a Python object and copy it twice. The result of
        a `py_function` enters the graph as the same buffer.
        """
        if name not in self._doors:
            with self.graph.as_default(), tf.name_scope("graphgate_door"):
                ticket = tf.compat.v1.placeholder(tf.int64, [])
                value = tf.py_function(_collect, [ticket], self.tensor(name).dtype.base_dtype)
            self._doors[name] = ticket.name, value.name
        return self._doors[name]

    def _explain(self, error: Any) -> ModelError:
        if _NO_CALLBACK in message_of(error):
            return ModelError(
                "the model calls Python code (tf.py_function or tf.numpy_function), which a SavedModel does not hold; "
                "write that step with TensorFlow ops and export it again"
            )
        if "No OpKernel was registered" in message_of(error):
            ops = {node.op for node in all_nodes(self.graph_def)} - set(library_of(self.graph_def))
            gone = [op for op in sorted(ops) if not kernels.get_registered_kernels_for_op(op).kernel]
            if gone:
                return ModelError(f"TensorFlow {tf.__version__} has no kernel for the op {', '.join(gone)}")
        return translate(error)

    def _point_at_assets(self, assets: Mapping[str, str], folder: str) -> None:
        """Loaders feed the paths to the init op alone; as constants they also reach a signature that reads a file."""
        for tensor, filename in assets.items():
            path = os.path.join(folder, "assets", filename)
            if not os.path.exists(path):
                raise ModelError(f'the asset "assets/{filename}" is missing; copy the whole SavedModel folder')
            node = self.dataflow.nodes.get(node_name(tensor))
            if node is None:
                raise ModelError(f'the graph has no tensor "{tensor}" to take the asset "assets/{filename}"')
            node.op = "Const"
            node.ClearField("input")
            node.ClearField("attr")
            node.attr["dtype"].type = tf.string.as_datatype_enum
            node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(os.fsencode(path)))

    def _restore(self, saver: Any, folder: str) -> None:
        if not saver.restore_op_name:
            return
        prefix = os.path.join(folder, "variables", "variables")
        if os.path.exists(f"{prefix}.index") or os.path.exists(prefix):  # the second: the first checkpoint format
            feeds = {tensor_name(saver.filename_tensor_name): np.array(os.fsencode(prefix), object)}
            self._set_up("the variables cannot be restored", node_name(saver.restore_op_name), feeds)
        elif any(node.op.startswith(("Variable", "VarHandleOp")) for node in self.graph_def.node):
            raise ModelError('"variables/variables.index" is missing; copy the whole SavedModel folder')

    def _set_up(self, failure: str, op: str, feeds: Mapping[str, Array]) -> None:
        try:
            self.run((), feeds, [op])
        except ModelError as error:
            if "has no kernel" in str(error):  # found by the first run, whichever that is
                raise
            raise ModelError(f"{failure}: {summarize(error.__cause__)}") from error


def _collect(ticket: Any) -> Any:
    return _handed_over[int(ticket)]


def _check_definitions(graph_def: Any) -> None:
    if ops := missing_ops(graph_def):
        raise ModelError(
            f"the model uses the op {', '.join(ops)}, which TensorFlow {tf.__version__} does not define. Install the "
            "package that registers it on the launcher and the workers, and name its module in the model's spec, "
            'such as `op_modules: "tensorflow_text"`'
        )
    if functions := missing_functions(graph_def):
        raise ModelError(
            f"the graph calls the function {', '.join(functions)}, which its library does not define; "
            "export the model again, with a tool that keeps the function library"
        )


def _make_portable(graph_def: Any) -> None:
    for node in all_nodes(graph_def):
        node.ClearField("device")
        if node.op in PYTHON_OPS:  # its token would call whatever this process has registered under that name
            node.attr["token"].s = _NO_CALLBACK.encode()
