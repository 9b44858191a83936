"""One column of a table as a Column of the kind that is wanted."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import Array
from .arrow_values import EXACT_FLOATS, alternatives, flatten, simplify
from .cells import Cell, Cells, cast_plain, read_cells, unpack_lists
from .column import Column, Kind
from .features import KIND_WORDS, Evidence


@dataclass(frozen=True)
class Source:
    """A column as its file has it."""

    array: pa.Array
    decimal_mark: str | None = None  # None: the values have types. Else they are cells of text; "" if the mark is open


@dataclass(frozen=True)
class Target:
    name: str
    kind: Kind
    may_widen: bool = False  # from integers to floats
    may_convert: bool = False  # between numbers and text
    as_printed: bool = False  # a float32 becomes the float64 that prints the same, so that 0.1 is one value
    feeds_model: bool = False


@dataclass
class _Values:
    values: Array
    missing: Array | None = None
    vocabulary: Array | None = None
    problems: dict[int, str] = field(default_factory=dict)


def weigh(source: Source) -> Evidence:
    """What the column holds."""
    evidence = Evidence()
    for array in alternatives(source.array if source.decimal_mark is None else unpack_lists(source.array)):
        values, lengths = flatten(array)
        values, kind = simplify(values)
        present = len(values) - values.null_count
        evidence += Evidence(gaps=values.null_count, lists=0 if lengths is None else int((lengths > 1).sum()))
        if kind == "bytes" and source.decimal_mark is not None:
            evidence += _weigh_text(values.drop_null().cast(pa.large_binary()), source.decimal_mark)
        elif kind == "float" and values.type == pa.float64():
            evidence += _weigh_floats(values.drop_null().to_numpy())
        elif kind == "float":
            evidence += Evidence(fractions=present, singles=present)
        elif kind == "int":
            evidence += _weigh_integers(values.drop_null().to_numpy())
        else:
            evidence += Evidence(codes=present) if kind == "digits" else Evidence(texts=present)
    return evidence


def _weigh_text(cells: pa.Array, decimal_mark: str) -> Evidence:
    """Reading cells in all their spellings is slow, so plain fractions and plain integers are tried apart first."""
    evidence, has_mark = Evidence(), pc.match_substring(cells, decimal_mark or ".")
    for chosen, number_type, weigh_numbers in (
        (cells.filter(has_mark), pa.float64(), _weigh_floats),
        (cells.filter(pc.invert(has_mark)), pa.int64(), _weigh_integers),
    ):
        if (plain := cast_plain(chosen, number_type, decimal_mark)) is not None:
            evidence += weigh_numbers(plain.drop_null().to_numpy()) + Evidence(gaps=plain.null_count)
        elif len(chosen):
            evidence += _weigh_cells(read_cells(chosen, decimal_mark))
    return evidence


def _weigh_cells(cells: Cells) -> Evidence:
    counts = np.bincount(cells.classes, minlength=len(Cell)).tolist()
    numbers = _weigh_floats(cells.floats[cells.classes == Cell.FLOAT])
    numbers += _weigh_integers(cells.integers[cells.classes == Cell.INTEGER])
    return numbers + Evidence(
        fractions=counts[Cell.AMBIGUOUS],
        codes=counts[Cell.CODE],
        words=counts[Cell.WORD],
        gaps=counts[Cell.GAP],
    )


def _weigh_integers(integers: Array) -> Evidence:
    long = (integers > EXACT_FLOATS) | (integers < -EXACT_FLOATS)  # the least int64 has no absolute value
    return Evidence(integers=len(integers), long_integers=int(long.sum()))


def _weigh_floats(floats: Array) -> Evidence:
    whole, gaps = int(_is_whole(floats).sum()), int(np.isnan(floats).sum())
    return Evidence(whole_floats=whole, fractions=len(floats) - whole - gaps, gaps=gaps)


def convert(source: Source, target: Target) -> tuple[Column, dict[int, str]]:
    """The column, and what is wrong with each row that does not fit."""
    array = source.array
    if source.decimal_mark is not None and target.kind != "bytes":
        array = unpack_lists(array)
    parts = [_convert_one_type(part, source.decimal_mark, target) for part in alternatives(array)]
    if len(parts) == 1:
        return parts[0]
    columns = [column for column, _ in parts]
    owner = np.argmax([column.lengths for column in columns], axis=0)
    merged = Column.concatenate(columns).take(owner * len(array) + np.arange(len(array)))
    return merged, {row: problem for _, problems in parts for row, problem in problems.items()}


def _convert_one_type(array: pa.Array, decimal_mark: str | None, target: Target) -> tuple[Column, dict[int, str]]:
    values, lengths = flatten(array)
    flat = _convert_values(values, decimal_mark, target)
    if lengths is None:
        if flat.missing is None:
            return Column(flat.values, None, flat.vocabulary), flat.problems
        present = ~flat.missing
        return Column.from_lengths(flat.values[present], present, flat.vocabulary), flat.problems
    if flat.missing is not None and flat.missing.any():
        if target.kind == "float":  # dropping a value would shift those after it
            flat.values = np.where(flat.missing, np.nan, flat.values)
        else:
            problem = f'the list in "{target.name}" has a gap; fill it or leave it out'
            flat.problems |= dict.fromkeys(np.flatnonzero(flat.missing).tolist(), problem)
    rows = np.searchsorted(np.cumsum(lengths), list(flat.problems), side="right").tolist()
    problems = dict(zip(rows, flat.problems.values(), strict=True))
    return Column.from_lengths(flat.values, lengths, flat.vocabulary), problems


def _convert_values(given: pa.Array, decimal_mark: str | None, target: Target) -> _Values:
    if pa.types.is_boolean(given.type) and target.kind == "bytes" and target.may_convert:
        given = pc.if_else(given, "True", "False")  # as pandas writes them in a CSV file
    values, kind = simplify(given)
    if kind is None:
        return _refuse(values, target, f"holds {given.type}, which is not int64, a float or text; convert the column")
    if kind == "digits":
        if not target.may_convert:
            return _refuse(values, target, "holds integers past 64 bits here; declare it as text in input.column_types")
        kind = "bytes"
    if kind == target.kind == "bytes":
        text = _text(values)
        if target.feeds_model and decimal_mark is not None:
            text.problems = _misencoded(values, target)
        return text
    if target.as_printed and values.type == pa.float32():
        values = values.cast(pa.string()).cast(pa.float64())
    if kind != "bytes" and target.kind != "bytes":
        return _numbers(values, target)
    if kind == "bytes" and (decimal_mark is not None or target.may_convert):
        return _parse(values.cast(pa.large_binary()), "." if decimal_mark is None else decimal_mark, target)
    if kind == "float":
        values = pc.if_else(pc.is_nan(values), None, values)
    if target.may_convert:
        return _text(values.cast(pa.string()))
    return _refuse(
        values,
        target,
        f"holds {KIND_WORDS[kind]} here and {KIND_WORDS[target.kind]} in other rows; write it with one type, or "
        "declare one in input.column_types",
    )


def _refuse(values: pa.Array, target: Target, problem: str) -> _Values:
    missing = _nulls(values)
    problems = dict.fromkeys(np.flatnonzero(~missing).tolist(), f'"{target.name}" {problem}')
    fillers = np.zeros(len(values), np.float64 if target.kind == "float" else np.int64)
    return _Values(fillers, missing, np.array([b""], object) if target.kind == "bytes" else None, problems)


def _text(values: pa.Array) -> _Values:
    if not pa.types.is_dictionary(values.type):
        values = values.dictionary_encode()
    words = values.dictionary.cast(pa.large_binary()).dictionary_encode()  # a dictionary may repeat a word
    codes = values.indices
    if len(words.dictionary) < len(words) or codes.type != pa.int32():
        codes = words.indices.take(codes)
    if not values.null_count:
        return _Values(codes.to_numpy(), None, words.dictionary.to_numpy(False))
    return _Values(codes.fill_null(0).to_numpy(), _nulls(values), words.dictionary.to_numpy(False))


def _misencoded(cells: pa.Array, target: Target) -> dict[int, str]:
    """A model would take cells in a spreadsheet's own encoding for words that it has never seen."""
    try:
        cells.cast(pa.large_string())
    except pa.ArrowInvalid:
        problem = f'"{target.name}" is not UTF-8; name the file\'s encoding, such as cp1252, in input.encoding'
        written = cells.fill_null(b"").to_pylist()
        return {row: problem for row, cell in enumerate(written) if cell.decode(errors="ignore").encode() != cell}
    return {}


def _numbers(values: pa.Array, target: Target) -> _Values:
    missing = _nulls(values) if values.null_count else None
    numbers = (values if missing is None else values.fill_null(0)).to_numpy()
    if numbers.dtype.kind != "f":
        return _Values(numbers if target.kind == "int" else numbers.astype(np.float64), missing)
    if target.kind == "float":
        return _Values(numbers, missing)
    whole, gaps = _is_whole(numbers), np.isnan(numbers)
    fractions = np.flatnonzero(~whole & ~gaps)
    if len(fractions) and target.may_widen:
        return _Values(numbers, missing)
    problems = {row: _misfit(target, str(numbers[row])) for row in fractions.tolist()}
    integers = np.where(whole, numbers, 0).astype(np.int64)
    return _Values(integers, gaps if missing is None else gaps | missing, problems=problems)


def _parse(text: pa.Array, decimal_mark: str, target: Target) -> _Values:
    plain = cast_plain(text, pa.int64() if target.kind == "int" else pa.float64(), decimal_mark)
    if plain is not None:
        return _numbers(plain, target)
    cells = read_cells(text, decimal_mark, yes_and_no=True)
    missing = cells.classes == Cell.GAP
    refused = [Cell.WORD, Cell.AMBIGUOUS] + ([] if target.may_convert or target.kind == "float" else [Cell.CODE])
    faulty = np.isin(cells.classes, refused)
    flat = _numbers(pa.array(cells.floats, mask=missing | faulty | (cells.is_exact & (target.kind == "int"))), target)
    exact = cells.integers if flat.values.dtype.kind == "i" else cells.floats
    flat.values = np.where(cells.is_exact, exact, flat.values)
    flat.missing = missing | (np.isnan(cells.floats) & (flat.values.dtype.kind == "i"))
    for row in np.flatnonzero(faulty).tolist():
        cell = repr(text[row].as_py()[:40].decode(errors="replace"))
        flat.problems[row] = (
            f'"{target.name}" holds {cell}, which may have a decimal mark or a mark between thousands; set '
            "input.decimal_mark"
            if cells.classes[row] == Cell.AMBIGUOUS
            else _misfit(target, cell)
        )
    return flat


def _misfit(target: Target, value: str) -> str:
    return (
        f'"{target.name}" holds {value} where {KIND_WORDS[target.kind]} are expected; correct it, or declare the '
        "column's type in input.column_types"
    )


def _is_whole(floats: Array) -> Array:
    whole: Array = (floats == np.floor(floats)) & (np.abs(floats) <= EXACT_FLOATS)
    return whole


def _nulls(values: pa.Array) -> Array:
    nulls: Array = values.is_null().to_numpy(zero_copy_only=False)
    return nulls
