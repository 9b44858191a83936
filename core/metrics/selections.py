"""The classes, ranks and averages that a spec's `binarize` and `aggregate` ask of one metric."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..config.config_pb2 import MetricsSpec
from ..errors import InputError
from .keys import Aggregation
from .profile import Profile
from .requests import Request
from .view import View


@dataclass(frozen=True)
class Selection:
    classes: tuple[int, ...] = ()  # each with a key of its own, unless averaged
    ranks: tuple[int, ...] = ()
    top_k: int | None = None
    aggregation: Aggregation = ""
    class_weights: tuple[float, ...] = ()  # parallel to `classes`
    of_ranks: bool = False  # the average is over the top_k ranks, not over classes

    @property
    def is_macro(self) -> bool:
        return self.aggregation.endswith("macro_average")

    def view(self, request: Request, profile: Profile, weighted: bool, query_key: str) -> View:
        encoding, reads = profile.encoding, request.definition.reads
        whole = View(encoding, weighted)
        if encoding.text and reads not in ("rows", "anything"):
            raise InputError(
                f"{encoding.prediction_name} is text; choose an output that holds scores with prediction_key, or use "
                "Accuracy or ExactMatch"
            )
        if reads == "classes" and encoding.width == 1:
            raise InputError(
                f"it needs a score for each class, but {encoding.prediction_name} has one column; use a binary metric "
                "for the score of one class, or Accuracy for a predicted class"
            )
        if reads in ("rows", "classes", "vectors", "queries"):
            return whole
        if query_key and encoding.width == 1 and (self.top_k or self.ranks):
            if self.ranks or self.aggregation or reads != "decisions":
                raise InputError(
                    "within queries, only top_k of a metric with thresholds, such as Precision, is computed"
                )
            return replace(whole, top_k=self.top_k, query_key=query_key)
        if self == Selection():
            return _without_selection(whole, request, profile)
        self._check_fits(profile)
        # Metrics with thresholds see the scores below the top k as negatives. The others do not see them at all.
        masks = reads == "decisions" and not self.of_ranks
        if self.top_k and not masks and self.classes:
            raise InputError("it cannot be computed for top_k and for classes at once")
        top = min(self.top_k or 0, encoding.width)
        ranks = self.ranks or (() if masks else tuple(range(1, top + 1)))
        view = replace(
            whole,
            top_k=top if masks and top else None,
            classes=() if self.classes == tuple(range(encoding.width)) else self.classes,
            ranks=ranks,
            column_weights=self.class_weights if self.aggregation == "micro_average" else (),
        )
        apart = view.width > 1 and (self.is_macro or (not self.aggregation and bool(self.classes or self.ranks)))
        return replace(view, apart=apart, averaged=apart and self.is_macro)

    def _check_fits(self, profile: Profile) -> None:
        width, name = profile.encoding.width, profile.encoding.prediction_name
        if width == 1 and (self.top_k or self.ranks or any(self.classes)):
            raise InputError(
                f"{name} has one column, so it has no classes to choose among; remove class_id, top_k and binarize"
            )
        if self.classes and max(self.classes) >= width:
            raise InputError(f"there is no class {max(self.classes)}: {name} has {width} columns, numbered from 0")
        if self.ranks and max(self.ranks) > width:
            raise InputError(f"k is {max(self.ranks)}, but {name} has only {width} columns")


def _without_selection(whole: View, request: Request, profile: Profile) -> View:
    """The two columns of one yes-or-no question are not pooled: the second is the score."""
    if request.definition.reads not in ("decisions", "scores") or whole.width != 2:
        return whole
    if profile.is_two_class_softmax:
        return replace(whole, classes=(1,))
    if profile.one_class_each:
        raise InputError(
            f"{profile.encoding.prediction_name} has two columns that do not add up to 1; if they are logits, set "
            f"from_logits: true in {profile.encoding.place}, and otherwise choose one with binarize.class_ids"
        )
    return whole


def check_spec(spec: MetricsSpec, place: str) -> None:
    binarize, aggregate = spec.binarize, spec.aggregate
    lowest = {
        "binarize.class_ids": (binarize.class_ids.values, 0),
        "binarize.k_list": (binarize.k_list.values, 1),
        "binarize.top_k_list": (binarize.top_k_list.values, 1),
        "aggregate.top_k_list": (aggregate.top_k_list.values, 1),
        "aggregate.class_weights": ([*aggregate.class_weights, *aggregate.class_weights.values()], 0),
        "output_weights": (list(spec.output_weights.values()), 0),
    }
    for field, (values, low) in lowest.items():
        if wrong := [value for value in values if not low <= value < float("inf")]:
            raise InputError(f"{wrong[0]} is out of range; these start at {low} ({place}.{field})")
    for field, weights in (
        ("aggregate.class_weights", aggregate.class_weights),
        ("output_weights", spec.output_weights),
    ):
        if weights and not any(weights.values()):
            raise InputError(f"every weight is 0, so there is nothing to average ({place}.{field})")
    if spec.HasField("aggregate") and not _aggregation(spec):
        raise InputError(f"set one of micro_average, macro_average and weighted_macro_average ({place}.aggregate)")
    if aggregate.class_weights and aggregate.top_k_list.values:
        raise InputError(
            f"an average is over classes or over ranks; keep class_weights or top_k_list ({place}.aggregate)"
        )


def selections(spec: MetricsSpec, request: Request) -> Iterator[Selection]:
    reads = request.definition.reads
    if reads in ("classes", "vectors"):  # these have one value for all the classes together
        yield Selection()
    elif reads == "queries":
        depths = spec.binarize.top_k_list.values if "top_k_list" in request.arguments else ()
        yield from [Selection(top_k=k) for k in depths] or [Selection()]
    else:
        yield from (_with_own(selection, request) for selection in list(_of_spec(spec)) or [Selection()])


def _aggregation(spec: MetricsSpec) -> Aggregation:
    kind = spec.aggregate.WhichOneof("type")
    return kind if kind and getattr(spec.aggregate, kind) else ""


def _of_spec(spec: MetricsSpec) -> Iterator[Selection]:
    binarize, aggregate = spec.binarize, spec.aggregate
    if binarize.class_ids.values:
        yield Selection(classes=tuple(sorted(set(binarize.class_ids.values))))
    if binarize.k_list.values:
        yield Selection(ranks=tuple(sorted(set(binarize.k_list.values))))
    yield from (Selection(top_k=k) for k in binarize.top_k_list.values)
    if aggregation := _aggregation(spec):
        yield from (Selection(top_k=k, aggregation=aggregation, of_ranks=True) for k in aggregate.top_k_list.values)
        if not aggregate.top_k_list.values:
            classes = tuple(sorted(aggregate.class_weights))
            weights = tuple(aggregate.class_weights[index] for index in classes)
            yield Selection(classes, aggregation=aggregation, class_weights=weights)


def _with_own(selection: Selection, request: Request) -> Selection:
    """Adds the metric's own `top_k` and `class_id`."""
    if request.top_k is not None:
        if selection.top_k or selection.ranks:
            raise InputError(f"{request.label} has a top_k, and its spec chooses ranks too; keep one")
        of_ranks = selection.aggregation == "micro_average" and not selection.classes
        selection = replace(selection, top_k=request.top_k, of_ranks=of_ranks)
    if request.class_id is not None:
        if selection.classes or selection.ranks or selection.aggregation:
            raise InputError(f"{request.label} has a class_id, and its spec chooses or averages classes too; keep one")
        selection = replace(selection, classes=(request.class_id,))
    return selection
