"""Finds the files that a path means, and their format."""

import json
import re
from collections.abc import Sequence

from .. import storage
from ..config.input_pb2 import InputOptions
from ..errors import InputError, suggest
from ..storage import FileInfo
from .checksums import HEADER_BYTES, record_length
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
_SHARD_NUMBER = re.compile(r"-\d+(-of-\d+)?$")


def find_files(locations: Sequence[str], split: str) -> list[FileInfo]:
    """Each file once, in the order of the locations and then of the names."""
    files: dict[str, FileInfo] = {}
    for location in locations:
        if storage.is_folder(location):
            found = _folder_files(location, split)
        elif split:
            raise InputError(f"{location} is not a TFX Examples artifact; remove input.split")
        else:
            matches = storage.match(location)
            found = [file for file in matches if _is_data(_name(file.path))] or matches
        if not found:
            raise InputError(f"no data file matches {location}; check the path, which may be a file, pattern or folder")
        for file in found:
            files.setdefault(storage.absolute(file.path), file)
    return list(files.values())


def _folder_files(folder: str, split: str) -> list[FileInfo]:
    below = {file: storage.relative(file.path, folder).split("/") for file in storage.list_files(folder)}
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
    suffixes = {_suffix(file.path): file.path for file in reversed(files)}
    named = {_FORMAT_OF_SUFFIX[suffix]: path for suffix, path in suffixes.items() if suffix in _FORMAT_OF_SUFFIX}
    others = [path for suffix, path in suffixes.items() if suffix.isalpha() and suffix not in _FORMAT_OF_SUFFIX]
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
