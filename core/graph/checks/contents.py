"""Whether what the graph is filled from is all there: variables, assets and the initialisers of tables."""

import os
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import tensorflow as tf

from ..op_kinds import STATIC_TABLE_OPS, TABLE_INITIALIZER_OPS
from .findings import Code, Finding
from .ops import place_of
from .subject import Subject
from .wiring import Site

_PREFIX = "variables/variables"
_OBJECT_GRAPH = "_CHECKPOINTABLE_OBJECT_GRAPH"  # listed by every TF2 saver, even with no variables
_TABLE_READERS = ("LookupTableFind", "LookupTableFindV2")
_READ_ERRORS = (tf.errors.OpError, RuntimeError, IndexError, ValueError)  # the last, for a message that is not UTF-8


def check_assets(subject: Subject) -> Iterator[Finding]:
    for name in sorted(set(subject.assets.values())):
        path, place = PurePosixPath(name), f"assets/{name}"
        if path.is_absolute() or ".." in path.parts:
            yield Finding.of(Code.ASSET_MISSING, place, f'the asset "{name}" lies outside the assets folder')
        elif not os.path.exists(os.path.join(subject.folder, place)):
            yield Finding.of(Code.ASSET_MISSING, place, f'the graph needs the file "{name}", which is not there')


def check_variables(subject: Subject) -> Iterator[Finding]:
    """Reads every value, since that is what verifies its checksum. One variable is in memory at a time."""
    wanted = dict(_restored(subject))
    if not wanted:
        return
    prefix = os.path.join(subject.folder, _PREFIX)
    if not os.path.isfile(f"{prefix}.index"):
        # A server takes this for a model without variables: it loads, and fails at the first request.
        message = f"the graph restores {len(wanted)} values from this file, which is not there"
        yield Finding.of(Code.VARIABLES_DAMAGED, f"{_PREFIX}.index", message)
        return
    try:
        reader = tf.compat.v1.train.NewCheckpointReader(prefix)
        shapes, dtypes = reader.get_variable_to_shape_map(), reader.get_variable_to_dtype_map()
        for key, (dtype, shape, is_served) in sorted(wanted.items()):
            place = f'variable "{key}"'
            if key not in shapes:
                yield Finding.of(Code.VARIABLE_MISSING, place, "the graph restores it, and the checkpoint lacks it")
            elif dtypes[key] != dtype or not shape.is_compatible_with(shapes[key]):
                message = f"the graph has {dtype.name} {shape}, the checkpoint {dtypes[key].name} {tuple(shapes[key])}"
                yield Finding.of(Code.VARIABLE_MISMATCH, place, message)
            elif dtype.is_numpy_compatible and not dtype.is_quantized:
                values = reader.get_tensor(key)
                if dtype.is_floating and (count := np.isnan(values).sum()):
                    message = f"{count:,} of its {np.size(values):,} values are NaN"
                    yield Finding.of(Code.VARIABLE_NOT_FINITE, place, message, "error" if is_served else "warning")
    except _READ_ERRORS as error:
        yield Finding.of(Code.VARIABLES_DAMAGED, "variables/", f"TensorFlow cannot load the checkpoint: {error}")


def check_tables(subject: Subject) -> Iterator[Finding]:
    wiring = subject.wiring

    def tables_given_to(ops: Collection[str], among: set[Site]) -> dict[object, Site]:
        handles = [source for site in wiring.find(ops) if site in among for source in wiring.sources(site, 0)]
        return {
            _table_identity(wiring.nodes[site]): site for site in handles if wiring.nodes[site].op in STATIC_TABLE_OPS
        }

    filled = tables_given_to(TABLE_INITIALIZER_OPS, subject.restoring | subject.initialising | subject.serving)
    for table, site in tables_given_to(_TABLE_READERS, subject.serving).items():
        if table not in filled:
            why = f'the init op "{subject.init_op}" does not fill it' if subject.init_op else "there is no init op"
            yield Finding.of(Code.TABLE_UNINITIALISED, place_of([site]), f"a signature reads this table, and {why}")


def _table_identity(node: Any) -> object:
    shared = node.attr.get("shared_name")
    return shared.s if shared is not None and shared.s else node.name


def _restored(subject: Subject) -> Iterator[tuple[str, tuple[Any, Any, bool]]]:
    """Each key that the saver reads: the type and shape that the graph expects, and whether a signature uses it."""
    wiring = subject.wiring
    variables = _assigned_variables(subject)
    for site in subject.restoring.intersection(wiring.find({"RestoreV2"})):
        keys, slices = _constant(subject, site, 1), _constant(subject, site, 2)
        dtypes = wiring.nodes[site].attr["dtypes"].list.type
        for index, (key, part, dtype) in enumerate(zip(keys, slices, dtypes, strict=False)):
            if key != _OBJECT_GRAPH:
                # A part of a variable is written as the whole's sizes, then the part's bounds.
                shape = [int(size) for size in part.split()[:-1]] if part else None
                if (variable := variables.get((site, index))) and not part:
                    shape = wiring.nodes[variable].attr["shape"].shape
                yield key, (tf.as_dtype(dtype), tf.TensorShape(shape), variable in subject.serving)


def _assigned_variables(subject: Subject) -> dict[tuple[Site, int], Site]:
    """For each output of a restoring node, the variable that it goes to."""
    wiring, assigned = subject.wiring, {}
    for site in subject.restoring.intersection(wiring.find({"Assign", "AssignVariableOp"})):
        variables, inputs = wiring.sources(site, 0), wiring.nodes[site].input
        if len(variables) == 1 and len(inputs) > 1:
            value = inputs[1]
            for _ in range(2):  # savers put an Identity or two between
                node = wiring.nodes.get(Site.of(value, site.function))
                value = node.input[0] if node is not None and node.op == "Identity" and node.input else value
            index = value.rpartition(":")[2] if ":" in value else "0"
            if wiring.nodes[min(variables)].op in ("VariableV2", "VarHandleOp") and index.isdecimal():
                assigned[Site.of(value, site.function), int(index)] = min(variables)
    return assigned


def _constant(subject: Subject, site: Site, position: int) -> list[str]:
    nodes = [subject.wiring.nodes[source] for source in subject.wiring.sources(site, position)]
    if len(nodes) != 1 or nodes[0].op != "Const":
        return []
    return [text.decode() for text in tf.make_ndarray(nodes[0].attr["value"].tensor).reshape(-1)]
