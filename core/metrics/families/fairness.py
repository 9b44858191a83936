"""The rates that fairness across slices is judged by."""

from dataclasses import replace

import numpy as np

from ..measure import Measure, Target, ratio
from ..registry import metric
from .rates import (
    Rate,
    at_thresholds,
    fall_out,
    false_discovery_rate,
    false_omission_rate,
    miss_rate,
    precision,
    recall,
    selection_rate,
    specificity,
)
from .thresholds import Thresholds, binary_requirements, listed_thresholds

_FAIRNESS_RATES: dict[str, Rate] = {
    "false_positive_rate": fall_out,
    "false_negative_rate": miss_rate,
    "true_positive_rate": recall,
    "true_negative_rate": specificity,
    "positive_rate": selection_rate,
    "negative_rate": lambda c: ratio(c.tn + c.fn, c.total),
    "false_discovery_rate": false_discovery_rate,
    "false_omission_rate": false_omission_rate,
    "precision": precision,
    "recall": recall,
}


@metric("FairnessIndicators", reads="decisions")
def fairness_indicators(
    target: Target, *, thresholds: Thresholds = None, name: str = "fairness_indicators_metrics"
) -> list[Measure]:
    """Ten rates at each threshold (0.1 to 0.9 by default), named like `fairness_indicators_metrics/recall@0.5`."""
    listed = listed_thresholds(thresholds, None) or tuple(tenths / 10 for tenths in range(1, 10))
    digits = max(len(np.format_float_positional(threshold, trim="0").partition(".")[2]) for threshold in listed)
    requires = binary_requirements(target, probabilities=all(0 < threshold < 1 for threshold in listed))
    return [
        replace(
            at_thresholds(rate, target, threshold), name=f"{name}/{label}@{threshold:.{digits}f}", requires=requires
        )
        for threshold in dict.fromkeys(listed)
        for label, rate in _FAIRNESS_RATES.items()
    ]
