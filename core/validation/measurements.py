"""What a model costs to serve on this machine, and whether that is within the budgets."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ..graph.checks.findings import Code, Finding
from .settings import Settings


@dataclass(frozen=True)
class Latency:
    """Of a call with one row, inside TensorFlow."""

    p50_ms: float
    p99_ms: float
    calls: int
    made_up_inputs: bool


@dataclass
class Measurements:
    """What a refused model never got as far as is None or empty."""

    size_bytes: int
    load_seconds: float | None = None
    peak_memory_bytes: int | None = None  # of the whole process, TensorFlow included
    latency: dict[str, Latency] = field(default_factory=dict)  # by signature
    examples: int = 0


def check_budgets(measurements: Measurements, settings: Settings) -> Iterator[Finding]:
    spent = [
        ("size", measurements.size_bytes / 2**20, settings.max_size, "MiB"),
        ("load time", measurements.load_seconds, settings.max_load_seconds, "s"),
    ]
    for name, latency in measurements.latency.items():
        spent.append((f'signature "{name}", p50 latency', latency.p50_ms, settings.max_p50_ms, "ms"))
        spent.append((f'signature "{name}", p99 latency', latency.p99_ms, settings.max_p99_ms, "ms"))
    for place, value, budget, unit in spent:
        if value is not None and budget is not None and value > budget:
            yield Finding.of(Code.OVER_BUDGET, place, f"it is {value:.4g} {unit}, and the budget is {budget:g} {unit}")
    if (settings.max_p50_ms or settings.max_p99_ms) and measurements.load_seconds and not measurements.latency:
        yield Finding.of(Code.OVER_BUDGET, "latency", "there is a budget, and no signature could be timed")
