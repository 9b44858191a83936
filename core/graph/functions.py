"""A graph's function library: which functions its nodes call, and which of those are not there."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from .installed import is_registered

# A node may call a function by using its name as the op. Op names are CamelCase; TF1 ends a function's with a hash.
_FUNCTION_NAME = re.compile(r"[^A-Z].*|.*_[0-9A-Za-z]{8,}(_\d+)?")


def library_of(graph_def: Any) -> dict[str, Any]:
    return {function.signature.name: function for function in graph_def.library.function}


def all_nodes(graph_def: Any) -> Iterator[Any]:
    """The nodes of the graph and of every function in its library."""
    yield from graph_def.node
    for function in graph_def.library.function:
        yield from function.node_def


def named_functions(node: Any) -> Iterator[str]:
    """The functions that a node's attributes name."""
    for value in node.attr.values():
        kind = value.WhichOneof("value")
        for function in [value.func] if kind == "func" else value.list.func if kind == "list" else ():
            if function.name:
                yield function.name
                yield from named_functions(function)


def called_functions(graph_def: Any, nodes: Iterable[Any]) -> dict[str, Any]:
    """The library's functions that these nodes call, at any depth."""
    library = library_of(graph_def)
    called: dict[str, Any] = {}
    pending = list(nodes) if library else []
    while pending:
        node = pending.pop()
        for name in (node.op, *named_functions(node)):
            if name in library and name not in called:
                called[name] = library[name]
                pending.extend(library[name].node_def)
    return called


def missing_functions(graph_def: Any) -> list[str]:
    """The functions that the graph or its library calls, and that the library does not define."""
    named = {name for node in all_nodes(graph_def) for name in named_functions(node)}
    named.update(filter(_FUNCTION_NAME.fullmatch, {node.op for node in all_nodes(graph_def)}))
    return _unknown(named, graph_def)


def missing_ops(graph_def: Any) -> list[str]:
    """The ops that the graph or its library uses, and that nothing in this process has registered."""
    ops = {node.op for node in all_nodes(graph_def)}
    return _unknown({op for op in ops if not _FUNCTION_NAME.fullmatch(op)}, graph_def)


def drop_unused_functions(graph_def: Any) -> None:
    """A TF2 export also holds the traces for training, which are most of its size and which no signature calls."""
    library = graph_def.library
    called = called_functions(graph_def, graph_def.node)
    if library.gradient:  # SymbolicGradient reaches these without naming them
        return
    for index in reversed(range(len(library.function))):
        if library.function[index].signature.name not in called:
            del library.function[index]
    del library.registered_gradients[:]


def _unknown(names: set[str], graph_def: Any) -> list[str]:
    return sorted(name for name in names - set(library_of(graph_def)) if not is_registered(name))
