"""Adds graphgate's components to the Kubeflow pipeline that is being defined."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from google.protobuf import json_format
from google.protobuf.message import Message
from kfp import dsl
from kfp.dsl.pipeline_channel import PipelineChannel

from ....components.evaluator import Evaluator
from ....components.exporter import Exporter
from ....components.validator import Validator
from ....core.config.loading import load_config
from ....core.errors import InputError, suggest
from . import components


@dataclass(frozen=True)
class Tasks:
    """Call its methods, with keywords, inside a `@dsl.pipeline` function. `image` has graphgate[kfp] installed.

    Beside a component's inputs, a method takes the other fields of graphgate's component of that name, as constants.
    """

    image: str
    beam_args: Sequence[str] = ()

    def export(self, **arguments: Any) -> dsl.PipelineTask:
        """Inputs: source, examples, label. Output: model."""
        return self._add(components.export, arguments, Exporter)

    def latest_pushed(self, **arguments: Any) -> dsl.PipelineTask:
        """Inputs: model, destination. Outputs: baseline (empty before the first push), and replaces for the push."""
        return self._add(components.latest_pushed, arguments)

    def validate(self, **arguments: Any) -> dsl.PipelineTask:
        """Inputs: model, examples, baseline or baseline_model. Outputs: blessed, reason, validation, report."""
        return self._add(components.validate, arguments, Validator)

    def evaluate(self, **arguments: Any) -> dsl.PipelineTask:
        """Inputs: model, examples, baseline or baseline_model, config, label, validation.

        Outputs: blessed, reason, evaluation, metrics, report, summary.
        """
        if isinstance(arguments.get("config"), Mapping | Message):
            arguments["config"] = json_format.MessageToDict(load_config(arguments["config"]))
        return self._add(components.evaluate, arguments, Evaluator)

    def push(self, **arguments: Any) -> dsl.PipelineTask:
        """Inputs: model, validation, evaluation, destination, replaces. Outputs: blessed, reason, path."""
        return self._add(components.push, arguments)

    def _add(self, function: Callable[..., Any], arguments: Mapping[str, Any], step: Any = None) -> dsl.PipelineTask:
        component = dsl.component(function, base_image=self.image, install_kfp_package=False)
        input_names = set(component.component_spec.inputs) - {"settings"}
        setting_names = {"input_options", *(field.name for field in fields(step))} if step else set()
        inputs: dict[str, Any] = {"beam_args": list(self.beam_args)}
        settings = {}
        for name, value in arguments.items():
            place = f"{function.__name__}({name}=...)"
            if name not in input_names | setting_names:
                raise InputError(f"{place} is unknown; {suggest(name, input_names | setting_names)}")
            if value is None:
                continue
            if name in input_names and not isinstance(value, Mapping):
                inputs[name] = os.fspath(value) if isinstance(value, os.PathLike) else value
            elif isinstance(value, PipelineChannel):
                raise InputError(f"{place} is fixed when the pipeline is compiled; give a constant")
            else:
                settings[name] = value
        if step:
            # As text, because KFP turns the whole numbers in a dictionary into floats.
            inputs["settings"] = json.dumps(settings, sort_keys=True, default=os.fspath)
        # KFP's cache goes by paths, so it would miss changed data, a changed config and a newly pushed model.
        return component(**inputs).set_caching_options(False)
