"""How unevenly the slices of a spec are served: the worst value, the gap or the ratio of a metric across them."""

import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from ..arrays import Array
from ..config.config_pb2 import DisparitySpec, EvalConfig, MetricConfig, MetricsSpec
from ..errors import InputError
from ..metrics.keys import MetricKey
from ..metrics.slice_table import SliceTable
from ..slicing.key_parts import KeyParts
from ..slicing.specs import SliceSpec
from .estimates import Jackknifed
from .naming import keys_named
from .noise import too_thin

# Each is the worst disparity among its rates, given here by name and class.
_FAIRNESS_RATES = {
    "demographic_parity": {"selection_rate": "SelectionRate"},
    "equalized_odds": {"true_positive_rate": "Recall", "false_positive_rate": "FallOut"},
}


@dataclass(frozen=True)
class Spread:
    """A measure across slices, as an estimate with one value. Several metrics give the worst of their measures."""

    measure: str
    metrics: tuple[Jackknifed, ...]
    thin: tuple[Array, ...] = ()  # for each metric, by slice

    def without_chance_nans(self) -> "Spread":
        """Without the slices whose value may be NaN merely because they have few rows."""
        pairs = zip(self.metrics, self.thin, strict=True)
        return Spread(self.measure, tuple(each.take(~(thin & np.isnan(each.value))) for each, thin in pairs))

    @property
    def value(self) -> Array:
        return np.array([self.each_value()[self.worst()]])

    def each_value(self) -> list[float]:
        values = []
        for metric in self.metrics:
            if len(metric.value) < self._fewest_slices:
                values.append(math.nan)
                continue
            lowest, highest = float(metric.value.min()), float(metric.value.max())
            # Among several rates, one that is 0 on every slice is as even as can be, and leaves it to the others.
            ratio = lowest / highest if lowest >= 0 and highest else math.nan
            ratio = 1.0 if lowest == highest == 0 and len(self.metrics) > 1 else ratio
            values.append({"lowest": lowest, "highest": highest, "gap": highest - lowest, "ratio": ratio}[self.measure])
        return values

    def worst(self) -> int:
        """Which metric decides. An undefined one does."""
        return int((np.argmin if self.measure == "ratio" else np.argmax)(self.each_value()))

    def can_tell(self, as_proof: bool) -> Array:
        told = [metric.can_tell(as_proof) for metric in self.metrics]
        if as_proof:
            return np.array([all(each.all() for each in told)])
        return np.array([any(each.sum() >= self._fewest_slices for each in told)])

    def bounds(self, risk: float) -> tuple[Array, Array]:
        """From bounds on all the slices at once, since the extreme of noisy values is biased."""
        ends = 2 * sum(len(metric.value) for metric in self.metrics)
        each = [self._bounds(*metric.bounds(risk / max(ends, 1))) for metric in self.metrics]
        low, high = (np.min if self.measure == "ratio" else np.max)(each, axis=0)
        return np.array([low]), np.array([high])

    @property
    def _fewest_slices(self) -> int:
        return 2 if self.measure in ("gap", "ratio") else 1

    def _bounds(self, low: Array, high: Array) -> tuple[float, float]:
        lowest = low.min(initial=np.inf), high.min(initial=np.inf)
        highest = low.max(initial=-np.inf), high.max(initial=-np.inf)
        if self.measure == "gap":
            return max(highest[0] - lowest[1], 0.0), highest[1] - lowest[0]
        if self.measure == "ratio":
            least = lowest[0] / highest[1] if lowest[0] > 0 else 0.0
            return least, min(lowest[1] / highest[0], 1.0) if highest[0] > 0 else 1.0
        return lowest if self.measure == "lowest" else highest


@dataclass(frozen=True)
class Disparity:
    key: MetricKey
    measure: str  # "lowest", "highest", "gap" or "ratio"
    spec: str
    value: float
    lowest: float  # for equalised odds, these four are of the rate that is the more uneven
    highest: float
    lowest_slice: bytes | None
    highest_slice: bytes | None
    slices: int  # those that count: not hidden, and not left undefined by their labels
    source: tuple[int, int] = (0, 0)  # the metrics spec, and the place among its disparities
    spread: Spread = field(default=Spread("gap", ()), repr=False, compare=False)


def check_disparity(disparity: DisparitySpec, place: str) -> None:
    name, measure = disparity.metric, measure_of(disparity)
    if not name:
        raise InputError(f'set metric to the name of a metric, "demographic_parity" or "equalized_odds" ({place})')
    if SliceSpec.of(disparity.slicing_spec, place).names_values:
        raise InputError(f"a disparity needs several slices; give its slicing_spec some feature_keys ({place})")
    if not disparity.measure and name not in _FAIRNESS_RATES:
        raise InputError(f"set measure to LOWEST, HIGHEST, GAP or RATIO ({place})")
    if name == "equalized_odds" and measure not in ("gap", "ratio"):
        raise InputError(f"equalized_odds is measured by GAP or RATIO ({place})")
    if disparity.HasField("decision_threshold") and name not in _FAIRNESS_RATES:
        raise InputError(
            f'decision_threshold is for demographic_parity and equalized_odds; set the threshold of "{name}" in its '
            f"own config ({place})"
        )
    if not math.isfinite(disparity.decision_threshold.value):
        raise InputError(f"decision_threshold must be a finite number ({place})")


def measure_of(disparity: DisparitySpec) -> str:
    return DisparitySpec.Measure.Name(disparity.measure or DisparitySpec.GAP).lower()


def rate_metrics(disparity: DisparitySpec) -> list[MetricConfig]:
    """The metrics that a fairness measure is made from."""
    threshold = _decision_threshold(disparity)
    return [
        MetricConfig(class_name=class_name, config=json.dumps({"name": name, "thresholds": [threshold]}))
        for name, class_name in _rates(disparity).items()
    ]


def disparity_keys(
    disparity: DisparitySpec, spec: MetricsSpec, keys: Iterable[MetricKey], place: str
) -> dict[MetricKey, list[MetricKey]]:
    """The disparity's key for each model, output and class, and the keys of the metrics behind it."""
    first, *rest = _rates(disparity) or [disparity.metric]
    name = disparity.metric
    if disparity.HasField("decision_threshold"):
        name += f"@{_decision_threshold(disparity)}"
    return {
        replace(key, name=name): [key, *(replace(key, name=other) for other in rest)]
        for key in keys_named(first, spec, keys, place, also_known=_FAIRNESS_RATES)
    }


def measure_disparities(config: EvalConfig, table: SliceTable, slices: KeyParts) -> Iterator[Disparity]:
    for index, spec in enumerate(config.metrics_specs):
        for position, disparity in enumerate(spec.disparities):
            scope, measure = SliceSpec.of(disparity.slicing_spec), measure_of(disparity)
            shown = slices.matching(scope) & ~table.hidden
            place = f"metrics_specs[{index}].disparities[{position}]"
            for key, parts in disparity_keys(disparity, spec, table.scalars, place).items():
                scalars = [table.scalars[part] for part in parts]
                counted = [
                    np.flatnonzero(shown & ~(each.undefined_by_labels & np.isnan(each.value))) for each in scalars
                ]
                metrics = tuple(Jackknifed.of(each).take(ids) for each, ids in zip(scalars, counted, strict=True))
                spread = Spread(
                    measure,
                    metrics,
                    tuple(too_thin([each], table.rows)[ids] for each, ids in zip(scalars, counted, strict=True)),
                )
                values, ids = metrics[spread.worst()].value, counted[spread.worst()]
                yield Disparity(
                    key,
                    measure,
                    str(scope),
                    value=float(spread.value[0]),
                    lowest=float(values.min()) if len(ids) else math.nan,
                    highest=float(values.max()) if len(ids) else math.nan,
                    lowest_slice=table.keys[ids[values.argmin()]] if len(ids) else None,
                    highest_slice=table.keys[ids[values.argmax()]] if len(ids) else None,
                    slices=len(ids),
                    source=(index, position),
                    spread=spread,
                )


def _decision_threshold(disparity: DisparitySpec) -> float:
    return disparity.decision_threshold.value if disparity.HasField("decision_threshold") else 0.5


def _rates(disparity: DisparitySpec) -> dict[str, str]:
    rates = _FAIRNESS_RATES.get(disparity.metric, {})
    return {f"{name}@{_decision_threshold(disparity)}": class_name for name, class_name in rates.items()}
