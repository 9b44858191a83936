"""Reads the files that people write by hand: text, JSON and YAML."""

import io
import json
import re
import unicodedata
from collections import Counter
from typing import Any

import yaml

from .. import storage
from ..errors import InputError

MAX_BYTES = 16 << 20


def read_text(path: str) -> str:
    if not storage.exists(path) or storage.is_folder(path):
        raise InputError(f"there is no file {path}")
    with storage.open_read(path) as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES >> 20} MB, the limit for a config file")
    try:
        # With CR for line ends, a comment in protobuf text would otherwise run to the end of the file.
        text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text (byte {error.start}); save it as UTF-8") from None
    if not text.strip():  # as a failed step leaves it. Taken for the defaults, it would turn the gate off
        raise InputError(f"{path} is empty; check the step that writes it")
    return text


def explain_syntax(text: str) -> str:
    """The end of a message about text that does not parse: a character from a web page that looks like another."""
    lookalike = re.search("[\u00a0\u200b\u2018\u2019\u201c\u201d]", text)
    if not lookalike:
        return ""
    line = text.count("\n", 0, lookalike.start()) + 1
    return f"; line {line} has a {unicodedata.name(lookalike[0]).lower()}, which may need typing again"


def read_document(path: str) -> Any:
    """The content of a `.json` file, or else of a YAML file. A repeated key is an error: one value would be lost."""
    text = read_text(path)
    try:
        if path.lower().endswith(".json"):
            return json.loads(text, object_pairs_hook=_without_repeats, parse_float=_SpeltFloat)
        return yaml.load(text, _Loader)
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        problem = str(error).replace('in "<unicode string>", ', "at ")
        raise InputError(f"{path} does not parse: {problem}{explain_syntax(text)}") from None


def _without_repeats(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f'the key "{key}" is given {count} times in one mapping')
    return dict(pairs)


class _SpeltFloat(float):
    """Prints as it was written, so that a version such as 1.10 survives where text is wanted."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __str__(self) -> str:
        return self._text


class _Loader(yaml.SafeLoader):
    """YAML in which `no`, `02134`, `12:30` and `2024-01-01` stay text, and `1e-3` is a number."""

    yaml_implicit_resolvers = {}  # noqa: RUF012

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        _without_repeats([(key.value, None) for key, _ in node.value if isinstance(key, yaml.ScalarNode)])
        return node


for _tag, _pattern in {
    "null": r"~|null|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"-?(0|[1-9]\d*)",
    "float": r"[-+]?((\d+\.\d*|\.\d+)([eE][-+]?\d+)?|\d+[eE][-+]?\d+)",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"(?:{_pattern})$"), None)
_Loader.add_constructor("tag:yaml.org,2002:float", lambda _, node: _SpeltFloat(node.value))
