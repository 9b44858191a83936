"""Pairs the models given for a run with the config's model specs."""

from collections.abc import Mapping

from ..errors import InputError, suggest
from .config_pb2 import EvalConfig, ModelSpec

STORED_MODEL_TYPE = "materialized_prediction"  # TFMA's model_type for predictions that are in the data


def bind_models(config: EvalConfig, models: Mapping[str, str], baseline: str | None) -> dict[str, str]:
    """Rewrites the config to hold one named spec for each model that takes part, and gives their locations by name.

    `models` has the name "" for a model given without one. Stored predictions have no location. As in TFMA, a lone
    model is named "", and a lone spec is copied for every model.
    """
    if not config.model_specs:
        config.model_specs.add()
    _copy_lone_spec(config, models, baseline)
    _check_specs(config)
    locations = _locate(config, models, baseline)
    for index, spec in reversed(list(enumerate(config.model_specs))):
        if spec.name in locations and spec.model_type == STORED_MODEL_TYPE:
            raise InputError(f'a model was given for model_specs[{index}], whose model_type is "{STORED_MODEL_TYPE}"')
        if (
            spec.name in locations
            or spec.model_type == STORED_MODEL_TYPE
            or (not locations and _names_prediction(spec))
        ):
            continue
        if not spec.is_baseline:
            raise InputError(
                f"model_specs[{index}] has nothing to evaluate: give a model with --model, or name the feature that "
                "holds stored predictions with --prediction "
                f'(beside a model, also set model_type: "{STORED_MODEL_TYPE}")'
            )
        _drop_model(config, index)  # a first run: there is nothing to compare with yet
    if len(config.model_specs) > 1:
        return locations
    config.model_specs[0].name = ""
    for metrics_spec in config.metrics_specs:
        metrics_spec.ClearField("model_names")
    return {"": next(iter(locations.values()))} if locations else {}


def baseline_name(config: EvalConfig) -> str | None:
    return next((spec.name for spec in config.model_specs if spec.is_baseline), None)


def first_candidate(config: EvalConfig) -> ModelSpec:
    return next(spec for spec in config.model_specs if not spec.is_baseline)


def _copy_lone_spec(config: EvalConfig, models: Mapping[str, str], baseline: str | None) -> None:
    [template, *others] = config.model_specs
    if others or template.is_baseline:
        return
    names = [name or template.name or "candidate" for name in models]
    if baseline:
        names = [*(names or [template.name or "candidate"]), "baseline"]
    if len(names) < 2:
        if not template.name and names and "" not in models:
            template.name = names[0]
        return
    content = template.SerializeToString()
    del config.model_specs[:]
    for name in names:
        spec = config.model_specs.add()
        spec.MergeFromString(content)
        spec.name, spec.is_baseline = name, name == "baseline"


def _check_specs(config: EvalConfig) -> None:
    specs = config.model_specs
    if sum(spec.is_baseline for spec in specs) > 1:
        raise InputError("only one of the model_specs may set is_baseline")
    if all(spec.is_baseline for spec in specs):
        raise InputError("the only model spec sets is_baseline, so there is no candidate to evaluate")
    if len(specs) > 1:
        for spec in specs:
            spec.name = spec.name or ("baseline" if spec.is_baseline else "candidate")
    names = [spec.name for spec in specs]
    if len(set(names)) < len(names):
        raise InputError(f"every model needs a name of its own, but they are named {names} (model_specs.name)")
    # A lone unnamed spec stands for both roles, and on a first run the baseline is absent.
    known = ["", "candidate", "baseline"] if names == [""] else names
    for index, metrics_spec in enumerate(config.metrics_specs):
        for name in metrics_spec.model_names:
            if name not in known:
                raise InputError(f'no model is named "{name}"; {suggest(name, known)} (metrics_specs[{index}])')
    if names == [""]:
        _drop_name(config, "baseline")


def _locate(config: EvalConfig, models: Mapping[str, str], baseline: str | None) -> dict[str, str]:
    names = [spec.name for spec in config.model_specs]
    locations = {name: location for name, location in models.items() if name}
    for name in locations:
        if name not in names:
            raise InputError(f'the config has no model named "{name}"; {suggest(name, names)} (model_specs.name)')
    unbound = [spec for spec in config.model_specs if spec.name not in locations]
    if "" in models:
        candidates = [spec.name for spec in unbound if not spec.is_baseline and spec.model_type != STORED_MODEL_TYPE]
        if len(candidates) != 1:
            raise InputError(f"say which of the config's models {names} is at {models['']}: --model NAME=PATH")
        locations[candidates[0]] = models[""]
    if baseline:
        baselines = [spec.name for spec in unbound if spec.is_baseline]
        if not baselines:
            raise InputError("a baseline was given, but no model spec with is_baseline is left for it")
        locations[baselines[0]] = baseline
    return locations


def _names_prediction(spec: ModelSpec) -> bool:
    return bool(spec.prediction_key or spec.prediction_keys)


def _drop_model(config: EvalConfig, index: int) -> None:
    _drop_name(config, config.model_specs[index].name)
    del config.model_specs[index]


def _drop_name(config: EvalConfig, name: str) -> None:
    for metrics_spec in config.metrics_specs:
        if set(metrics_spec.model_names) == {name}:
            metrics_spec.Clear()  # kept in place, so that messages count the specs as the user's file does
        elif name in metrics_spec.model_names:
            metrics_spec.model_names.remove(name)
