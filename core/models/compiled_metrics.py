from typing import Any


def read_compiled_metrics(folder: str, meta_graph: Any) -> tuple[Any, ...]:
    return ()
