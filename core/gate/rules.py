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
