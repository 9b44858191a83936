"""What the two executors share: Beam's flags, and reading and marking TFX's artifacts."""

from collections.abc import Mapping, Sequence
from typing import Any

from tfx.dsl.components.base.base_beam_executor import BaseBeamExecutor
from tfx.types import artifact_utils

from ....core.errors import InputError, suggest
from ..judging import Judgement

Artifacts = Mapping[str, Sequence[Any]]

# The other payloads show what they are.
_FORMAT_OF_PAYLOAD = {"FORMAT_PROTO": "raw_records", "FORMAT_TF_SEQUENCE_EXAMPLE": "tf_sequence_example"}


class GateExecutor(BaseBeamExecutor):
    def __init__(self, context: Any = None) -> None:
        # Given the flags, TFX would build a package of itself for Beam's workers, which need only graphgate.
        super().__init__()
        self.beam_args: list[str] = list(context.beam_pipeline_args or []) if context else []


def at_most_one(artifacts: Artifacts, name: str) -> Any:
    """None for a channel that was not given, or that a resolver left empty."""
    found = artifacts.get(name, [])
    if len(found) > 1:
        raise InputError(f"{name} holds {len(found)} artifacts; give a channel or a resolver that yields one")
    return found[0] if found else None


def split_names(examples: Any) -> list[str]:
    return list(artifact_utils.decode_split_names(examples.split_names))


def split_folders(examples: Sequence[Any], splits: Sequence[str], place: str) -> list[str]:
    """Of every artifact, since a resolver may give several spans."""
    for artifact in examples:
        known = split_names(artifact)
        for split in splits:
            if split not in known:
                raise InputError(f'{artifact.uri} has no split "{split}"; {suggest(split, known)} ({place})')
    return [folder for split in splits for folder in artifact_utils.get_split_uris(examples, split)]


def data_format(examples: Sequence[Any]) -> str:
    """A value for `input.format`."""
    formats = {_FORMAT_OF_PAYLOAD.get(each.get_string_custom_property("payload_format"), "") for each in examples}
    if len(formats) > 1:
        raise InputError("the examples' artifacts differ in payload_format; give artifacts of one format")
    return formats.pop() if formats else ""


def mark(blessing: Any, judgement: Judgement) -> None:
    """TFX's Pusher and resolvers go by the property `blessed`, not by the marker files."""
    blessing.set_int_custom_property("blessed", int(judgement.blessed))
    blessing.set_string_custom_property("blessing_message", judgement.reason)
