"""What the user asked for, checked as far as it can be without opening a model or the data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..config.binding import baseline_name, bind_models
from ..config.config_pb2 import EvalConfig, SlicingSpec
from ..errors import InputError
from ..gate.checking import check_thresholds
from ..gate.planning import complete_config
from ..metrics.planning import check_metric_configs
from ..results.layout import check_disabled_outputs
from ..slicing.specs import SliceSpec, features_of


@dataclass(frozen=True)
class Task:
    config: EvalConfig  # with one named spec for each model, and every slicing spec that is computed
    locations: Mapping[str, str]  # by model name; stored predictions have none
    slice_specs: tuple[SliceSpec, ...]
    lists_metrics: bool  # the user's config does; the gate may have added some since

    @classmethod
    def settle(cls, config: EvalConfig, models: Mapping[str, str], baseline: str | None) -> "Task":
        """Takes over the config, and fills in what it leaves to defaults."""
        _check_options(config)
        _check_key_maps(config)
        locations = bind_models(config, models, baseline)
        check_thresholds(config)
        lists_metrics = any(spec.metrics for spec in config.metrics_specs)
        complete_config(config)
        check_metric_configs(config)
        return cls(config, locations, _settle_slices(config), lists_metrics)

    @property
    def slice_features(self) -> list[str]:
        return features_of(self.slice_specs)

    @property
    def baseline(self) -> str | None:
        return baseline_name(self.config)

    @property
    def includes_default_metrics(self) -> bool:
        options = self.config.options
        return options.include_default_metrics.value or not options.HasField("include_default_metrics")


def apply_shortcuts(
    config: EvalConfig,
    *,
    label: str | None,
    prediction: str | None,
    weight: str | None,
    slices: Sequence[str | Sequence[str]],
    discover: bool,
) -> None:
    """Writes the command line's shortcuts into a config. Keys replace the config's; slices add to it."""
    if not config.model_specs:
        config.model_specs.add()
    for field, key in {"label_key": label, "prediction_key": prediction, "example_weight_key": weight}.items():
        for spec in config.model_specs if key else ():
            spec.ClearField(f"{field}s")  # type: ignore[arg-type]
            setattr(spec, field, key)
    if slices:
        _add_slicing_spec(config, SlicingSpec())
    for cross in [slices] if slices and isinstance(slices, str) else slices:
        features = [name.strip() for name in cross.split(",")] if isinstance(cross, str) else cross
        _add_slicing_spec(config, SlicingSpec(feature_keys=features))
    if discover:
        config.discovery.SetInParent()


def _add_slicing_spec(config: EvalConfig, spec: SlicingSpec) -> None:
    if spec not in config.slicing_specs:
        config.slicing_specs.append(spec)


def _settle_slices(config: EvalConfig) -> tuple[SliceSpec, ...]:
    if not config.slicing_specs:
        config.slicing_specs.add()
    specs = (SliceSpec.of(spec, f"slicing_specs[{index}]") for index, spec in enumerate(config.slicing_specs))
    return tuple(dict.fromkeys(specs))


def _check_options(config: EvalConfig) -> None:
    options = config.options
    counts = {
        "max_bad_rows": options.max_bad_rows,
        "max_slices": options.max_slices,
        "min_slice_size": options.min_slice_size.value,
    }
    for name, count in counts.items():
        if count < 0:
            raise InputError(f"options.{name} is {count}; it cannot be negative")
    check_disabled_outputs(options.disabled_outputs.values)


def _check_key_maps(config: EvalConfig) -> None:
    for index, spec in enumerate(config.model_specs):
        for field in ("label_key", "prediction_key", "example_weight_key"):
            if getattr(spec, field) and getattr(spec, f"{field}s"):
                raise InputError(f"model_specs[{index}] sets both {field} and {field}s; keep one")
