"""What depends on what, among the nodes of a graph or of a function's body."""

from collections.abc import Collection, Iterable
from typing import Any

from .nodes import tensor_name


def node_name(reference: str) -> str:
    """The node in `node`, `node:1`, `^node` or a function's `node:output:0`."""
    return reference.lstrip("^").partition(":")[0]


def data_inputs(node: Any) -> list[str]:
    return [reference for reference in node.input if not reference.startswith("^")]


class Dataflow:
    def __init__(self, nodes: Iterable[Any]) -> None:
        self.nodes = {node.name: node for node in nodes}

    def upstream(self, wanted: Iterable[str], fed: Collection[str] = ()) -> tuple[list[Any], set[str]]:
        """The nodes that run to give these tensors or ops when the `fed` tensors are fed, and which of those count."""
        running: dict[str, Any] = {}
        used = set()
        pending = list(wanted)
        while pending:
            reference = pending.pop()
            name = node_name(reference)
            # A control edge runs its node even if the node's output is fed, unless that is a placeholder.
            if tensor_name(reference) in fed or (f"{name}:0" in fed and self.nodes[name].op.startswith("Placeholder")):
                used.add(tensor_name(reference.lstrip("^")))
            elif name in self.nodes and name not in running:
                running[name] = self.nodes[name]
                pending.extend(running[name].input)
        return list(running.values()), used
