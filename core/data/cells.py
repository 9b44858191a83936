"""Numbers as people and programs spell them in the cells of a text file."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Array
from ..arrow_buffers import content_of


class Cell(IntEnum):
    GAP = 0
    INTEGER = 1
    FLOAT = 2
    CODE = 3  # digits that a number would not keep: leading zeros, or too many
    WORD = 4
    AMBIGUOUS = 5  # 1,234, where nothing tells the decimal mark


@dataclass(frozen=True)
class Cells:
    classes: Array
    floats: Array  # the value of each integer, float and code
    integers: Array  # exact, where the cell is written as a whole number that fits
    is_exact: Array

    def take(self, rows: Array) -> "Cells":
        return Cells(self.classes[rows], self.floats[rows], self.integers[rows], self.is_exact[rows])


_GAPS = pa.array(["", "na", "n/a", "#n/a", "<na>", "null", "none", "\\n"])
_SPACE = r"[\s\x{a0}\x{202f}]"
_NUMBER = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity|nan)$"
_EITHER_MARK = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_GROUPED = r"^[+-]?[1-9]\d{0,2}([%s'\x{a0}\x{202f} ]\d{3})+(%s\d*)?$"
_FRACTION = r"^[+-]?(\d*|[1-9]\d{0,2}(%s\d{3})+)%s\d+([eE][+-]?\d+)?$"
_LIST = r"^\s*\[\s*(([-+.\d][-+.\de]*|nan|inf)[,\s]*)*\]\s*$"


def matches(cells: pa.Array, pattern: str) -> Array:
    found: Array = pc.match_substring_regex(cells, pattern).fill_null(False).to_numpy(zero_copy_only=False)
    return found


def find_decimal_marks(columns: Sequence[Sequence[bytes]], usual: str) -> list[str]:
    """The mark that each column uses, or "" where that is open. `usual` is the one that goes with the delimiter.

    A file has one mark. But `3,7` in a list of ids must not make 12345 of `12.345` in the next column.
    """
    cells = pa.array([cell for column in columns for cell in column], pa.binary())
    cells = pc.ascii_trim_whitespace(_as_text(cells))
    owners = np.repeat(np.arange(len(columns)), [len(column) for column in columns])
    either = matches(cells, _EITHER_MARK)

    def count(found: Array) -> Array:
        return np.bincount(owners[found], minlength=len(columns))

    sure = {".": count(~either & matches(cells, _FRACTION % (",", r"\.")))}
    sure[","] = count(~either & matches(cells, _FRACTION % (r"\.", ",")))
    unsure = {mark: count(either & matches(cells, f"[{mark}]")) for mark in ".,"}
    if not sure["."].any() and not sure[","].any():
        return ["." if usual == "." and not unsure[","].any() else ""] * len(columns)
    mark, other = (",", ".") if sure[","].sum() > sure["."].sum() else (".", ",")
    doubted = (unsure[other] > 0) & (sure[mark] == 0)
    marks = np.select([doubted & (sure[other] > 0), doubted & (mark != usual)], [other, ""], mark)
    return [str(found) for found in marks]


def find_clash(cells: pa.Array) -> tuple[str, str] | None:
    """Two of these cells that differ only in last zeros, as the versions 1.1 and 1.10 do."""
    text = _as_text(cells)
    padded = text.filter(matches(text, r"^\d+\.\d*[1-9]0+$"))
    clashing = padded.filter(pc.is_in(pc.ascii_rtrim(padded, "0"), text))
    return (clashing[0].as_py().rstrip("0"), clashing[0].as_py()) if len(clashing) else None


def read_cells(cells: pa.Array, decimal_mark: str, *, yes_and_no: bool = False) -> Cells:
    """Each cell as a number, where it is one. A boolean is 1 or 0."""
    encoded = cells.dictionary_encode(null_encoding="encode")
    text = pc.replace_substring_regex(_as_text(encoded.dictionary).fill_null(""), f"^{_SPACE}+|{_SPACE}+$", "")
    text = pc.replace_substring(pc.ascii_lower(text), "\N{MINUS SIGN}", "-")
    for digit, words in (("1", ["true", "yes"]), ("0", ["false", "no"])):
        text = pc.if_else(pc.is_in(text, pa.array(words if yes_and_no else words[:1])), digit, text)
    gap = pc.is_in(text, _GAPS).to_numpy(zero_copy_only=False)
    ambiguous = matches(text, _EITHER_MARK) & (not decimal_mark)
    text = _with_point(text, decimal_mark)

    number = matches(text, _NUMBER)
    floats = pc.if_else(number, text, "0").cast(pa.float64()).to_numpy()
    digits = matches(text, r"^[+-]?\d+$")
    unsigned = pc.replace_substring_regex(text, r"^[+-]?0*(\d+)(\.0*)?$", r"\1")
    width = pc.binary_length(unsigned).to_numpy()
    in_range = pc.less_equal(unsigned, pc.if_else(floats < 0, str(2**63), str(2**63 - 1))).to_numpy(
        zero_copy_only=False
    )
    exact = matches(unsigned, r"^\d+$") & ((width < 19) | ((width == 19) & in_range))
    integers = pc.if_else(exact, unsigned, "0").cast(pa.uint64()).to_numpy().view(np.int64) * np.where(
        floats < 0, -1, 1
    )
    code = digits & (~exact | matches(text, r"^0\d"))
    classes = np.select(
        [gap, ambiguous, code, digits, number],
        [Cell.GAP, Cell.AMBIGUOUS, Cell.CODE, Cell.INTEGER, Cell.FLOAT],
        Cell.WORD,
    )
    return Cells(classes, floats, integers, exact).take(encoded.indices.to_numpy())


def mostly_words(texts: Array) -> bool:
    classes = read_cells(pa.array(texts, pa.binary()), ".", yes_and_no=True).classes
    return 2 * int((classes == Cell.WORD).sum()) > int((classes != Cell.GAP).sum())


def cast_plain(cells: pa.Array, number_type: pa.DataType, decimal_mark: str) -> pa.Array | None:
    """The quick way, for cells of large binary that are all gaps or plain numbers of this type."""
    content, splits = content_of(cells)  # one search of all the bytes costs far less than one in each cell
    if ((content | 32) == ord("n")).any():  # every word for a gap has an n, in either case
        cells = pc.if_else(pc.is_in(pc.ascii_lower(_as_text(cells)), _GAPS), None, cells)
    if pa.types.is_floating(number_type):
        if decimal_mark == "," and not (content == ord(".")).any():
            cells = pc.replace_substring(cells, ",", ".")
        elif decimal_mark != ".":
            return None
    elif (content[splits[:-1][np.diff(splits) > 1]] == ord("0")).any():
        return None
    try:
        cells[:16].cast(number_type)  # failing is slow, so fail on a few
        return cells.cast(number_type)
    except pa.ArrowInvalid:
        return None


def unpack_lists(cells: pa.Array) -> pa.Array:
    """Cells such as `[0.7, 0.3]` or `[0.7 0.3]`, as pandas writes vectors, become lists of cells. Others stay."""
    if not pc.any(pc.starts_with(cells, "[")).as_py():
        return cells
    text = _as_text(cells)
    is_list = matches(text, _LIST)
    if 2 * is_list.sum() <= len(cells) - cells.null_count:
        return cells
    inner = pc.replace_substring_regex(text, r"^\s*\[\s*|[,\s]*\]\s*$", "")
    inner = pc.if_else(is_list, pc.replace_substring_regex(inner, r"[,\s]+", "\n"), text)
    return pc.split_pattern(pc.if_else(pc.equal(inner, ""), None, inner), "\n")


def _with_point(text: pa.Array, decimal_mark: str) -> pa.Array:
    """Drops the marks between thousands, and makes the decimal mark a point."""
    if not decimal_mark:
        return pc.replace_substring(text, ",", ".")
    thousands = "," if decimal_mark == "." else "."
    grouped = matches(text, _GROUPED % (thousands, f"[{decimal_mark}]"))
    text = pc.if_else(grouped, pc.replace_substring_regex(text, f"[{thousands}']|{_SPACE}", ""), text)
    return pc.replace_substring(text, ",", ".") if decimal_mark == "," else text


def _as_text(cells: pa.Array) -> pa.Array:
    """Unchecked: bytes that are not UTF-8 just match no pattern."""
    return cells.cast(pa.binary()).view(pa.string())
