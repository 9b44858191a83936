"""Counts, and means of features."""

from dataclasses import replace

from ..arguments import FEATURE_ROOTS
from ..measure import Measure, Target, quotient
from ..registry import metric
from ..requirements import FeatureValues
from ..statistics.queries import QueryCount
from ..statistics.totals import ColumnProduct, RowWeight


@metric("ExampleCount", "WeightedExampleCount", reads="rows", labelled=False)
def example_count(target: Target) -> Measure:
    """The rows, or their total weight. Unweighted in a spec with a `query_key`, it counts queries."""
    view = target.view
    total = QueryCount(target.query_key) if target.query_key and not view.weighted else RowWeight(view)
    return Measure(lambda count: count, (total,), sampling="exact")


@metric("Mean", reads="rows", labelled=False)
def mean(
    target: Target,
    *,
    feature_key_path: tuple[str, ...],
    example_weights_key_path: tuple[str, ...] | None = None,
    name: str | None = None,
) -> Measure:
    """The mean of, say, `["features", "age"]`, named `mean_features.age`. Only a second path weights it."""
    weights = (example_weights_key_path,) if example_weights_key_path else ()
    paths = (feature_key_path, *weights)
    of_data = all(path[0] in FEATURE_ROOTS for path in paths)
    head = None if of_data else target.view.encoding.head
    measure = quotient(
        ColumnProduct(paths, head), ColumnProduct(weights, head), *(FeatureValues(p, head) for p in paths)
    )
    return replace(measure, name=name or f"mean_{'.'.join(feature_key_path)}", weighted=bool(weights), of_data=of_data)
