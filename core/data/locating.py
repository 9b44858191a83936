"""Finds the files that a path means, and their format."""

import json
import os
import re
from collections.abc import Sequence

from .. import storage
from ..config.input_pb2 import InputOptions
from ..errors import InputError, suggest
from ..storage import FileInfo
from .checksums import HEADER_BYTES, record_length
from .patterns import match
from .selection import check_selection
from .streams import COMPRESSION_SUFFIX, read_head

TFRECORD = "tfrecord"  # of records that have yet to be looked at

_FORMAT_OF_SUFFIX = {
    "tfrecord": TFRECORD,
    "tfrecords": TFRECORD,
    "tfrec": TFRECORD,
    "parquet": "parquet",
    "pq": "parquet",
    "csv": "csv",
    "tsv": "tsv",
    "tab": "tsv",
    "jsonl": "jsonl",
    "ndjson": "jsonl",
    "json": "jsonl",
    "txt": "text",
}
_SHARD_NUMBER = re.compile(r"[-.]\d+(-of-\d+)?$")
_TABLE_LOGS = ("_delta_log", ".hoodie")


def find_files(locations: Sequence[str], split: str) -> list[FileInfo]:
    """Each file once, however many paths and links lead to it, in the order of the locations and then of the names."""
    files: dict[str, FileInfo] = {}
    for location in locations:
        if storage.is_folder(location):
            found = _folder_files(location, split)
            check_selection([file.path for file in found], "*")
        elif split:
            raise InputError(f"{location} is not a TFX Examples artifact; remove input.split")
        else:
            found = _matching_files(location)
            check_selection([file.path for file in found], _name(location))
        if not found:
            raise InputError(f"no data file matches {location}; check the path, which may be a file, pattern or folder")
        for file in found:
            files.setdefault(file.path if storage.is_remote(file.path) else os.path.realpath(file.path), file)
    return list(files.values())


def _matching_files(pattern: str) -> list[FileInfo]:
    """A name that is not data's counts only where the pattern spells it out."""
    matches, spelt = match(pattern), pattern.split("/")
    kept = [file for file in matches if all(_is_data(part) or part in spelt for part in file.path.split("/"))]
    return kept or matches


def _folder_files(folder: str, split: str) -> list[FileInfo]:
    below = {file: storage.relative(file.path, folder).split("/") for file in storage.list_files(folder)}
    if log := next((parts[0] for parts in below.values() if parts[0] in _TABLE_LOGS), None):
        raise InputError(
            f"{folder} is a table with a log ({log}), so its files include rows that were changed or deleted since; "
            "export it to plain Parquet files"
        )
    below = {file: parts for file, parts in below.items() if all(map(_is_data, parts))}
    subfolders = sorted({parts[0] for parts in below.values() if len(parts) > 1})
    splits = {name.removeprefix("Split-"): name for name in subfolders if name.startswith("Split-")}
    if not splits and {"train", "eval"} <= set(subfolders):  # as TFX wrote them before 0.29
        splits = {name: name for name in subfolders}
    if splits or split:
        split = split or "eval"
        if split not in splits:
            raise InputError(f'{folder} has no split "{split}"; {suggest(split, splits)} (input.split)')
        return _folder_files(storage.join(folder, splits[split]), "")
    # Subfolders may be training data as well as more of the same, unless they are named as partitions are.
    if unclear := [name for name in subfolders if "=" not in name]:
        raise InputError(
            f'{folder} has subfolders, such as "{unclear[0]}"; name the one to read, or give a pattern for the files'
        )
    return list(below)


def _name(path: str) -> str:
    return path.rsplit("/", 1)[-1]


def _is_data(name: str) -> bool:
    return not name.startswith((".", "_", "beam-temp-"))  # _SUCCESS, .crc files, a writer's leftovers


def find_format(files: Sequence[FileInfo], options: InputOptions) -> str:
    if options.format:
        return options.format
    suffixes = {_suffix(file.path): file.path for file in reversed(files) if file.size or _suffix(file.path)}
    named = {_FORMAT_OF_SUFFIX[suffix]: path for suffix, path in suffixes.items() if suffix in _FORMAT_OF_SUFFIX}
    checks_itself = set(named) <= {TFRECORD, "parquet"}  # whereas any file at all would pass for text
    unnamed = {suffix: path for suffix, path in suffixes.items() if suffix not in _FORMAT_OF_SUFFIX}
    others = [path for suffix, path in unnamed.items() if suffix.isalpha() or not checks_itself]
    if named and len(named) + len(others) > 1:
        one, other, *_ = *named.values(), *others
        raise InputError(
            f"{one} and {other} are in different formats; give a pattern for the data alone, or set input.format"
        )
    for file in files:
        head = read_head(file.path, 64)
        if record_length(head[:HEADER_BYTES]) is not None:
            return TFRECORD
        if head.startswith(b"PAR1"):
            return "parquet"
        if head.startswith(b"PK\x03\x04"):
            raise InputError(f"{file.path} is a zip archive or a workbook; unpack it, or save it as CSV")
        if head and named:
            break
        if head.decode(json.detect_encoding(head), "replace").lstrip().startswith("{"):
            return "jsonl"
        if head:
            raise InputError(
                f"{file.path} is damaged, or in a format that neither its name nor its first bytes tell; "
                "if it is whole, set input.format"
            )
    return next(iter(named), TFRECORD)


def _suffix(path: str) -> str:
    name = _SHARD_NUMBER.sub("", COMPRESSION_SUFFIX.sub("", _name(path)))
    return name.rpartition(".")[2].lower() if "." in name else ""
