"""Walking, pruning and naming the nodes of a GraphDef, for the code that writes graphs."""

from collections.abc import Collection, Iterable

from tensorflow.core.framework.graph_pb2 import GraphDef
from tensorflow.core.framework.node_def_pb2 import NodeDef

from .dataflow import Dataflow
from .functions import all_nodes


def nodes_by_name(graph_def: GraphDef) -> dict[str, NodeDef]:
    return {node.name: node for node in graph_def.node}


def ancestors(graph_def: GraphDef, targets: Iterable[str], fed: Collection[str] = ()) -> dict[str, NodeDef]:
    """The nodes that must run to give `targets`, when the tensors `fed` are given."""
    return {node.name: node for node in Dataflow(graph_def.node).upstream(targets, fed)[0]}


def pruned(graph_def: GraphDef, targets: Iterable[str]) -> GraphDef:
    """The part of the graph that `targets` need, with the whole function library."""
    needed = ancestors(graph_def, targets)
    kept = [node for node in graph_def.node if node.name in needed]
    part = GraphDef(node=kept, library=graph_def.library, versions=graph_def.versions)
    for node in part.node:
        node.attr.pop("_class", None)  # it may name a node that was left out
    return part


def clear_devices(graph_def: GraphDef) -> None:
    for node in all_nodes(graph_def):
        node.ClearField("device")


def free_name(name: str, taken: Collection[str]) -> str:
    """`name`, numbered if it is taken."""
    return next(free for free in (name, *(f"{name}_{n}" for n in range(1, len(taken) + 1))) if free not in taken)
