"""What an evaluation ran on."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class ModelFacts:
    location: str = ""  # empty for stored predictions, as is the hash
    hash: str = ""
    is_baseline: bool = False
    repairs: tuple[str, ...] = ()


@dataclass(frozen=True)
class RunFacts:
    data: str
    rows: int
    rows_set_aside: int = 0
    rows_without_feature: Mapping[str, int] = field(default_factory=dict)  # by slice feature
    models: Mapping[str, ModelFacts] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
