"""The functions that KFP makes components of.

KFP copies each one's source into the compiled pipeline. So each stands alone, names its types as `kfp.dsl` does, and
leaves the work to the graphgate that is installed in the image.
"""

from typing import NamedTuple

from kfp.dsl import HTML, Artifact, Dataset, Input, Markdown, Metrics, Model, Output

# KFP reads the outputs' names from the annotation, and takes no parametrised types.
# mypy: disable-error-code="valid-type, type-arg"


def export(
    source: Input[Model],
    model: Output[Model],
    settings: str,
    beam_args: list,
    examples: Input[Dataset] = None,
    label: str = "",
) -> None:
    """Makes a model that is ready to serve and to evaluate."""
    from graphgate.pipelines.adapters.kfp import steps

    steps.export(source, examples, label, settings, beam_args, model)


def latest_pushed(model: Input[Model], destination: str, beam_args: list) -> NamedTuple(
    "Outputs", [("baseline", str), ("replaces", str)]
):
    """Finds the version to compare a model with."""
    from graphgate.pipelines.adapters.kfp import steps

    return steps.latest_pushed(model, destination, beam_args)


def validate(
    model: Input[Model],
    validation: Output[Artifact],
    report: Output[HTML],
    settings: str,
    beam_args: list,
    examples: Input[Dataset] = None,
    baseline: str = "",
    baseline_model: Input[Model] = None,
) -> NamedTuple("Outputs", [("blessed", bool), ("reason", str)]):
    """Proves that a model loads and answers as a server would run it."""
    from graphgate.pipelines.adapters.kfp import steps

    baseline = steps.baseline_location(baseline, baseline_model)
    return steps.validate(model, examples, baseline, settings, beam_args, validation, report)


def evaluate(
    examples: Input[Dataset],
    evaluation: Output[Artifact],
    metrics: Output[Metrics],
    report: Output[HTML],
    summary: Output[Markdown],
    settings: str,
    beam_args: list,
    model: Input[Model] = None,
    baseline: str = "",
    baseline_model: Input[Model] = None,
    config: str = "",
    label: str = "",
    validation: Input[Artifact] = None,
) -> NamedTuple("Outputs", [("blessed", bool), ("reason", str)]):
    """Computes sliced metrics, and blesses or refuses the model."""
    from graphgate.pipelines.adapters.kfp import steps

    baseline = steps.baseline_location(baseline, baseline_model)
    outputs = steps.EvaluationOutputs(evaluation, metrics, report, summary)
    return steps.evaluate(model, examples, baseline, config, label, settings, beam_args, outputs, validation)


def push(
    model: Input[Model],
    destination: str,
    beam_args: list,
    validation: Input[Artifact] = None,
    evaluation: Input[Artifact] = None,
    replaces: str = "anything",
) -> NamedTuple("Outputs", [("blessed", bool), ("reason", str), ("path", str)]):
    """Copies a blessed model to a new numbered version."""
    from graphgate.pipelines.adapters.kfp import steps

    return steps.push(model, [validation, evaluation], destination, replaces, beam_args)
