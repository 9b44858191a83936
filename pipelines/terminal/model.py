"""What the terminal says of a model that is inspected."""

from collections.abc import Iterator, Mapping
from typing import Any

from rich.console import Console
from rich.filesize import decimal

from .text import plain

_MOST_SHOWN = 8  # of a long list; --json has them all


def show_model(model: Mapping[str, Any]) -> None:
    console = Console(soft_wrap=True)
    console.print(plain(model["path"], "bold"))
    console.print(
        plain(f"size: {decimal(model['size_bytes'])}, of which variables {decimal(model['variables_bytes'])}")
    )
    console.print(plain("tag sets: " + " ".join(map(_tag_set, model["tag_sets"]))))
    for graph in model["meta_graphs"]:
        console.print(plain(f"\ngraph {_tag_set(graph['tags'])}", "bold"))
        for line in _graph_lines(graph):
            console.print(plain(f"  {line}", "red" if line.startswith("problem") else ""))
    console.print(plain("\nstarter config", "bold"))
    console.print(plain(model["starter_config"]), end="")


def _graph_lines(graph: Mapping[str, Any]) -> Iterator[str]:
    yield f"written by TensorFlow {graph['tensorflow_version'] or '(unknown)'}; {graph['nodes']} nodes"
    yield from (f"problem: {problem}" for problem in graph["problems"])
    yield from (f"repair on load: {repair}" for repair in graph["repairs"])
    yield f"init op: {graph['init_op'] or 'none'}"
    yield f"assets: {_some([asset['name'] for asset in graph['assets']])}"
    yield f"functions: {_some(graph['functions'])}"

    eval_graph = graph["eval_graph"]
    for name, signature in graph["signatures"].items():
        yield f"signature {name} ({signature['method']})"
        if not (eval_graph and name == "eval"):  # the next lines say it better
            yield from _tensor_lines({role: signature[role] for role in ("inputs", "outputs")})
    if eval_graph:
        yield f"eval graph of generation {eval_graph['generation']}, fed at {eval_graph['records']}"
        yield from _tensor_lines({role: eval_graph[role] for role in ("features", "labels", "predictions")})
        yield f"  metrics: {', '.join(eval_graph['metrics']) or 'none'}"
        yield from (f"  refused metric {name}: {reason}" for name, reason in eval_graph["refused_metrics"].items())
    for path, collection in graph["collections"].items():
        if collection is None:
            yield f"collection {path}: damaged"
        elif "tensors" in collection:
            yield f"collection {path}"
            yield from (f"  {line}" for line in _aligned(collection["tensors"]))
        else:
            values = collection.get("values")
            yield f"collection {path}: " + (_some(values) if values else f"{collection['length']} entries")


def _tensor_lines(groups: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    for role, tensors in groups.items():
        yield f"  {role}:" if tensors else f"  {role}: none"
        yield from (f"    {line}" for line in _aligned(tensors))


def _aligned(tensors: Mapping[str, Any]) -> Iterator[str]:
    rows = []
    for key, tensor in tensors.items():
        sizes = ["..."] if tensor["shape"] is None else ["?" if size is None else str(size) for size in tensor["shape"]]
        form = "" if tensor["form"] == "dense" else f"{tensor['form']} "
        rows.append(
            (key or "(unnamed)", f"{form}{tensor['dtype'] or '?'}[{','.join(sizes)}]", ", ".join(tensor["tensors"]))
        )
    widths = [max(len(row[column]) for row in rows) for column in (0, 1)] if rows else []
    return (f"{key:{widths[0]}}  {kind:{widths[1]}}  {names}" for key, kind, names in rows)


def _some(values: list[Any]) -> str:
    rest = f" and {len(values) - _MOST_SHOWN} more" if values[_MOST_SHOWN:] else ""
    return ", ".join(map(str, values[:_MOST_SHOWN])) + rest or "none"


def _tag_set(tags: list[str]) -> str:
    return "{" + ", ".join(tags) + "}"
