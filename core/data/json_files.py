"""Reads JSON Lines files."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from ..config.input_pb2 import InputOptions
from ..errors import InputError
from .arrow_values import from_python
from .conversion import Source
from .lines import filled_lines, read_lines
from .options import record_limit
from .request import ReadRequest, Share
from .streams import open_text
from .tables import Rows, choose_columns

Path = tuple[str, ...]  # the keys that lead to a value

_ROWS_TO_LEARN_FROM = 32
_BLOCK_BYTES = 512 << 10  # parsing is most of the work on this format, so Arrow spreads the blocks over the cores


def read_jsonl(
    path: str, options: InputOptions, names: Sequence[str] | None, request: ReadRequest, share: Share
) -> Iterator[Rows]:
    parser = _Parser(path, names)
    with open_text(path, options.encoding) as content:
        for run in read_lines(content, request, share, record_limit(options)):
            lines, positions = filled_lines(run)
            if run.first_row == 0 and len(lines) and _opens_document(lines[0].as_py()):
                raise InputError(
                    f"{path} is one JSON document, not JSON Lines; write one object on each line, as pandas does with "
                    'to_json(orient="records", lines=True)'
                )
            columns, unread = parser.parse(lines)
            sources = {name: Source(array) for name, array in columns.items()}
            faults = {int(positions[row]): problem for row, problem in unread.items()}
            yield Rows(sources, np.delete(positions, list(unread)), faults, run.progress)


def _opens_document(line: bytes) -> bool:
    return line.strip() == b"{" or line.lstrip().startswith(b"[")


class _Parser:
    """Arrow parses the wanted keys as the types last seen. Where that fails, Python reads the run and sees anew."""

    def __init__(self, path: str, names: Sequence[str] | None) -> None:
        self._path = path
        self._names = names
        self._fields: dict[str, tuple[Path, pa.DataType]] | None = None

    def parse(self, lines: pa.Array) -> tuple[dict[str, pa.Array], dict[int, str]]:
        if self._names:
            if self._fields is None:
                self._parse_in_python(lines[:_ROWS_TO_LEARN_FROM])
            if (columns := self._parse_in_arrow(lines)) is not None:
                return columns, {}
        return self._parse_in_python(lines)

    def _parse_in_arrow(self, lines: pa.Array) -> dict[str, pa.Array] | None:
        if not pc.all(pc.match_substring_regex(lines, r"^\s*\{")).as_py():  # Arrow would take `null` for an object
            return None
        fields = self._fields or {}
        # A key that has not shown yet is expected to be null, so that its first value is noticed.
        unseen = [name for name in self._names or () if name not in fields]
        expected = {path: pa.null() for name in unseen for path in ((name,), tuple(name.split(".")))}
        expected |= dict(fields.values())
        whole = pa.LargeListArray.from_arrays([0, len(lines)], lines)
        data = pc.binary_join(whole, pa.scalar(b"\n", lines.type))[0].as_buffer()
        block = max(_BLOCK_BYTES, pc.max(pc.binary_length(lines)).as_py() + 1)  # no line may span three blocks
        try:
            table = pyarrow.json.read_json(
                pa.BufferReader(data),
                pyarrow.json.ReadOptions(block_size=block),
                pyarrow.json.ParseOptions(
                    explicit_schema=pa.schema(_nest(expected)), unexpected_field_behavior="ignore"
                ),
            )
        except pa.ArrowException:
            return None
        if table.num_rows != len(lines):
            return None
        return {name: _descend(table, path) for name, (path, _) in fields.items()}

    def _parse_in_python(self, lines: pa.Array) -> tuple[dict[str, pa.Array], dict[int, str]]:
        objects, unread = [], {}
        for row, line in enumerate(lines.to_pylist()):
            try:
                value = json.loads(line.decode(), strict=False, object_pairs_hook=self._without_repeats)
                if isinstance(value, dict):
                    objects.append(dict(_leaves(value, mark_objects=bool(self._names))))
                else:
                    unread[row] = "the line is not a JSON object; write one object on each line"
            except UnicodeDecodeError:
                unread[row] = "the line is not UTF-8; set input.encoding"
            except (ValueError, RecursionError) as error:
                unread[row] = f"the line is not valid JSON ({getattr(error, 'msg', error)}); correct it"
        paths = list(dict.fromkeys(path for leaves in objects for path in leaves))
        chosen = choose_columns(self._names, [".".join(path) for path in paths], self._path)
        columns = {
            name: from_python([leaves.get(paths[index]) for leaves in objects]) for name, index in chosen.items()
        }
        seen = {name: (paths[index], columns[name].type) for name, index in chosen.items()}
        self._fields = (self._fields or {}) | {
            name: (path, pa.null() if pa.types.is_union(given) or pa.types.is_struct(given) else given)
            for name, (path, given) in seen.items()
        }
        return columns, unread

    def _without_repeats(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        """Python would keep the last of a wanted key's values."""
        merged = dict(pairs)
        if len(merged) < len(pairs):
            wanted = {key for name in self._names or () for key in (name, *name.split("."))}
            for key, count in Counter(key for key, _ in pairs).items():
                if count > 1 and key in wanted:
                    raise ValueError(f'it has "{key}" {count} times')
        return merged


def _leaves(value: dict[str, Any], mark_objects: bool, above: Path = ()) -> Iterator[tuple[Path, Any]]:
    for key, inner in value.items():
        if isinstance(inner, dict):
            yield from _leaves(inner, mark_objects, (*above, key))
            if mark_objects:  # so that an object where a value is wanted is a fault, and not a gap
                yield (*above, key), {}
        else:
            yield (*above, key), inner


def _nest(types: dict[Path, pa.DataType]) -> list[tuple[str, pa.DataType]]:
    fields = []
    for key in dict.fromkeys(path[0] for path in types):
        inner = {path[1:]: given for path, given in types.items() if path[0] == key}
        fields.append((key, inner[()] if () in inner else pa.struct(_nest(inner))))
    return fields


def _descend(table: pa.Table, path: Path) -> pa.Array:
    array = table.column(path[0]).combine_chunks()
    for key in path[1:]:
        array = pc.struct_field(array, [key]) if pa.types.is_struct(array.type) else pa.nulls(len(array))
    return array
