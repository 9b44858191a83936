"""graphgate's Validator with the arguments and the output of TFX's InfraValidator."""

import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from tfx import types
from tfx.dsl.components.base.base_beam_component import BaseBeamComponent
from tfx.dsl.components.base.executor_spec import BeamExecutorSpec
from tfx.proto.infra_validator_pb2 import RequestSpec, ValidationSpec
from tfx.types import standard_artifacts
from tfx.types.component_spec import ChannelParameter, ExecutionParameter
from tfx.utils import proto_utils

from ....components.running import prepare
from ....components.validator import Validator
from ....core.config.input_pb2 import InputOptions
from ....core.data.dataset import open_dataset
from ....core.errors import InputError, suggest
from ....core.graph.meta_graph import read_saved_model, select_meta_graph, signature_defs
from ....core.models.locating import find_saved_model
from ....core.validation.settings import Settings
from ..judging import judge
from .executing import Artifacts, GateExecutor, at_most_one, data_format, mark, split_folders, split_names


class InfraValidatorSpec(types.ComponentSpec):
    PARAMETERS: ClassVar = {
        "request_spec": ExecutionParameter(type=RequestSpec, optional=True),
        "validation_spec": ExecutionParameter(type=ValidationSpec, optional=True),
        "settings": ExecutionParameter(type=str),  # JSON
    }
    INPUTS: ClassVar = {
        "model": ChannelParameter(type=standard_artifacts.Model),
        "examples": ChannelParameter(type=standard_artifacts.Examples, optional=True),
        "baseline_model": ChannelParameter(type=standard_artifacts.Model, optional=True),
    }
    OUTPUTS: ClassVar = {"blessing": ChannelParameter(type=standard_artifacts.InfraBlessing)}


class Executor(GateExecutor):
    def Do(self, input_dict: Artifacts, output_dict: Artifacts, exec_properties: Mapping[str, Any]) -> None:
        model, baseline = at_most_one(input_dict, "model"), at_most_one(input_dict, "baseline_model")
        request = proto_utils.json_to_proto(exec_properties.get("request_spec") or "{}", RequestSpec())
        limits = proto_utils.json_to_proto(exec_properties.get("validation_spec") or "{}", ValidationSpec())
        _refuse_warmup(request)
        settings = json.loads(exec_properties["settings"])
        if seconds := limits.max_loading_time_seconds:
            settings = {"max_load_seconds": seconds, "time_limit": max(seconds, Settings.time_limit)} | settings
        tags = list(request.tensorflow_serving.tag_set) or None
        gate = Validator(model.uri, tags=tags, baseline=baseline and baseline.uri, **settings)
        if examples := input_dict.get("examples"):
            known = split_names(examples[0])
            split = request.split_name or ("eval" if "eval" in known or not known else known[0])
            folders = split_folders(examples, [split], "request_spec.split_name")
            prepare(self.beam_args, folders)
            gate = replace(gate, examples=open_dataset(folders, InputOptions(format=data_format(examples))))

        [blessing] = output_dict["blessing"]
        judgement = judge(gate, blessing.uri, self.beam_args)
        if judgement.blessed:
            _require_signatures(model.uri, tags, request.tensorflow_serving.signature_names)
        mark(blessing, judgement)


class InfraValidator(BaseBeamComponent):
    """Its output is `blessing`, which also holds the findings.

    `baseline_model` and `settings`, which are the Validator's own such as `max_p99_ms`, are additions to TFX's.
    """

    SPEC_CLASS = InfraValidatorSpec
    EXECUTOR_SPEC = BeamExecutorSpec(Executor)

    def __init__(
        self,
        model: types.BaseChannel,
        serving_spec: Any = None,
        examples: types.BaseChannel | None = None,
        request_spec: Any = None,
        validation_spec: Any = None,
        *,
        baseline_model: types.BaseChannel | None = None,
        **settings: Any,
    ) -> None:
        Settings(**settings)  # so that a fault shows before anything is trained
        if isinstance(request_spec, RequestSpec):
            _refuse_warmup(request_spec)
        if serving_spec is not None:
            logging.getLogger(__name__).warning(
                "serving_spec is not used: graphgate checks the model with the installed TensorFlow, not in that server"
            )
        spec = InfraValidatorSpec(
            model=model,
            examples=examples,
            baseline_model=baseline_model,
            request_spec=request_spec,
            validation_spec=validation_spec,
            settings=json.dumps(settings, sort_keys=True),
            blessing=types.Channel(type=standard_artifacts.InfraBlessing),
        )
        super().__init__(spec=spec)


def _refuse_warmup(request: Any) -> None:
    if request.make_warmup:
        raise InputError(
            "request_spec.make_warmup is not supported, as the model that is pushed must be the one that was checked; "
            "graphgate's Exporter writes warm-up requests when it is given examples"
        )


def _require_signatures(model: str, tags: Sequence[str] | None, names: Sequence[str]) -> None:
    """The Validator calls all the signatures that there are, so it would not miss one that is not there."""
    if not names:
        return
    known = signature_defs(select_meta_graph(read_saved_model(find_saved_model(model)), tags))
    for name in names:
        if name not in known:
            raise InputError(f'{model} has no signature "{name}"; {suggest(name, known)} (request_spec)')
