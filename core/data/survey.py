"""Learns the features' types: from the first rows, and where that is not enough by reading ahead."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pyarrow as pa

from ..errors import InputError
from .arrow_values import flatten
from .cells import find_clash
from .conversion import Source, weigh
from .decoder import Decoder
from .features import Evidence, FeatureType, find_column
from .options import CSV_FORMATS
from .parts import Part
from .request import ReadRequest

SAMPLE_ROWS = 1000
SETTLING_BYTES = 1 << 30  # of the files as stored. Past this, a value that does not fit is a faulty row

_SAMPLE = ReadRequest((), batch_rows=SAMPLE_ROWS)
_SAMPLE_FILES = 16
_SCANNING_THREADS = 4
_SCAN = ReadRequest((), batch_rows=1 << 16, batch_bytes=4 << 20)


def survey(parts: Sequence[Part], data_format: str) -> tuple[str, dict[str, FeatureType]] | None:
    """The format, which for records may be left open, and the features of the first rows. None if there are no rows."""
    if parts[0].is_table:
        types = _survey_tables(parts)
        return None if types is None else (data_format, types)
    from .examples import survey_records

    records: list[bytes] = []
    for rank, part in enumerate(parts):
        records += part.first_records(_SAMPLE)
        if records and (len(records) >= SAMPLE_ROWS or rank >= _SAMPLE_FILES or sum(map(len, records)) > 1 << 24):
            break
    return survey_records(records, data_format) if records else None


def _survey_tables(parts: Sequence[Part]) -> dict[str, FeatureType] | None:
    evidence: dict[str, Evidence] = defaultdict(Evidence)
    count, unread = 0, []
    for rank, part in enumerate(parts):
        for rows in part.rows(None, _SAMPLE):
            earlier = set(evidence)
            for name, source in rows.columns.items():
                evidence[find_column(name, earlier) or name] += weigh(source)
            count += len(rows.positions)
            unread += [f"{part.origin.place(position)}: {problem}" for position, problem in rows.unread.items()]
            if len(rows.positions) or len(unread) > 10 * SAMPLE_ROWS:
                break
        if count >= SAMPLE_ROWS or (rank >= _SAMPLE_FILES and count) or len(unread) > 10 * SAMPLE_ROWS:
            break
    if unread and not count:
        raise InputError(unread[0])
    return {name: found.feature_type() for name, found in evidence.items()} if count else None


def settle_columns(
    parts: Sequence[Part], types: Mapping[str, FeatureType], names: Collection[str]
) -> dict[str, FeatureType]:
    """The types of those of these columns that later rows could change."""
    open_names = sorted(name for name in names if name not in types or _could_change(types[name]))
    if not open_names:
        return {}
    budgets = [SETTLING_BYTES - before for before in itertools.accumulate((part.size for part in parts), initial=0)]
    in_reach = [budget for budget in budgets if budget >= 0]
    evidence: dict[str, Evidence] = defaultdict(Evidence)
    doubts: dict[str, str] = {}
    with ThreadPoolExecutor(_SCANNING_THREADS) as threads:
        for found, doubted in threads.map(_scan, parts, in_reach, itertools.repeat(open_names)):
            doubts = doubted | doubts
            for name in found:
                evidence[name] += found[name]
    settled = {name: _settled(types.get(name), found) for name, found in evidence.items()}
    for name, known in settled.items():
        if name in doubts and known.kind == "float":
            raise InputError(doubts[name])
        if not known.seen and budgets[-1] < 0 and getattr(parts[0], "format", "") in CSV_FORMATS:
            settled[name] = FeatureType("bytes", settled=True)  # else each worker would guess from its own cells
    return settled


def _scan(part: Part, budget: int, names: Sequence[str]) -> tuple[dict[str, Evidence], dict[str, str]]:
    """What these columns of one part hold, and the doubt about each that would lose a name by being read as floats."""
    evidence: dict[str, Evidence] = defaultdict(Evidence)
    doubts = {}
    for rows in part.rows(names, ReadRequest(()) if part.has_schema else _SCAN):
        for name, source in rows.columns.items():
            if source.decimal_mark is not None:
                source = replace(source, array=source.array.unique())
                if clash := find_clash(source.array):
                    doubts[name] = (
                        f'{part.origin.name}: "{name}" holds both {clash[0]} and {clash[1]}, which are one number but '
                        "may be two names; declare it as text or float in input.column_types"
                    )
            evidence[name] += weigh(source)
        if rows.progress > budget or (part.has_schema and all(map(_is_fixed, rows.columns.values()))):
            break
    return evidence, doubts


def settle_features(parts: Sequence[Part], decoder: Decoder) -> dict[str, FeatureType]:
    """The types of the requested features that the sample of records lacks, each from its first value."""
    unseen = tuple(
        name for name in decoder.request.columns if name not in decoder.types or not decoder.types[name].seen
    )
    types: dict[str, FeatureType] = {}
    budget = SETTLING_BYTES
    for part in parts if unseen else ():
        for batch, progress in part.parse_records(replace(decoder, request=ReadRequest(unseen))):
            for name, column in batch.columns.items():
                if len(column.values):
                    types.setdefault(name, FeatureType(column.kind, bool(column.lengths.max() > 1), settled=True))
            if len(types) == len(unseen) or progress > budget:
                return types
        budget -= part.size
    return types


def _could_change(known: FeatureType) -> bool:
    return not (known.declared or known.settled or (known.seen and known.kind == "bytes"))


def _is_fixed(source: Source) -> bool:
    """Whether, in a file with a schema, the rest of this column can tell no more than its start."""
    values, _ = flatten(source.array)
    may_be_long = pa.types.is_uint64(values.type) or pa.types.is_decimal(values.type)
    if values.null_count == len(values) or may_be_long or pa.types.is_union(values.type):
        return False
    return not pa.types.is_floating(values.type) or weigh(source).fractions > 0


def _settled(known: FeatureType | None, evidence: Evidence) -> FeatureType:
    if known is not None and known.seen:  # typed text among numbers is the fault, however much of it there is
        evidence = replace(evidence, texts=0)
    return evidence.feature_type(settled=True)
