"""One graph of a SavedModel, with what several checks need to know of it."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from ..meta_graph import asset_files, init_op_name, signature_defs
from ..nodes import tensors_of
from .wiring import Site, Wiring


class Subject:
    def __init__(self, folder: str, meta_graph: Any) -> None:
        """`folder` is local. Raises ModelError if the graph's declarations of assets and init op are damaged."""
        self.folder = folder
        self.meta_graph = meta_graph
        self.signatures = signature_defs(meta_graph)
        self.assets = asset_files(meta_graph)
        self.init_op = init_op_name(meta_graph)
        self.wiring = Wiring(meta_graph.graph_def)

    @cached_property
    def restoring(self) -> set[Site]:
        """The nodes that run to restore the variables."""
        saver = self.meta_graph.saver_def
        return self.wiring.needed_by([saver.restore_op_name], fed=[saver.filename_tensor_name])

    @cached_property
    def initialising(self) -> set[Site]:
        return self.wiring.needed_by(filter(None, [self.init_op]), fed=self.assets)

    @cached_property
    def serving(self) -> set[Site]:
        """The nodes that some signature runs."""
        return set().union(*map(self.run_by, self.signatures.values()))

    def run_by(self, signature: Any) -> set[Site]:
        return self.wiring.needed_by(tensors_of(signature.outputs), fed=tensors_of(fed_inputs(signature)))


def fed_inputs(signature: Any) -> Mapping[str, Any]:
    """An eval graph also lists as inputs some tensors that are meant to be fetched."""
    is_eval = "tfma/version" in signature.inputs
    return {key: info for key, info in signature.inputs.items() if not is_eval or key.startswith("inputs")}
