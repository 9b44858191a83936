"""Saves every variable of a TF1 graph, whether or not its collections or its savers know of it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import tensorflow as tf
from tensorflow.core.protobuf.saver_pb2 import SaverDef

from ..errors import ModelError
from .editing import ancestors
from .op_kinds import VARIABLE_OPS

_Keys = tf.compat.v1.GraphKeys
# Not in the SAVERS collection, where they would confuse a training loop that goes on.
_added_savers: WeakKeyDictionary[tf.Graph, SaverDef] = WeakKeyDictionary()


def lasting_variables(graph: tf.Graph) -> list[tf.Operation]:
    """The variables whose values belong to the model: all but the local ones, which loading initialises."""
    local = {each.op.name for each in graph.get_collection(_Keys.LOCAL_VARIABLES) if isinstance(each, tf.Variable)}
    return [op for op in graph.get_operations() if op.type in VARIABLE_OPS and op.name not in local]


def find_or_add_saver(graph: tf.Graph) -> SaverDef | None:
    """A saver of all the graph's state, or None if it has none. A saver of only some variables does not count."""
    variables = lasting_variables(graph)
    tables = graph.get_collection(_Keys.SAVEABLE_OBJECTS)
    if not variables and not tables:
        return None
    stateful = {op.name for op in variables} | {
        table.op.resource_handle.op.name for table in tables if _is_table(table)
    }
    graph_def = graph.as_graph_def()
    saver_defs = [saver.as_saver_def() for saver in graph.get_collection(_Keys.SAVERS)]
    for saver_def in filter(None, [*saver_defs, _added_savers.get(graph)]):
        if saver_def.version == SaverDef.V2 and stateful <= ancestors(graph_def, [saver_def.restore_op_name]).keys():
            return saver_def

    collected = graph.get_collection(_Keys.GLOBAL_VARIABLES)
    known = {variable.op.name: variable for variable in collected if isinstance(variable, tf.Variable)}
    with _unfinalized(graph), graph.as_default(), graph.name_scope(None), graph.device(None):
        saved = [known[op.name] if op.name in known else _saveable_tensor(op) for op in variables]
        _added_savers[graph] = tf.compat.v1.train.Saver(saved + tables, name="export_saver").as_saver_def()
    return _added_savers[graph]


@contextmanager
def _unfinalized(graph: tf.Graph) -> Iterator[None]:
    """A monitored training session finalizes its graph."""
    was_finalized = graph.finalized
    graph._unsafe_unfinalize()
    try:
        yield
    finally:
        if was_finalized:
            graph.finalize()


def _is_table(saveable: Any) -> bool:
    return hasattr(saveable.op, "resource_handle")


def _saveable_tensor(op: tf.Operation) -> tf.Tensor:
    if op.type == "VarHandleOp":
        return tf.raw_ops.ReadVariableOp(resource=op.outputs[0], dtype=op.get_attr("dtype"))
    return op.outputs[0]


def save_variables(session: Any, saver_def: SaverDef, folder: Path) -> None:
    # Not Saver.save, which would delete the older checkpoints of a training run.
    (folder / "variables").mkdir()
    try:
        session.run(saver_def.save_tensor_name, {saver_def.filename_tensor_name: str(folder / "variables/variables")})
    except (tf.errors.FailedPreconditionError, tf.errors.NotFoundError) as error:
        raise ModelError(
            f"a variable has no value in this session; initialise or restore it before exporting: {error.message}"
        ) from error
