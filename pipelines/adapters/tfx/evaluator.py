"""graphgate's Evaluator with the arguments, outputs and properties of TFX's."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from google.protobuf import json_format
from tfx import types
from tfx.dsl.components.base.base_beam_component import BaseBeamComponent
from tfx.dsl.components.base.executor_spec import BeamExecutorSpec
from tfx.dsl.placeholder.placeholder import Placeholder
from tfx.orchestration.data_types import RuntimeParameter
from tfx.types import standard_artifacts
from tfx.types.component_spec import ChannelParameter, ExecutionParameter
from tfx.types.system_executions import Evaluate
from tfx.utils import io_utils

from ....components import evaluator
from ....core import storage
from ....core.artifacts.names import BLESSED, NOT_BLESSED
from ....core.config.config_pb2 import EvalConfig
from ....core.config.loading import load_config
from ....core.errors import InputError
from ..judging import judge
from .executing import Artifacts, GateExecutor, at_most_one, data_format, mark, split_folders

_CUSTOM_CODE = "name custom metrics in eval_config by module and class_name, and install that module"


class EvaluatorSpec(types.ComponentSpec):
    PARAMETERS: ClassVar = {name: ExecutionParameter(type=str) for name in ("eval_config", "example_splits")}  # JSON
    INPUTS: ClassVar = {
        "examples": ChannelParameter(type=standard_artifacts.Examples),
        "model": ChannelParameter(type=standard_artifacts.Model, optional=True),
        "baseline_model": ChannelParameter(type=standard_artifacts.Model, optional=True),
        "schema": ChannelParameter(type=standard_artifacts.Schema, optional=True),
    }
    OUTPUTS: ClassVar = {
        "evaluation": ChannelParameter(type=standard_artifacts.ModelEvaluation),
        "blessing": ChannelParameter(type=standard_artifacts.ModelBlessing),
    }
    TYPE_ANNOTATION = Evaluate


class Executor(GateExecutor):
    def Do(self, input_dict: Artifacts, output_dict: Artifacts, exec_properties: Mapping[str, Any]) -> None:
        model, baseline, schema = (at_most_one(input_dict, name) for name in ("model", "baseline_model", "schema"))
        config = _parse_config(exec_properties["eval_config"])
        splits = json.loads(exec_properties["example_splits"]) or [config.input.split or "eval"]
        config.input.ClearField("split")
        config.input.format = config.input.format or data_format(input_dict["examples"])
        if schema:
            config.input.schema = io_utils.get_only_uri_in_dir(schema.uri)
        folders = split_folders(input_dict["examples"], splits, "example_splits")
        gate = evaluator.Evaluator(folders, config, model and model.uri, baseline and baseline.uri)
        judgement = judge(gate, output_dict["evaluation"][0].uri, self.beam_args)

        [blessing] = output_dict["blessing"]
        storage.write_bytes(storage.join(blessing.uri, BLESSED if judgement.blessed else NOT_BLESSED), b"")
        mark(blessing, judgement)
        # By these, TFX's resolver finds the latest blessed model.
        for role, artifact in {"current_model": model, "baseline_model": baseline}.items():
            if artifact:
                blessing.set_string_custom_property(role, artifact.uri)
                blessing.set_int_custom_property(f"{role}_id", artifact.id)


class Evaluator(BaseBeamComponent):
    """Its outputs are `evaluation`, which TFMA's loaders read too, and `blessing`.

    `eval_config` is a `tfma.EvalConfig`, anything that `load_config` takes, or a RuntimeParameter that holds JSON.
    """

    SPEC_CLASS = EvaluatorSpec
    EXECUTOR_SPEC = BeamExecutorSpec(Executor)

    def __init__(
        self,
        examples: types.BaseChannel,
        model: types.BaseChannel | None = None,
        baseline_model: types.BaseChannel | None = None,
        feature_slicing_spec: Any = None,
        fairness_indicator_thresholds: Sequence[float] | None = None,
        example_splits: Sequence[str] | None = None,
        eval_config: Any = None,
        schema: types.BaseChannel | None = None,
        module_file: str | None = None,
        module_path: str | None = None,
    ) -> None:
        if module_file or module_path:
            raise InputError(f"module_file and module_path extend TFMA's own code, which is not run; {_CUSTOM_CODE}")
        if fairness_indicator_thresholds:
            raise InputError(
                "fairness_indicator_thresholds has no effect, in TFX either; "
                "list FairnessIndicators with those thresholds among eval_config's metrics"
            )
        if isinstance(example_splits, str):
            raise InputError(f'example_splits is a list of names; write ["{example_splits}"]')
        if eval_config is None:
            eval_config = _estimator_config(feature_slicing_spec)
        elif feature_slicing_spec is not None:
            raise InputError("give eval_config or feature_slicing_spec, not both")
        if not isinstance(eval_config, RuntimeParameter | Placeholder):
            # By value, so that a fault shows now, and TFX's cache sees a changed file.
            eval_config = json_format.MessageToJson(load_config(eval_config), sort_keys=True)
        spec = EvaluatorSpec(
            examples=examples,
            model=model,
            baseline_model=baseline_model,
            schema=schema,
            eval_config=eval_config,
            example_splits=json.dumps(list(example_splits or [])),
            evaluation=types.Channel(type=standard_artifacts.ModelEvaluation),
            blessing=types.Channel(type=standard_artifacts.ModelBlessing),
        )
        super().__init__(spec=spec)


def _estimator_config(feature_slicing_spec: Any) -> EvalConfig:
    """With no config, TFX reports the eval graph's own metrics, overall and for these slices."""
    if isinstance(feature_slicing_spec, RuntimeParameter | Placeholder):
        raise InputError("feature_slicing_spec cannot be given at run time; give eval_config, which can")
    specs = feature_slicing_spec.specs if feature_slicing_spec else []
    slicing_specs = [{}, *({"feature_keys": list(spec.column_for_slicing)} for spec in specs)]
    return load_config({"model_specs": {"signature_name": "eval"}, "slicing_specs": slicing_specs})


def _parse_config(text: str) -> EvalConfig:
    try:
        document = json.loads(text)
    except ValueError as error:
        raise InputError(f"an eval_config that is given at run time must be JSON: {error}") from None
    if not isinstance(document, dict):
        raise InputError("an eval_config that is given at run time must be a JSON object of EvalConfig's fields")
    return load_config(document)
