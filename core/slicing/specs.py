"""A slicing spec, checked and made hashable."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np

from ..config.config_pb2 import SlicingSpec
from ..errors import InputError
from .keys import SliceValue


@dataclass(frozen=True)
class Facet:
    """How a spec uses one feature: every value, one value, or buckets of numbers."""

    feature: str
    value: str | None = None
    boundaries: tuple[float, ...] = ()

    @property
    def bucket_names(self) -> tuple[bytes, ...]:
        """Such as `[10, 20)`. The last is for NaN."""
        edges = [repr(edge).removesuffix(".0") for edge in (-math.inf, *self.boundaries, math.inf)]
        return (*(f"[{low}, {high})".encode() for low, high in pairwise(edges)), b"nan")

    def admits(self, value: SliceValue) -> bool:
        if self.boundaries:
            return value in self.bucket_names
        return self.value is None or (value if value == value else "nan") in _readings(self.value)

    def __str__(self) -> str:
        return self.feature if self.value is None else f"{self.feature}={self.value}"


@dataclass(frozen=True)
class SliceSpec:
    facets: tuple[Facet, ...] = ()  # sorted by feature; none for the overall slice

    @classmethod
    def of(cls, spec: SlicingSpec, place: str = "slicing_specs") -> "SliceSpec":
        if spec.slice_keys_sql:
            raise InputError(
                f"slice_keys_sql is not supported; use feature_keys, feature_values or feature_ranges ({place})"
            )
        facets = [Facet(feature) for feature in spec.feature_keys]
        facets += [Facet(feature, value) for feature, value in spec.feature_values.items()]
        for feature, ranges in spec.feature_ranges.items():
            edges = tuple(ranges.boundaries)
            if not edges or not all(low < high for low, high in pairwise((-math.inf, *edges, math.inf))):
                raise InputError(f'the boundaries of "{feature}" must be finite, rising numbers ({place})')
            facets.append(Facet(feature, boundaries=edges))
        facets.sort(key=lambda facet: facet.feature)
        if any(not facet.feature for facet in facets):
            raise InputError(f"a slice feature has an empty name; the overall slice is an empty spec ({place})")
        for first, second in pairwise(facets):
            if first.feature == second.feature:
                raise InputError(f'"{first.feature}" is named twice in one slicing spec ({place})')
        return cls(tuple(facets))

    @property
    def features(self) -> tuple[str, ...]:
        return tuple(facet.feature for facet in self.facets)

    @property
    def names_values(self) -> bool:
        """Whether the spec stands for one slice, the overall one included."""
        return all(facet.value is not None for facet in self.facets)

    def __str__(self) -> str:
        return ", ".join(map(str, self.facets)) or "Overall"


def features_of(specs: Sequence[SliceSpec]) -> list[str]:
    return list(dict.fromkeys(feature for spec in specs for feature in spec.features))


@cache
def _readings(text: str) -> frozenset[SliceValue | str]:
    """The values that a config's text may mean. The feature's type decides, so "10001" finds text and numbers."""
    readings: set[SliceValue | str] = {text.encode()}
    if "\\x" in text:  # bytes that are not UTF-8, spelt as results show them
        with suppress(UnicodeError):
            readings.add(text.encode().decode("unicode_escape").encode("latin-1"))
    if text.lower() in ("true", "false"):
        readings.add(int(text.lower() == "true"))
    try:
        readings.add(int(text))
    except ValueError:
        with suppress(ValueError), np.errstate(over="ignore"):
            number = float(text)
            readings |= {"nan"} if math.isnan(number) else {number, float(np.float32(number))}
    return frozenset(readings)
