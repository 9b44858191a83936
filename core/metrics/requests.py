"""One entry of a config's `metrics`, resolved to a definition and checked arguments."""

import inspect
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..config.config_pb2 import EvalConfig, MetricConfig, MetricsSpec
from ..errors import InputError, suggest
from . import families
from .arguments import FEATURE_ROOTS, allowed, is_neutral
from .registry import DEFINITIONS, Definition

# Configs that TFMA writes name the module of every class. For these packages, we compute the metric ourselves.
_PEER_PACKAGES = ("", "tensorflow_model_analysis", "tensorflow", "tf", "keras", "tf_keras")


@dataclass(frozen=True)
class Request:
    definition: Definition
    arguments: Mapping[str, Any]  # for the definition's builder
    name: str
    label: str = field(compare=False)  # the class and its place in the config, for messages
    top_k: int | None = None
    class_id: int | None = None

    @classmethod
    def of(cls, config: MetricConfig, place: str) -> "Request":
        label, given = f"{config.class_name} ({place})", _parse(config.config, place)
        if config.module.partition(".")[0] not in _PEER_PACKAGES:
            from .custom.loading import custom_definition

            name = _checked({"name": given.pop("name", None)}, {"name": None}, label).get("name")
            try:
                definition = custom_definition(config.module, config.class_name, given, name)
            except InputError as error:
                raise InputError(f"{error} ({place})") from error
            return cls(definition, {}, definition.names[config.class_name], label)

        is_loss = ".losses" in config.module and f"{config.class_name}Loss" in DEFINITIONS
        class_name = f"{config.class_name}Loss" if is_loss else config.class_name
        definition = _built_in(class_name, place)
        name = definition.names[class_name]
        parameters = {**dict.fromkeys(shared_arguments(definition)), **definition.parameters}
        arguments = {**parameters, **_checked(given, parameters, label)}
        for argument, value in arguments.items():
            if value is inspect.Parameter.empty:
                raise InputError(
                    f'{label} needs the argument "{argument}" in its config: {allowed(argument).description}'
                )
        own = {argument: arguments[argument] for argument in definition.parameters}
        return cls(definition, own, arguments["name"] or name, label, arguments.get("top_k"), arguments.get("class_id"))

    @property
    def features(self) -> list[str]:
        """Those that its arguments name."""
        paths = [value for name, value in self.arguments.items() if name.endswith("_key_path") and value]
        keys = [value for name, value in self.arguments.items() if name.endswith("_key") and value]
        return [*keys, *(path[1] for path in paths if path[0] in FEATURE_ROOTS)]


def shared_arguments(definition: Definition) -> tuple[str, ...]:
    """The arguments that planning applies, and the builder never sees."""
    return ("name", "top_k", "class_id") if definition.reads == "decisions" else ("name",)


def _built_in(class_name: str, place: str) -> Definition:
    if class_name in DEFINITIONS:
        return DEFINITIONS[class_name]
    if family := families.LEFT_OUT.get(class_name):
        raise InputError(
            f"{class_name} is not supported, like all {family}; remove it, or write a custom metric ({place})"
        )
    by_result = {name: each for each, definition in DEFINITIONS.items() for name in [definition.names[each]]}
    hint = f'did you mean "{by_result[class_name]}"?' if class_name in by_result else suggest(class_name, DEFINITIONS)
    raise InputError(
        f'there is no metric "{class_name}" (for one of your own, set module); {hint} ({place}.class_name)'
    )


def _parse(text: str, place: str) -> dict[str, Any]:
    text = text.strip()
    try:
        parsed: dict[str, Any] = json.loads(text if text.startswith("{") else f"{{{text}}}")
    except (ValueError, RecursionError) as error:
        example = '"name": "recall_at_3", "top_k": 3'
        raise InputError(f"the arguments are not JSON such as '{example}': {error} ({place}.config)") from None
    return parsed


def _checked(given: Mapping[str, Any], parameters: Mapping[str, Any], label: str) -> dict[str, Any]:
    checked = {}
    for name, written in given.items():
        value = tuple(written) if isinstance(written, list) else written
        if name not in parameters:
            if is_neutral(name, value) or (value is None and name in ("dtype", "num_labels", "label_weights")):
                continue
            raise InputError(f'{label} has no argument "{name}"; {suggest(name, parameters)}')
        if value is not None and not allowed(name).accepts(value):
            raise InputError(f'"{name}" is {json.dumps(written)}, but {label} needs {allowed(name).description}')
        if value is not None or name == "class_aggregation":  # where null means something else than the default
            checked[name] = value
    return checked


def requests_of(config: EvalConfig) -> Iterator[tuple[tuple[int, int], MetricsSpec, Request]]:
    """Each with the position of its spec, and its own in the spec."""
    for index, spec in enumerate(config.metrics_specs):
        for position, metric in enumerate(spec.metrics):
            yield (index, position), spec, Request.of(metric, f"metrics_specs[{index}].metrics[{position}]")
