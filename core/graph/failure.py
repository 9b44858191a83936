"""TensorFlow's run-time errors, sorted by whose fault they may be and cut down to what a user can act on."""

import re
from typing import Any

from ..errors import ModelError

_FAILED_NODE = re.compile(r"\[\[(?:\{\{)?node ([^\s}\]]+)")
_PARSER_NODE = re.compile(r"Parse\w*Example|Decode[A-Z]|decode_(?:image|csv|raw|jpeg|png)|StringToNumber")
_PARSER_MESSAGE = re.compile(r"Could not parse example|Can't parse serialized")
_ABSENT = re.compile(r"Feature: (.+) \(data type: \w+\) is required but could not be found")
_MISFIT = re.compile(r"Key: (.+), Index: \d+\. (.*)")
_NOISE = re.compile(r"\{\{function_node [^}]*\}\}|Name: <unknown>, |\[Op:\w+\].*|Graph execution error:")
# These come back whatever the input is.
_PERMANENT = ("NotFoundError", "FailedPreconditionError", "UnimplementedError", "DataLossError")


class RunError(ModelError):
    """One call failed. Other rows, or fewer of them, might not."""

    def __init__(self, problem: str, in_parser: bool = False) -> None:
        super().__init__(problem)
        self.in_parser = in_parser  # the model could not read what it was given


def message_of(error: Any) -> str:
    """TensorFlow raises UnicodeDecodeError in place of its own error when that quotes bytes that are not UTF-8."""
    if isinstance(error, UnicodeDecodeError):
        return bytes(error.object).decode(errors="backslashreplace")
    return str(getattr(error, "message", error))


def summarize(error: Any) -> str:
    """The cause that a `tf.errors.OpError` gives, on one line and without the stack traces."""
    message = message_of(error)
    if "Detected at node" in message:  # the trace comes first, and the cause is the next paragraph
        message = re.split(r"\n\n(?=\S)", message.partition("Detected at node")[2], maxsplit=1)[-1]
    cause = re.split(r"\n\s*\[\[", message, maxsplit=1)[0]
    return " ".join(_NOISE.sub("", cause).split())[:500]


def translate(error: Any) -> ModelError:
    """What to raise in place of a `tf.errors.OpError` from running a model."""
    node = _FAILED_NODE.search(message_of(error))
    place = node.group(1) if node else ""
    cause = summarize(error)
    if absent := _ABSENT.search(cause):
        return RunError(f'the feature "{absent[1]}" is missing, and the model needs it; fill it in', in_parser=True)
    if misfit := _MISFIT.search(cause):
        problem = f'the feature "{misfit[1]}" is not as the model expects ({misfit[2]}); write it as in training'
        return RunError(problem, in_parser=True)
    if _PARSER_NODE.search(place) or _PARSER_MESSAGE.search(cause):
        return RunError(cause, in_parser=True)
    cause += f' (at the node "{place}")' if place else ""
    return ModelError(f"the model does not run: {cause}") if type(error).__name__ in _PERMANENT else RunError(cause)
