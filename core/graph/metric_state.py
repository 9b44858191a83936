"""Finds the variables that a graph's metrics keep, and proves that their state merges by adding.

The file does not say how a variable is updated, so the graph is read. A variable passes if every write to it adds an
amount that does not depend on any metric's state. Then the state after any rows, in any order and on any number of
workers, is the initial state plus the sum of what each batch adds to zero. What cannot be proved is refused.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from .dataflow import Dataflow, data_inputs, node_name
from .eval_layout import EvalLayout
from .functions import called_functions, library_of, named_functions
from .nodes import tensors_of
from .op_kinds import PYTHON_OPS, VARIABLE_OPS

_ALIASES = frozenset({"Identity", "RefIdentity", "Switch", "RefSwitch", "Enter", "RefEnter"})
_ADDERS = frozenset(
    {"AssignAdd", "AssignSub", "AssignAddVariableOp", "AssignSubVariableOp"}
    | {f"{kind}Scatter{form}{sign}" for kind in ("", "Resource") for form in ("", "Nd") for sign in ("Add", "Sub")}
)
_WRITER_PREFIXES = (
    *("Assign", "Scatter", "Apply", "SparseApply", "CountUpTo", "StridedSliceAssign"),
    *("ResourceScatter", "ResourceApply", "ResourceSparseApply", "ResourceCountUpTo", "ResourceStridedSliceAssign"),
)
_BLIND_TO_VALUES = frozenset({"Shape", "Size", "Rank", "VariableShape", "ZerosLike", "OnesLike"})
_CONTAINER_WRITERS = ("LookupTableInsert", "LookupTableRemove", "LookupTableImport", "QueueEnqueue")
_BATCH_SOURCES = ("IteratorGetNext", "QueueDequeue")
_BRANCHES = frozenset({"If", "StatelessIf", "Case", "StatelessCase"})  # their first input picks the function


@dataclass(frozen=True)
class MetricState:
    variables: tuple[str, ...]  # the nodes that hold the state of the accepted metrics
    accepted: tuple[str, ...]
    updates: tuple[str, ...]  # the tensors to run for them
    refused: Mapping[str, str]  # why each of the others cannot be computed in parts


def reads_batch(nodes: Iterable[Any], layout: EvalLayout) -> bool:
    """Whether running these nodes takes records."""
    return any(node.name == node_name(layout.records) or node.op.startswith(_BATCH_SOURCES) for node in nodes)


def find_metric_state(graph_def: Any, layout: EvalLayout) -> MetricState:
    flow = Dataflow(graph_def.node)
    library = library_of(graph_def)
    variables = {name: name for name, node in flow.nodes.items() if node.op in VARIABLE_OPS}
    model = flow.upstream(tensors_of(layout.predictions))[0]
    in_model = {node.name for node in model}
    written_by_model = {variable for variable, _ in _Body(model, variables, (), library).writes()}
    updating = {
        name: [node for node in flow.upstream([ops.update])[0] if node.name not in in_model or node.op in VARIABLE_OPS]
        for name, ops in layout.metrics.items()
    }
    written = {
        name: {variable for variable, _ in _Body(nodes, variables, (), library).writes()}
        for name, nodes in updating.items()
    }
    state = {variable: variable for group in written.values() for variable in group}
    every_update = {node.name: node for nodes in updating.values() for node in nodes}.values()
    unmergeable = {variable for variable, adds in _Body(every_update, state, state, library).writes() if not adds}

    refused: dict[str, str] = {}
    kept: set[str] = set()
    for name, ops in layout.metrics.items():
        valuing, _ = flow.upstream([ops.value])
        read = {node.name for node in valuing if node.name in state}
        nodes = [*updating[name], *valuing]
        functions = called_functions(graph_def, nodes).values()
        ops_run = {node.op for body in (nodes, *(function.node_def for function in functions)) for node in body}
        if read & unmergeable:
            refused[name] = f'its variable "{min(read & unmergeable)}" is not a running sum, so it cannot be merged'
        elif any(op.startswith(_CONTAINER_WRITERS) for op in ops_run):
            refused[name] = "it keeps its state in a table or a queue, which cannot be merged"
        elif ops_run & PYTHON_OPS:
            refused[name] = "it calls Python code, which a SavedModel does not hold"
        elif any(node.name in written_by_model for node in valuing):
            refused[name] = "its state changes whenever the model predicts, so it cannot be kept apart by slice"
        elif reads_batch(valuing, layout):
            refused[name] = "its value is computed from one batch, not from state that it gathers"
        else:
            kept |= read
    accepted = tuple(sorted(set(layout.metrics) - set(refused)))
    updates = dict.fromkeys(ops.update for name, ops in layout.metrics.items() if written[name] & kept)
    return MetricState(tuple(sorted(kept)), accepted, tuple(updates), refused)


class _Body:
    """Nodes of the graph or of one function, given which names are variables and which depend on metric state."""

    def __init__(
        self, nodes: Iterable[Any], variables: Mapping[str, str], stateful: Iterable[str], library: Mapping[str, Any]
    ) -> None:
        self._nodes = {node.name: node for node in nodes}
        self._variables = variables
        self._library = library
        self._stateful = self._downstream(stateful)

    def writes(self) -> Iterator[tuple[str, bool]]:
        """For each write: the variable, and whether it is proved to add an amount that is independent of state."""
        for node in self._nodes.values():
            inputs = data_inputs(node)
            functions = [self._library[name] for name in (node.op, *named_functions(node)) if name in self._library]
            if functions:
                yield from self._writes_in_call(node, inputs, functions)
            elif node.op.startswith(_WRITER_PREFIXES) and (variable := self._variable(inputs[0])):
                if node.op in _ADDERS:
                    adds = not any(map(self._is_stateful, inputs[1:]))
                else:
                    adds = node.op in ("Assign", "AssignVariableOp") and self._is_sum(inputs[1], variable)
                yield variable, adds and not self._switched_by_state(inputs[0])

    def _writes_in_call(self, node: Any, inputs: list[str], functions: list[Any]) -> Iterator[tuple[str, bool]]:
        arguments = inputs[1:] if node.op in _BRANCHES else inputs
        if not any(map(self._variable, arguments)):
            return
        plain_call = node.op in self._library or node.op.endswith("PartitionedCall")
        understood = plain_call or (node.op in _BRANCHES and not self._is_stateful(inputs[0]))
        for function in functions:
            # Whatever else an op passes to its function, the captured variables come last.
            names = [parameter.name for parameter in function.signature.input_arg]
            passed = dict(zip(reversed(names), reversed(arguments), strict=False))
            variables = {name: variable for name, given in passed.items() if (variable := self._variable(given))}
            stateful = [name for name, given in passed.items() if self._is_stateful(given)]
            for variable, adds in _Body(function.node_def, variables, stateful, self._library).writes():
                yield variable, adds and understood

    def _aliases(self, reference: str) -> Iterator[str]:
        """The name, and then each name that it merely passes on."""
        name = node_name(reference)
        yield name
        while name in self._nodes and self._nodes[name].op in _ALIASES:
            name = node_name(self._nodes[name].input[0])
            yield name

    def _variable(self, reference: str) -> str | None:
        return self._variables.get([*self._aliases(reference)][-1])

    def _is_stateful(self, reference: str) -> bool:
        return node_name(reference) in self._stateful

    def _switched_by_state(self, reference: str) -> bool:
        nodes = (self._nodes[name] for name in self._aliases(reference) if name in self._nodes)
        return any(node.op.endswith("Switch") and self._is_stateful(node.input[1]) for node in nodes)

    def _is_sum(self, reference: str, variable: str) -> bool:
        """Whether this is `variable + amount`."""
        node = self._nodes.get([*self._aliases(reference)][-1])
        if node is None or node.op not in ("Add", "AddV2", "Sub"):
            return False
        left, right = data_inputs(node)
        orders = [(left, right)] if node.op == "Sub" else [(left, right), (right, left)]
        return any(self._is_read(old, variable) and not self._is_stateful(amount) for old, amount in orders)

    def _is_read(self, reference: str, variable: str) -> bool:
        node = self._nodes.get([*self._aliases(reference)][-1])
        return self._variable(node.input[0] if node and node.op == "ReadVariableOp" else reference) == variable

    def _downstream(self, sources: Iterable[str]) -> set[str]:
        consumers = defaultdict(list)
        for node in self._nodes.values():
            if node.op not in _BLIND_TO_VALUES:
                for reference in data_inputs(node):
                    consumers[node_name(reference)].append(node.name)
        reached = set(sources)
        pending = list(reached)
        while pending:
            new = set(consumers[pending.pop()]) - reached
            reached |= new
            pending.extend(new)
        return reached
