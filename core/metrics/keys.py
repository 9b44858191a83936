"""What identifies a metric or a plot."""

from dataclasses import dataclass
from typing import Literal

Aggregation = Literal["", "micro_average", "macro_average", "weighted_macro_average"]


@dataclass(frozen=True)
class MetricKey:
    name: str
    model_name: str = ""  # empty when there is one model
    output_name: str = ""
    class_id: int | None = None
    k: int | None = None
    top_k: int | None = None
    aggregation: Aggregation = ""
    example_weighted: bool | None = False  # None for a graph's own metrics, which do not say
    is_diff: bool = False  # this model minus the baseline

    def __str__(self) -> str:
        """The name, and what tells it from its namesakes within one model: `auc[class_id=2, weighted]`."""
        sub_keys = {"class_id": self.class_id, "k": self.k, "top_k": self.top_k}
        details = [
            self.output_name,
            *(f"{name}={value}" for name, value in sub_keys.items() if value is not None),
            self.aggregation,
            "weighted" if self.example_weighted else "",
            "diff" if self.is_diff else "",
        ]
        listed = ", ".join(filter(None, details))
        return f"{self.name}[{listed}]" if listed else self.name
