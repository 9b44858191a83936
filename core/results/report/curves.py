"""What the page needs to draw one slice's curves and confusion matrix."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from ...arrays import Array
from ...metrics.keys import MetricKey
from ...metrics.scored import HeadName
from ...metrics.slice_table import SliceTable
from ...metrics.values import CalibrationHistogram, ClassConfusion, MetricValues
from .encoding import Json, pack, to_json
from .selection import rank_slices

CURVE_BYTES = 3_000_000  # in one report
_SMALL_BLOCK = 400  # slices; a larger block is one of many, all of whose curves go to one worker
_SLICES_OF_LARGE_BLOCK = 60
_SLICES_OF_ALL_BLOCKS = 2000  # about four times what a report keeps
_MOST_BUCKETS = 50
_MOST_CLASSES = 20
OTHER_CLASSES = -2  # -1 stands for no class

Plot = CalibrationHistogram | ClassConfusion


@dataclass(frozen=True)
class SliceCurves:
    views: Mapping[bytes, list[Json]] = field(default_factory=dict)  # by slice: one for each output of each model


def pick_curves(
    table: SliceTable, curves_of: Callable[[Array], Mapping[HeadName, Plot]], values: MetricValues, blocks: int = 1
) -> SliceCurves:
    """The curves of one block's most notable slices.

    `curves_of` computes them for some positions in the table. An output that it lacks may have a plot in the config.
    """
    shown = rank_slices(table)[: len(table) if len(table) <= _SMALL_BLOCK else _SLICES_OF_LARGE_BLOCK]
    shown = shown[: -(-_SLICES_OF_ALL_BLOCKS // blocks)]
    curves = curves_of(shown)
    configured = {head: plot for head, plot in _plots_by_head(values).items() if head not in curves}
    views, size = {}, 0
    for index, position in enumerate(shown.tolist() if curves or configured else ()):
        if table.hidden[position] or size > CURVE_BYTES:
            continue
        views[table.keys[position]] = own = [*_views(index, curves), *_views(position, configured)]
        size += len(to_json(own))
    return SliceCurves(views)


def _plots_by_head(values: MetricValues) -> dict[HeadName, Plot]:
    """The plot that says most about each whole output: a confusion matrix over a histogram, weighted over not."""
    whole = [
        (key, plot)
        for key, plot in [*values.structured.items(), *values.plots.items()]
        if isinstance(plot, Plot)
        and key == MetricKey(key.name, key.model_name, key.output_name, example_weighted=key.example_weighted)
    ]
    whole.sort(key=lambda item: (isinstance(item[1], ClassConfusion), bool(item[0].example_weighted)))
    return {
        # Nothing is known of a configured histogram's labels, and the curves of a regression suit any.
        (key.model_name, key.output_name): plot
        if isinstance(plot, ClassConfusion)
        else replace(plot, of_regression=True)
        for key, plot in whole
    }


def _views(position: int, plots: Mapping[HeadName, Plot]) -> Iterator[Json]:
    for (model, output), plot in plots.items():
        if isinstance(plot, ClassConfusion):
            view = _confusion(plot, position)
        else:
            sums = np.stack([plot.weights[position], plot.label_sums[position], plot.prediction_sums[position]])
            view = _regression(plot.edges, sums) if plot.of_regression else _histogram("binary", plot.edges, sums)
        if view:
            yield {"model": model, "output": output, **view}


def _histogram(kind: str, edges: Array, sums: Array) -> Json:
    if not sums[0].any():
        return {}
    weights, labels, predictions = map(pack, sums)
    return {"kind": kind, "edges": pack(edges), "weights": weights, "labels": labels, "predictions": predictions}


def _regression(edges: Array, sums: Array) -> Json:
    """Joins the buckets between the first and the last that hold anything. The two unbounded ones stay apart."""
    used = np.flatnonzero(sums[0, 1:-1]) + 1
    first, stop = (used[0], used[-1] + 1) if len(used) else (1, 1)
    starts = np.unique([0, *range(first, stop, max(-(-(stop - first) // _MOST_BUCKETS), 1)), stop])
    return _histogram("regression", np.append(edges[starts], np.inf), np.add.reduceat(sums, starts, axis=1))


def _confusion(plot: ClassConfusion, position: int) -> Json:
    start, stop = np.searchsorted(plot.slices, [position, position + 1])
    cells = start + np.flatnonzero(plot.threshold_indices[start:stop] == 0)
    weights = plot.weights[cells]
    if not weights.any():
        return {}
    classes, codes = np.unique(np.stack([plot.actual[cells], plot.predicted[cells]]), return_inverse=True)
    codes = codes.reshape(2, -1)
    totals = np.bincount(codes.ravel(), np.tile(weights, 2))
    kept = np.sort(np.argsort(-totals, kind="stable")[:_MOST_CLASSES])
    place = np.full(len(classes), len(kept))
    place[kept] = np.arange(len(kept))
    names = classes[kept].tolist() + [OTHER_CLASSES] * (len(kept) < len(classes))
    matrix = np.zeros((len(names), len(names)))
    np.add.at(matrix, tuple(place[codes]), weights)
    return {"kind": "classes", "classes": names, "weights": pack(matrix)}
