"""A Pipeline from a YAML or JSON file. A step's keys are its component's fields, checked against their types."""

import dataclasses
import os
import types
import typing
from collections.abc import Collection, Mapping
from typing import Any

from ...components.evaluator import Evaluator
from ...components.exporter import Exporter
from ...components.pusher import Pusher
from ...components.validator import Validator
from ...core import storage
from ...core.config.documents import read_document
from ...core.config.input_pb2 import InputOptions
from ...core.config.loading import load_config
from ...core.errors import InputError, suggest
from ...core.models.locating import is_import_path
from .pipeline import Pipeline
from .wiring import From, LatestPushed, Step

_COMPONENTS: dict[str, type] = {"export": Exporter, "validate": Validator, "evaluate": Evaluator, "push": Pusher}
_REFERENCES = {"from": From, "latest_pushed": LatestPushed}
# What a file may give for the fields whose annotations do not say, mostly as they also take live objects.
_HINTS: dict[str, Any] = {
    "source": os.PathLike,
    "examples": os.PathLike | list[os.PathLike[str]],
    "preprocessing": os.PathLike,
    "op_libraries": list[os.PathLike[str]],
    "label_type": str,
    "input_options": InputOptions,
}
_WORDS = {str: "text", bool: "true or false", int: "a whole number", float: "a number", os.PathLike: "a path"}


class _Mismatch(Exception):
    """A value is not of the type wanted, which the message puts in words."""


def load_pipeline(path: str | os.PathLike[str]) -> Pipeline:
    """Relative paths in the file start from the file's own folder."""
    file = storage.absolute(os.fspath(path))
    document = read_document(file)
    try:
        return _Reader(file.rpartition("/")[0] or "/").pipeline(document)
    except InputError as error:
        raise InputError(f"{os.fspath(path)}: {error}") from None


@dataclasses.dataclass
class _Reader:
    folder: str

    def pipeline(self, document: Any) -> Pipeline:
        _check_keys(document, ["root", "steps", "beam_args"], ["root", "steps"], "the top level")
        if not isinstance(document["steps"], Mapping):
            raise InputError("steps must be a mapping from each step's name to its settings")
        return Pipeline(
            self._field(document["root"], os.PathLike, "root"),
            {str(name): self._step(str(name), body) for name, body in document["steps"].items()},
            self._field(document.get("beam_args", []), list[str], "beam_args"),
        )

    def _step(self, name: str, body: Any) -> Step:
        if not isinstance(body, Mapping):
            raise InputError(f"steps.{name} must be a mapping of settings")
        kind = str(body.get("component", name))
        if kind not in _COMPONENTS:
            hint = suggest(kind, _COMPONENTS)
            raise InputError(
                f'"{kind}" is not a component; {hint} (steps.{name}.component, by default the step\'s name)'
            )
        settings = {key: value for key, value in body.items() if key != "component"}
        return typing.cast(Step, self._component(settings, _COMPONENTS[kind], f"steps.{name}"))

    def _component(self, body: Any, kind: Any, place: str) -> Any:
        fields = dataclasses.fields(kind)
        required = [f.name for f in fields if f.default is f.default_factory is dataclasses.MISSING]
        _check_keys(body, [field.name for field in fields], required, place)
        hints = {field.name: _HINTS.get(field.name, field.type) for field in fields}
        values = {key: self._field(value, hints[key], f"{place}.{key}") for key, value in body.items()}
        try:
            return kind(**values)
        except InputError as error:
            raise InputError(f"{error} ({place})") from None

    def _field(self, value: Any, hint: Any, place: str) -> Any:
        if value is None:  # taken as unset, a baseline whose line lost its indent would vanish
            raise InputError(f"{place} has no value; give one or remove it")
        try:
            return self._convert(value, hint, place)
        except _Mismatch as mismatch:
            raise InputError(f"{place} must be {mismatch}") from None

    def _convert(self, value: Any, hint: Any, place: str) -> Any:
        kind, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
        for key, reference in _REFERENCES.items():
            if isinstance(value, Mapping) and list(value) == [key] and not _is_list(kind):
                return reference(self._field(value[key], str, f"{place}.{key}"))
        if kind is Any:
            return value
        if kind is InputOptions:
            return load_config({"input": value}).input
        if kind in (typing.Union, types.UnionType):
            return self._either(value, arguments, place)
        if kind in (Mapping, dict):
            if not isinstance(value, Mapping):
                raise _Mismatch("a mapping")
            if arguments[1] is Any:
                return value
            return {str(key): self._field(item, arguments[1], f"{place}.{key}") for key, item in value.items()}
        if _is_list(kind):
            if not isinstance(value, list):
                return [self._convert(value, arguments[0], place)]
            return [self._field(item, arguments[0], f"{place}[{index}]") for index, item in enumerate(value)]
        return self._scalar(value, kind)

    def _either(self, value: Any, hints: Collection[Any], place: str) -> Any:
        takes_path = any((typing.get_origin(hint) or hint) is os.PathLike for hint in hints)
        wanted = []
        for hint in hints:
            try:
                return self._convert(value, os.PathLike if takes_path and hint is str else hint, place)
            except _Mismatch as mismatch:
                wanted.append(str(mismatch))
        raise _Mismatch(" or ".join(dict.fromkeys(filter(None, wanted))))

    def _scalar(self, value: Any, kind: Any) -> Any:
        is_number = isinstance(value, int | float) and not isinstance(value, bool)
        if kind in (str, os.PathLike) and (is_number or isinstance(value, str)):
            return str(value) if kind is str else self._path(str(value))
        if kind is bool and str(value).lower() in ("true", "false", "yes", "no"):
            return str(value).lower() in ("true", "yes")
        if is_number and (kind is float or (kind is int and isinstance(value, int))):
            return kind(value)
        raise _Mismatch(_WORDS.get(kind, ""))

    def _path(self, text: str) -> str:
        if not text:
            raise _Mismatch("a path")
        text = os.path.expanduser(text)
        if storage.is_remote(text) or os.path.isabs(text) or is_import_path(text):
            return text
        return storage.absolute(storage.join(self.folder, text.removeprefix("./")))


def _is_list(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Collection) and not issubclass(kind, str | bytes | Mapping)


def _check_keys(body: Any, known: Collection[str], required: Collection[str], place: str) -> None:
    if not isinstance(body, Mapping):
        raise InputError(f"{place} must be a mapping with {' and '.join(required)}")
    for key in body:
        if key not in known:
            raise InputError(f'there is no setting "{key}"; {suggest(str(key), known)} ({place})')
    for key in required:
        if key not in body:
            raise InputError(f'"{key}" is missing ({place})')
