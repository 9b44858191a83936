"""How steps refer to each other's artifacts, and whether those references make sense."""

import dataclasses
import graphlib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...components.evaluator import Evaluator
from ...components.exporter import Exporter
from ...components.nests import leaves
from ...components.pusher import Pusher
from ...components.validator import Validator
from ...core.artifacts import BLESSING_TYPES
from ...core.errors import InputError, suggest
from ...core.wording import with_article

Step = Exporter | Validator | Evaluator | Pusher

MAKES: dict[type, str] = {Exporter: "Model", Validator: "Validation", Evaluator: "Evaluation", Pusher: "Push"}
MODEL_FIELDS = ("source", "model", "baseline")

_TAKES = dict.fromkeys(MODEL_FIELDS, ("Model",)) | {"blessings": BLESSING_TYPES}
_STEP_NAME = re.compile(r"[A-Za-z0-9][\w-]*", re.ASCII)  # it names a folder


@dataclass(frozen=True)
class Reference:
    """Stands where a path would, until the pipeline runs."""

    step: str

    def __fspath__(self) -> str:
        raise InputError(f"{self} has a meaning only inside a Pipeline")


class From(Reference):
    """The artifact that another step makes."""


class LatestPushed(Reference):
    """As a baseline: the latest version in the destination of this push step, or no baseline before the first push."""


def settings(step: Step) -> dict[str, Any]:
    return {field.name: getattr(step, field.name) for field in dataclasses.fields(step) if field.init}


def references(step: Step) -> list[tuple[str, Reference]]:
    return [
        (field, leaf)
        for field, value in settings(step).items()
        for leaf in leaves(value)
        if isinstance(leaf, Reference)
    ]


def check_wiring(steps: Mapping[str, Step]) -> list[str]:
    """The order to run the steps in: as listed where the wiring allows, validations early and pushes last."""
    if not steps:
        raise InputError("the pipeline has no steps")
    for name, step in steps.items():
        if not isinstance(name, str) or not _STEP_NAME.fullmatch(name):
            raise InputError(f'"{name}" cannot name a step; use letters, digits, "_" and "-"')
        if type(step) not in MAKES:
            raise InputError(f"steps.{name} must be an Exporter, a Validator, an Evaluator or a Pusher")
    for name, step in steps.items():
        for field, reference in references(step):
            _check_reference(steps, f"steps.{name}.{field}", field, reference)
        if isinstance(step, Pusher):
            _check_blessings(steps, name, step)

    needs = {name: [ref.step for _, ref in references(step) if isinstance(ref, From)] for name, step in steps.items()}
    try:
        order = list(graphlib.TopologicalSorter(needs).static_order())
    except graphlib.CycleError as error:
        raise InputError(f"the steps need each other in a circle: {' -> '.join(error.args[1])}") from None
    # Only exports feed exports, so this keeps the order valid; and no model is evaluated before it is known to be safe.
    return sorted(order, key=lambda name: list(MAKES).index(type(steps[name])))


def _check_reference(steps: Mapping[str, Step], place: str, field: str, reference: Reference) -> None:
    if reference.step not in steps:
        raise InputError(f'there is no step "{reference.step}"; {suggest(reference.step, steps)} ({place})')
    made = MAKES[type(steps[reference.step])]
    if isinstance(reference, LatestPushed):
        if field != "baseline":
            raise InputError(f"the latest pushed model can only be a baseline; give the folder's path ({place})")
        if made != "Push":
            raise InputError(f'latest_pushed must name a push step, and "{reference.step}" is not one ({place})')
    elif field not in _TAKES:
        raise InputError(f"{field} cannot come from another step; give it directly ({place})")
    elif made not in _TAKES[field]:
        wanted = " or ".join(map(with_article, _TAKES[field]))
        raise InputError(f'step "{reference.step}" makes {with_article(made)}, but {wanted} is needed ({place})')


def _check_blessings(steps: Mapping[str, Step], name: str, push: Pusher) -> None:
    place = f"steps.{name}.blessings"
    if not push.blessings:
        raise InputError(f"a push needs at least one blessing: a validation or an evaluation ({place})")
    for blessing in leaves(push.blessings):
        if isinstance(blessing, From):
            judged = list(leaves(settings(steps[blessing.step])["model"]))
            # Two paths may hold the same model, which the Pusher finds out by its hash.
            paths = all(
                isinstance(model, str | os.PathLike) and not isinstance(model, From) for model in [push.model, *judged]
            )
            if push.model not in judged and not paths:
                raise InputError(f'step "{blessing.step}" does not judge the model that "{name}" pushes ({place})')
