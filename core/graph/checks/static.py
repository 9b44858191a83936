"""Every check that runs nothing of the model."""

from collections.abc import Collection
from typing import Any

from ...errors import ModelError
from .contents import check_assets, check_tables, check_variables
from .file_access import check_file_access
from .findings import Code, Finding, distinct
from .ops import check_devices, check_functions, check_ops
from .references import check_collections, check_edges, check_loading_nodes, check_signatures
from .subject import Subject


def check_graph(folder: str, meta_graph: Any, allowed_ops: Collection[str] = ()) -> list[Finding]:
    """The findings on one graph of the SavedModel in a local folder, as it was written: with no repairs."""
    try:
        subject = Subject(folder, meta_graph)
    except ModelError as error:
        return [Finding.of(Code.GRAPH_MALFORMED, "the graph", str(error))]
    return distinct(
        [
            *check_functions(subject),
            *check_ops(subject),
            *check_file_access(subject, allowed_ops),
            *check_devices(subject),
            *check_edges(subject),
            *check_signatures(subject),
            *check_loading_nodes(subject),
            *check_collections(subject),
            *check_variables(subject),
            *check_assets(subject),
            *check_tables(subject),
        ]
    )
