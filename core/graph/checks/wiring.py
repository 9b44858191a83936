"""Which nodes an output needs and where a value comes from, followed through function calls."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from ..dataflow import data_inputs, node_name
from ..functions import called_functions, library_of, named_functions

# For ops that hand their inputs to a function in order: how many inputs of their own come first.
_CALLS = {"PartitionedCall": 0, "StatefulPartitionedCall": 0, "While": 0, "StatelessWhile": 0} | dict.fromkeys(
    ("If", "StatelessIf", "Case", "StatelessCase"), 1
)
# Ops that pass on their first input, and ops that pass on all of them, unchanged but for the packaging.
_PASS_FIRST = frozenset({"Identity", "Reshape", "ExpandDims", "Squeeze", "Enter", "RefEnter", "Switch", "RefSwitch"})
_PASS_ALL = frozenset({"Pack", "TensorSliceDataset", "TensorDataset"})


class Site(NamedTuple):
    """A node, or a function's parameter."""

    function: str  # "" for the graph itself
    name: str

    @classmethod
    def of(cls, reference: str, function: str = "") -> "Site":
        """The node behind `node`, `node:1`, `^node` or `node:output:0`."""
        return cls(function, node_name(reference))

    def __str__(self) -> str:
        return f'node "{self.name}"' + (f' of function "{self.function}"' if self.function else "")


class Wiring:
    """A function is looked at once, not once for each caller, so a parameter may come from any of its callers."""

    def __init__(self, graph_def: Any) -> None:
        self.functions = library_of(graph_def)
        self.bodies = {"": graph_def.node} | {name: function.node_def for name, function in self.functions.items()}
        self.nodes = {Site(name, node.name): node for name, body in self.bodies.items() for node in body}
        # A TF2 export also holds functions that only Python can reach, through the object graph.
        self.loaded = {"", *called_functions(graph_def, graph_def.node)}
        self._arguments: dict[Site, list[tuple[str, str]]] = defaultdict(list)
        self._assignments = [site for site in self.find({"AssignVariableOp"}) if site.function in self.loaded]
        self._assigned: dict[Site, list[Site]] | None = None
        for site, node in self.nodes.items():
            if site.function in self.loaded:
                for callee in self._callees(node):
                    self._bind(site, callee)

    def find(self, ops: Collection[str]) -> list[Site]:
        return [site for site, node in self.nodes.items() if node.op in ops]

    def needed_by(self, names: Iterable[str], fed: Iterable[str] = ()) -> set[Site]:
        """The nodes that may run when these nodes of the graph are asked for."""
        given = set(map(Site.of, fed))
        needed: set[Site] = set()
        entered: set[str] = set()
        pending = list(map(Site.of, names))
        while pending:
            site = pending.pop()
            if site in needed or site in given or site not in self.nodes:
                continue
            needed.add(site)
            node = self.nodes[site]
            pending.extend(Site.of(reference, site.function) for reference in node.input)
            for callee in set(self._callees(node)) - entered:
                entered.add(callee)
                pending.extend(Site(callee, inner.name) for inner in self.bodies[callee])
        return needed

    def sources(self, site: Site, position: int, through_variables: bool = False) -> set[Site]:
        """The nodes that make the value of one of a node's inputs. Empty if that cannot be told."""
        sources: set[Site] = set()
        seen: set[tuple[str, str]] = set()
        pending = [(site.function, reference) for reference in self._data_inputs(site)[position : position + 1]]
        while pending:
            value = pending.pop()
            if value not in seen:
                seen.add(value)
                earlier = self._earlier(*value, through_variables)
                pending.extend(earlier or ())
                if earlier is None:
                    sources.add(Site.of(value[1], value[0]))
        return sources & self.nodes.keys()

    def _earlier(self, function: str, reference: str, through_variables: bool) -> list[tuple[str, str]] | None:
        """The values that this one is a copy of, or None if it is made here."""
        site = Site.of(reference, function)
        if site not in self.nodes:
            return self._arguments.get(site)
        node, inputs = self.nodes[site], [(function, name) for name in self._data_inputs(site)]
        last = reference.rpartition(":")[2]
        index = int(last) if ":" in reference and last.isdecimal() else 0
        if node.op in _PASS_FIRST:
            return inputs[:1]
        if node.op in _PASS_ALL:
            return inputs
        if node.op in ("IdentityN", "While", "StatelessWhile"):
            return inputs[index : index + 1]
        if node.op in _CALLS or node.op in self.functions:
            return [
                (callee, self.functions[callee].ret.get(result.name, ""))
                for callee in self._callees(node)
                for result in self.functions[callee].signature.output_arg[index : index + 1]
            ]
        if node.op == "ReadVariableOp" and through_variables:
            writers = [writer for variable in self.sources(site, 0) for writer in self._writers(variable)]
            return [(writer.function, name) for writer in writers for name in self._data_inputs(writer)[1:]] or None
        return None

    def _writers(self, variable: Site) -> list[Site]:
        if self._assigned is None:
            self._assigned = defaultdict(list)
            for assignment in self._assignments:
                for target in self.sources(assignment, 0):
                    self._assigned[target].append(assignment)
        return self._assigned[variable]

    def _bind(self, caller: Site, callee: str) -> None:
        op, inputs = self.nodes[caller].op, self._data_inputs(caller)
        skipped = 0 if op == callee else _CALLS.get(op)
        for position, parameter in enumerate(self.functions[callee].signature.input_arg):
            # Dataset ops and the like have conventions of their own, so any input may be the one.
            passed = inputs if skipped is None else inputs[skipped + position : skipped + position + 1]
            self._arguments[Site(callee, parameter.name)].extend((caller.function, name) for name in passed)

    def _callees(self, node: Any) -> Iterator[str]:
        return (name for name in (node.op, *named_functions(node)) if name in self.functions)

    def _data_inputs(self, site: Site) -> list[str]:
        return data_inputs(self.nodes[site])
