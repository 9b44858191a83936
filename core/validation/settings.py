"""What a user can say about a validation."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..errors import InputError, suggest
from ..graph.checks.findings import Code, Finding
from .op_libraries import libraries_of

_POSITIVE = (
    "time_limit", "memory_limit", "batch_size", "tolerance", "max_size", "max_load_seconds", "max_p50_ms", "max_p99_ms",
)  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class Settings:
    input_features: Mapping[str, str] = field(default_factory=dict)  # input -> feature, where the names differ
    allow_ops: Sequence[str] = ()  # ops that may reach files outside the model
    waive: Sequence[str] = ()  # codes of findings that are intended, and become warnings
    op_libraries: Sequence[str] = ()  # shared libraries of custom ops, which the server has too
    op_modules: Sequence[str] = ()  # packages that hold such libraries, such as tensorflow_text
    time_limit: float = 120  # seconds, for the load and for each call
    memory_limit: float | None = None  # MiB; by default 4,096 and three times the model's size
    batch_size: int = 1024  # the most rows in a call; a model with large tensors gets fewer
    tolerance: float = 1e-4  # how far floats that should be equal may differ, relative to their size
    max_size: float | None = None  # MiB
    max_load_seconds: float | None = None
    max_p50_ms: float | None = None
    max_p99_ms: float | None = None

    def __post_init__(self) -> None:
        for name in ("allow_ops", "waive", "op_libraries", "op_modules"):
            value = getattr(self, name)
            object.__setattr__(self, name, (value,) if isinstance(value, str | os.PathLike) else tuple(value))
        object.__setattr__(self, "op_libraries", tuple(map(os.path.abspath, self.op_libraries)))
        object.__setattr__(self, "input_features", dict(self.input_features))
        for name in _POSITIVE:
            value = getattr(self, name)
            optional = getattr(Settings, name) is None
            number = isinstance(value, int if name == "batch_size" else int | float) and not isinstance(value, bool)
            if not (value is None and optional) and not (number and 0 < value < math.inf):
                kind = "whole number" if name == "batch_size" else "number"
                raise InputError(f"{name} (--{name.replace('_', '-')}) is {value!r}; give a {kind} above 0")
        waivable = [str(code) for code in Code if code.waivable]
        for code in self.waive:
            if code in map(str, Code) and code not in waivable:
                raise InputError(f'"{code}" cannot be waived; these can: {", ".join(waivable)}')
            if code not in waivable:
                raise InputError(f'there is no finding "{code}" to waive; {suggest(code, waivable)}')

    def libraries(self) -> list[str]:
        """Every library of custom ops, where it is on this machine."""
        return [*self.op_libraries, *(library for module in self.op_modules for library in libraries_of(module))]

    def apply_waivers(self, findings: Iterable[Finding]) -> list[Finding]:
        return [
            replace(finding, severity="warning", message=f"{finding.message} (waived)")
            if finding.code in self.waive and finding.severity == "error"
            else finding
            for finding in findings
        ]
