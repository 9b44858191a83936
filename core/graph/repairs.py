"""Changes, made in memory, that let today's TensorFlow run a graph which another or an older tool wrote."""

from typing import Any

from .functions import all_nodes

_BUCKETIZE = "BoostedTreesBucketize"


def needed_repairs(meta_graph: Any) -> list[str]:
    """What `repair` would do."""
    needed = []
    if bare := _bare_saver_names(meta_graph.saver_def):
        needed.append(f'added ":0" to the SaverDef\'s {" and ".join(bare)}')
    if count := sum(node.op == _BUCKETIZE for node in all_nodes(meta_graph.graph_def)):
        needed.append(f"replaced {_BUCKETIZE}, whose kernel TensorFlow has removed, in {count} nodes")
    return needed


def repair(meta_graph: Any) -> list[str]:
    """Repairs the meta graph in place, and says what was done."""
    needed = needed_repairs(meta_graph)
    if needed:
        saver = meta_graph.saver_def
        for name in _bare_saver_names(saver):
            setattr(saver, name, getattr(saver, name) + ":0")
        _replace_bucketize(meta_graph.graph_def)
    return needed


def _bare_saver_names(saver: Any) -> list[str]:
    return [name for name in ("filename_tensor_name", "save_tensor_name") if ":" not in (getattr(saver, name) or ":")]


def _replace_bucketize(graph_def: Any) -> None:
    """Turns each such node into a call of a function that gives the same buckets."""
    import tensorflow as tf

    bodies: list[tuple[Any, Any]] = [(graph_def.node, {})]
    bodies += [(function.node_def, function.ret) for function in graph_def.library.function]
    functions: dict[int, Any] = {}
    for nodes, returns in bodies:
        names = set()
        for node in nodes:
            if node.op != _BUCKETIZE:
                continue
            count = node.attr["num_features"].i
            if count not in functions:
                functions[count] = _bucketize_function(count)
            node.op = "PartitionedCall"
            node.ClearField("attr")
            node.attr["f"].func.name = functions[count].signature.name
            node.attr["Tin"].list.type.extend([tf.float32.as_datatype_enum] * 2 * count)
            node.attr["Tout"].list.type.extend([tf.int32.as_datatype_enum] * count)
            names.add(node.name)
        if names:
            for node in nodes:
                node.input[:] = [_rename_output(reference, names) for reference in node.input]
            for key in returns:
                returns[key] = _rename_output(returns[key], names)
    graph_def.library.function.extend(functions.values())


def _rename_output(reference: str, nodes: set[str]) -> str:
    """Inside a function, an input spells out the name that its op gives the output."""
    return reference.replace(":buckets:", ":output:") if reference.partition(":")[0] in nodes else reference


def _bucketize_function(count: int) -> Any:
    import tensorflow as tf

    def bucketize(*inputs: Any) -> list[Any]:
        return [
            tf.minimum(tf.searchsorted(boundaries, tf.reshape(values, [-1])), tf.maximum(tf.size(boundaries) - 1, 0))
            for values, boundaries in zip(inputs[:count], inputs[count:], strict=True)
        ]

    specs = [tf.TensorSpec(None, tf.float32)] * count + [tf.TensorSpec([None], tf.float32)] * count
    return tf.function(bucketize, autograph=False).get_concrete_function(*specs).function_def
