"""Finds the files that a pattern names, on a disk or a store alike."""

import fnmatch
import glob
import os
import re
from collections.abc import Sequence

from ..storage import FileInfo, file_info, is_folder, is_remote, list_files, list_objects

_WILDCARD = re.compile(r"[*?\[]")


def match(pattern: str) -> list[FileInfo]:
    """The files that a pattern names, sorted; for a folder, those under it.

    What exists under its literal name is not a pattern: neither `a[1].csv`, nor the folder in `run[1]/*.csv`.
    """
    pattern = os.fspath(pattern)
    if info := file_info(pattern):
        return [info]
    if is_folder(pattern):
        return list_files(pattern)
    parts = pattern.split("/")
    wild = [index for index, part in enumerate(parts) if _WILDCARD.search(part)]
    if not wild:
        return []
    first = next(index for index in wild if index == wild[-1] or not is_folder("/".join(parts[: index + 1])))
    base = "".join(f"{part}/" for part in parts[:first])
    if is_remote(pattern):
        listed = list_objects(base + _WILDCARD.split(parts[first])[0])
        return sorted(info for info in listed if _matches(info.path[len(base) :].split("/"), parts[first:]))
    paths = glob.iglob(glob.escape(base) + "/".join(parts[first:]), recursive=True)
    return sorted({info for path in paths if (info := file_info(path))})


def _matches(names: Sequence[str], patterns: Sequence[str]) -> bool:
    """The rules of `glob`, for an object's name: `**` spans folders, and no wildcard matches a leading dot."""
    if not names or not patterns:
        return not names and not patterns
    hidden = names[0].startswith(".") and not patterns[0].startswith(".")
    if patterns[0] == "**":
        rest = patterns[1:]
        return _matches(names, rest) or (not hidden and (_matches(names[1:], rest) or _matches(names[1:], patterns)))
    return not hidden and fnmatch.fnmatchcase(names[0], patterns[0]) and _matches(names[1:], patterns[1:])
