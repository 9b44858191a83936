"""Whether a server can run the graph's ops at all."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import tensorflow as tf
from tensorflow.python.framework import kernels, op_def_registry

from ..functions import missing_functions, missing_ops, named_functions
from ..op_kinds import PYTHON_OPS
from .findings import Code, Finding, Severity
from .subject import Subject
from .wiring import Site

_CPU_KERNELS = frozenset({"CPU", "DEFAULT"})


def check_functions(subject: Subject) -> Iterator[Finding]:
    for name in missing_functions(subject.meta_graph.graph_def):
        callers = [site for site, node in subject.wiring.nodes.items() if name in (node.op, *named_functions(node))]
        message = f'it calls the function "{name}", which the graph\'s library does not define'
        yield Finding.of(Code.FUNCTION_MISSING, place_of(callers), message)


def check_ops(subject: Subject) -> Iterator[Finding]:
    wiring, unknown = subject.wiring, missing_ops(subject.meta_graph.graph_def)
    for op, sites in by_op(subject, wiring.nodes).items():
        place, severity = place_of(sites), severity_of(subject, sites)
        if op in PYTHON_OPS:
            message = f"{op} calls Python code of the exporting process, which is not in the model"
            yield Finding.of(Code.PYTHON_OP, place, message, severity)
        elif op in unknown:
            yield Finding.of(Code.OP_UNKNOWN, place, f"TensorFlow {tf.__version__} has no op {op}", severity)
        elif op not in wiring.functions and op_def_registry.get(op):
            devices = {kernel.device_type for kernel in kernels.get_registered_kernels_for_op(op).kernel}
            if not devices:
                message = f"TensorFlow {tf.__version__} has no kernel for {op}"
                yield Finding.of(Code.KERNEL_MISSING, place, message, severity)
            elif not devices & _CPU_KERNELS and severity == "error":
                # Keras keeps a GPU variant beside the one that runs, and XLA has kernels of its own: running decides.
                message = f"{op} has kernels only for {', '.join(sorted(devices))}"
                yield Finding.of(Code.KERNEL_MISSING, place, message, "warning")


def check_devices(subject: Subject) -> Iterator[Finding]:
    pinned = defaultdict(list)
    for node in subject.meta_graph.graph_def.node:
        pinned[node.device].append(Site("", node.name))
    for device, sites in pinned.items():
        try:
            spec = tf.DeviceSpec.from_string(device)
        except ValueError:
            yield Finding.of(Code.GRAPH_MALFORMED, place_of(sites), f'"{device}" is not the name of a device')
            continue
        if spec.job not in (None, "localhost") or spec.device_type not in (None, "CPU") or spec.task or spec.replica:
            yield Finding.of(Code.DEVICE_PINNED, place_of(sites), f'it can run only on "{device}"', "warning")


def by_op(subject: Subject, sites: Iterable[Site]) -> dict[str, list[Site]]:
    """The sites of each op, those that a server loads first."""
    groups = defaultdict(list)
    for site in sorted(sites, key=lambda site: (site.function not in subject.wiring.loaded, site)):
        groups[subject.wiring.nodes[site].op].append(site)
    return groups


def severity_of(subject: Subject, sites: Iterable[Site]) -> Severity:
    """No server ever meets a function that only the object graph refers to."""
    return "error" if any(site.function in subject.wiring.loaded for site in sites) else "warning"


def place_of(sites: list[Site]) -> str:
    return str(sites[0]) + (f" and {len(sites) - 1} more" if sites[1:] else "")
