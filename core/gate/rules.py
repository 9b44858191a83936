"""A threshold, resolved to one metric and one pair of bounds."""

import math
from dataclasses import dataclass
from typing import Literal

from ..metrics.keys import MetricKey

Quantity = Literal["value", "absolute_change", "relative_change"]

_MEASURE_WORDS = {"": "", "lowest": "lowest ", "highest": "highest ", "gap": "gap in ", "ratio": "ratio of "}


@dataclass(frozen=True)
class Rule:
    key: MetricKey  # the candidate's metric
    quantity: Quantity
    lower: float = -math.inf  # both inclusive
    upper: float = math.inf
    confidence: float = 0.0  # 0: the point value decides
    require_proof: bool = False
    place: str = ""  # in the config
    threshold: bytes = b""  # the MetricThreshold that it came from, serialized
    measure: str = ""  # of a disparity
    among_candidates: bool = False  # there are several, so its model needs naming

    @property
    def metric(self) -> str:
        return _MEASURE_WORDS[self.measure] + str(self.key)

    @property
    def gives_benefit_of_doubt(self) -> bool:
        """Whether it fails only where the data shows the bound to be broken."""
        return bool(self.confidence) and not self.require_proof

    def number(self, value: float, digits: int = 4) -> str:
        """A value or a bound of this rule, as a person would write it."""
        if self.quantity == "relative_change":
            return f"{100 * value:+.{digits}g}%"
        if self.quantity == "absolute_change":
            return f"{value:+.{digits}g}"
        return f"{value:,.0f}" if 1e3 <= abs(value) < 1e15 and value == round(value) else f"{value:.{digits}g}"

    @property
    def bound(self) -> str:
        """Such as `at least 0.7`."""
        lower, upper = self.number(self.lower, 12), self.number(self.upper, 12)
        if self.upper == math.inf:
            return f"at least {lower}"
        return f"at most {upper}" if self.lower == -math.inf else f"from {lower} to {upper}"

    @property
    def demand(self) -> str:
        """Such as `must be at least 0.7` or `may fall by at most 2%`."""
        if self.quantity == "value":
            return f"must be {self.bound}"
        higher_is_better = self.upper == math.inf
        allowance, better, worse = (-self.lower, "rise", "fall") if higher_is_better else (self.upper, "fall", "rise")
        size = self.number(allowance, 12)[1:]
        if not allowance:
            return f"may not {worse}"
        return f"may {worse} by at most {size}" if allowance > 0 else f"must {better} by at least {size}"

    def state(self, value: float, digits: int) -> str:
        """Such as `is 0.65` or `fell by 3% from the baseline`."""
        if self.quantity == "value":
            return "is undefined" if math.isnan(value) else f"is {self.number(value, digits)}"
        if math.isnan(value) or not value:
            return "has no defined change from the baseline" if value else "equals the baseline's"
        return f"{'rose' if value > 0 else 'fell'} by {self.number(value, digits)[1:]} from the baseline"
