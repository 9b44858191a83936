"""Refuses a folder or pattern whose names show that it holds some rows twice, or lacks some."""

import re
from collections import defaultdict
from collections.abc import Collection
from fnmatch import fnmatchcase

from ..errors import InputError
from .streams import COMPRESSION_SUFFIX

_SHARD = re.compile(r"(?P<stem>.*-)(?P<number>\d+)-of-(?P<count>\d+)(?P<ending>[^/]*)")
# As editors, browsers and file managers name a copy.
_COPY = re.compile(r"(~|\.(bak|orig|old|tmp))$|( \(\d+\)|( -)? [Cc]opy( \d+)?)(?=(\.\w+)*$)")
_WAY_OUT = "or name the files to read one by one"


def check_selection(paths: Collection[str], name_pattern: str) -> None:
    """`name_pattern` is what chose the files' names, which may leave shards out on purpose."""
    _refuse_copies(paths)
    _refuse_broken_series(paths, name_pattern)


def _refuse_copies(paths: Collection[str]) -> None:
    by_original: dict[str, str] = {}
    for path in paths:
        first = by_original.setdefault(COMPRESSION_SUFFIX.sub("", _COPY.sub("", path)), path)
        if first != path and (not _COPY.search(first) or not _COPY.search(path)):
            raise InputError(
                f"{first} and {path} look like one file and its copy, whose rows would count twice; remove one, "
                f"{_WAY_OUT}"
            )


def _refuse_broken_series(paths: Collection[str], name_pattern: str) -> None:
    series = defaultdict(list)
    for shard in filter(None, map(_SHARD.fullmatch, paths)):
        series[shard["stem"], shard["ending"]].append(shard)
    for (stem, ending), shards in series.items():
        first, count = shards[0], int(shards[0]["count"])
        if other := next((shard for shard in shards if int(shard["count"]) != count), None):
            raise InputError(
                f"{first[0]} and {other[0]} were written by different runs; remove the older run's files, {_WAY_OUT}"
            )
        numbers = {int(shard["number"]) for shard in shards}
        start = 1 if count in numbers else 0
        # Only the first gap is looked at: a pattern that leaves it out has chosen its shards.
        gap = next((number for number in range(start, start + count) if number not in numbers), None)
        absent = f"{stem}{gap or 0:0{len(first['number'])}}-of-{first['count']}{ending}"
        if gap is not None and fnmatchcase(absent.rpartition("/")[2], name_pattern):
            raise InputError(
                f"{absent} is missing: there are {len(numbers)} of its {count} shards; write or copy them again, "
                f"{_WAY_OUT}"
            )
