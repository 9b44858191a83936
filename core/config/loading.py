"""An EvalConfig from a file, a dictionary or a message. An unknown field is an error."""

import json
import os
import re
from collections.abc import Mapping
from typing import Any

from google.protobuf import json_format, text_format
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from ..errors import InputError, suggest
from .config_pb2 import DESCRIPTOR, EvalConfig
from .documents import explain_syntax, read_document, read_text

ConfigSource = str | os.PathLike[str] | Mapping[str, Any] | Message | None

_MAX_VALUES = 1_000_000  # YAML aliases let a small file stand for a huge one


def load_config(source: ConfigSource) -> EvalConfig:
    """A fresh config. A message may be ours or TFMA's; a file is JSON or YAML by its ending, else protobuf text."""
    if source is None:
        return EvalConfig()
    if isinstance(source, Message):
        return _from_message(source)
    if isinstance(source, Mapping):
        return _from_document(source, "the config")
    path = os.fspath(source)
    if path.lower().endswith((".json", ".yaml", ".yml")):
        return _from_document(read_document(path), path)
    return _from_text(read_text(path), path)


def _from_message(message: Message) -> EvalConfig:
    if message.DESCRIPTOR.name != "EvalConfig":
        raise InputError(f"the config must be an EvalConfig, not a {message.DESCRIPTOR.name}")
    config = EvalConfig.FromString(message.SerializeToString())
    size = config.ByteSize()
    config.DiscardUnknownFields()
    if config.ByteSize() != size:
        raise InputError("the config has fields that TFMA 0.52 does not; write it as text to see their names")
    return config


def _from_text(text: str, path: str) -> EvalConfig:
    try:
        return text_format.Parse(text, EvalConfig())
    except text_format.ParseError as error:
        message = str(error)
        if unknown := re.search(r'Message type "(.+)" has no field named "(.+)"', message):
            owner = DESCRIPTOR.pool.FindMessageTypeByName(unknown[1])
            message = f'{owner.name} has no field "{unknown[2]}"; {suggest(unknown[2], owner.fields_by_name)}'
        else:
            message = message.split(" : ", 1)[-1] + explain_syntax(text)
        raise InputError(f"{path}, line {error.GetLine()}: {message}") from None


def _from_document(document: Any, origin: str) -> EvalConfig:
    if isinstance(document, Mapping) and "evalConfig" in document:  # an evaluation's own eval_config.json
        document = document["evalConfig"]
    try:
        return json_format.ParseDict(_Canonical().message(document, EvalConfig.DESCRIPTOR, ""), EvalConfig())
    except (ValueError, json_format.ParseError) as error:
        problem = re.sub(r"Failed to parse \w+ field: ", "", str(error))  # once for each level; the place follows
        raise InputError(f"{origin}: {problem}") from None


class _Canonical:
    """Rewrites a document as people write it into protobuf's JSON form, guided by the schema."""

    def __init__(self) -> None:
        self._values = 0

    def message(self, document: Any, descriptor: Any, place: str) -> Any:
        if descriptor.file.name == "google/protobuf/wrappers.proto":
            wrapped = document["value"] if isinstance(document, Mapping) and set(document) == {"value"} else document
            return self._single(wrapped, descriptor.fields[0], place)
        if isinstance(document, list | tuple) and [field.is_repeated for field in descriptor.fields] == [True]:
            document = {descriptor.fields[0].name: document}  # `class_ids: [0, 1]`
        if not isinstance(document, Mapping):
            raise ValueError(f"{place or 'the top level'} must be a mapping of {descriptor.name}'s fields")
        result = {}
        for name, value in document.items():
            field = descriptor.fields_by_name.get(name) or descriptor.fields_by_camelcase_name.get(name)
            if field is None:
                nearest = suggest(str(name), descriptor.fields_by_name)
                raise ValueError(f'{descriptor.name} has no field "{name}"; {nearest} ({place or "top level"})')
            if field.name in result:
                raise ValueError(f'"{field.name}" is given twice, in two spellings ({place or "top level"})')
            result[field.name] = self._field(value, field, f"{place}.{field.name}".lstrip("."))
        return result

    def _field(self, value: Any, field: Any, place: str) -> Any:
        if field.message_type and field.message_type.GetOptions().map_entry:
            if not isinstance(value, Mapping):
                raise ValueError(f"{place} must be a mapping")
            entry = field.message_type.fields_by_name["value"]
            return {str(key): self._single(item, entry, f'{place}["{key}"]') for key, item in value.items()}
        if field.is_repeated:
            items = value if isinstance(value, list | tuple) else [value]
            return [self._single(item, field, f"{place}[{index}]") for index, item in enumerate(items)]
        return self._single(value, field, place)

    def _single(self, value: Any, field: Any, place: str) -> Any:
        self._values += 1
        if self._values > _MAX_VALUES:
            raise ValueError(f"it holds more than {_MAX_VALUES:,} values, the limit for a config")
        if value is None:
            # Protobuf would read it as unset, and a threshold whose lines lost their indent would vanish.
            raise ValueError(f"{place} has no value; give one ({{}} for an empty section) or remove it")
        if field.message_type:
            return self.message(value, field.message_type, place)
        if field.full_name == "graphgate.MetricConfig.config" and isinstance(value, Mapping):
            return json.dumps(dict(value))
        if field.type == FieldDescriptor.TYPE_STRING:
            if isinstance(value, bool) or not isinstance(value, str | int | float | os.PathLike):
                raise ValueError(f"{place} must be text; put it in quotes")
            return str(value)
        if field.type == FieldDescriptor.TYPE_BOOL and isinstance(value, str):
            return {"yes": True, "no": False}.get(value.lower(), value)
        if field.enum_type and isinstance(value, str) and value not in field.enum_type.values_by_name:
            raise ValueError(f'"{value}" is unknown; {suggest(value, field.enum_type.values_by_name)} ({place})')
        return value
