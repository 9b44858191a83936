"""The names and types of features."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass

from ..errors import InputError
from .column import Kind

KIND_WORDS: dict[Kind, str] = {"int": "integers", "float": "floats", "bytes": "text"}
RECORD_FEATURE = "record"  # the one feature of text lines and of raw records


@dataclass(frozen=True)
class FeatureType:
    kind: Kind
    is_list: bool = False  # some row has several values
    seen: bool = True  # False: the sample has the name and no value, so the kind is a guess
    declared: bool = False  # by the user, so values are converted to it
    settled: bool = False  # by reading ahead, so integers may no longer widen to floats
    has_codes: bool = False  # it is text for digits that no number keeps, so its numbers become text too
    mixes_precisions: bool = False  # some files have it as float32 and others as float64


@dataclass(frozen=True)
class Evidence:
    """Counts of what a table's column holds."""

    integers: int = 0
    whole_floats: int = 0
    fractions: int = 0
    texts: int = 0
    codes: int = 0  # cells such as 02134, which a number would not spell
    words: int = 0  # other cells that are no numbers
    gaps: int = 0
    lists: int = 0
    long_integers: int = 0  # those of the integers that a float would round
    singles: int = 0  # those of the fractions that are float32, where even a whole value counts as one

    def __add__(self, other: "Evidence") -> "Evidence":
        return Evidence(
            *(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def feature_type(self, *, settled: bool = False) -> FeatureType:
        """A few words among numbers are faulty rows, unless the values are names, as those that get settled are."""
        numbers = self.integers + self.whole_floats + self.fractions
        kind: Kind
        if self.codes or (settled and self.long_integers and self.fractions):
            return FeatureType("bytes", self.lists > 0, settled=settled, has_codes=True)
        if self.texts > numbers or self.words > (0 if settled else numbers / 3):
            kind = "bytes"
        elif not numbers:
            return FeatureType("float", self.lists > 0, seen=False)
        elif self.fractions or (self.whole_floats and not self.gaps and not self.long_integers):
            kind = "float"
        else:
            kind = "int"  # pandas turns integers with gaps into floats
        return FeatureType(kind, self.lists > 0, settled=settled, mixes_precisions=0 < self.singles < numbers)


def find_column(name: str, known: Collection[str]) -> str | None:
    """The table column that a name means: itself, or else the one that differs only in case and spacing."""
    if name in known:
        return name
    folded = _fold(name)
    matches = [candidate for candidate in known if _fold(candidate) == folded]
    if len(matches) > 1:
        raise InputError(f'"{name}" could mean the column "{matches[0]}" or "{matches[1]}"; spell it as one of them')
    return matches[0] if matches else None


def _fold(name: str) -> str:
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFKC", name).strip().casefold())
