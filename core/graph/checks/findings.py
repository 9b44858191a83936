"""What can be wrong with a model, and the way out of each."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, unique
from typing import Literal

Severity = Literal["error", "warning"]

_MESSAGE_LENGTH = 700  # TensorFlow's errors can quote whole nodes and inputs


@unique
class Code(Enum):
    """Each member is the usual remedy, and whether the fault may be intended, so that a user can waive it."""

    def __init__(self, remedy: str, waivable: bool = False) -> None:
        self.remedy = remedy
        self.waivable = waivable

    def __str__(self) -> str:
        return self.name.lower().replace("_", "-")

    MODEL_UNREADABLE = "Copy or export the model again."
    ARTIFACT_ALTERED = "Export the model again, and change nothing in the artifact's folder."
    GRAPH_MALFORMED = "Export the model again from its source; whatever edited the graph broke it."
    FUNCTION_MISSING = "Export with a writer that keeps the function library, such as graphgate's SavedModelWriter."
    OP_UNKNOWN = "Give what defines it with --op-module or --op-library, and to the server too, or export without it."
    KERNEL_MISSING = "Export the model again with ops that this TensorFlow can run; servers make no repairs."
    PYTHON_OP = "Write that step with TensorFlow ops, in place of tf.py_function or tf.numpy_function."
    FILE_OP = "Remove the op, or make its file an asset. If the model is meant to do this, pass --allow-op."
    DEVICE_PINNED = "Export with devices cleared, unless every server has this device."
    NODE_MISSING = "Export the model again, keeping every node that its signatures and collections name."
    SIGNATURE_MISMATCH = "Build the signature from the graph's own tensors, with a plain tensor for each value."
    SIGNATURE_MISSING = ("Export the model with a signature; a server can call nothing else.", True)
    NOT_FOR_SERVING = "To serve it with TensorFlow Serving, export a graph with the tag serve and a signature."
    VARIABLES_DAMAGED = "Copy the whole variables folder again, or export the model again."
    VARIABLE_MISSING = "Export the graph together with the checkpoint that was written for it."
    VARIABLE_MISMATCH = "Export the graph and its checkpoint from the same version of the model."
    VARIABLE_NOT_FINITE = ("Check whether training diverged; any input that reaches these values gives NaN.", True)
    ASSET_MISSING = "Put the file in the model's assets folder, or export the model again."
    TABLE_UNINITIALISED = "Export with main_op=tf.tables_initializer(), or keep the table as an attribute of the model."

    LOAD_FAILED = "Fix what TensorFlow's message names and export again; a server would fail in the same way."
    CALL_FAILED = "Make the model accept this input, or correct the input if no client would send it."
    SIGNATURE_UNPROVEN = ("If made-up inputs cannot suit this signature, pass --examples that do.", True)
    SIGNATURE_NOT_FED = "Give the examples a feature for each input, to check this signature on real data."
    BATCH_REFUSED = ("Make the model take any number of rows, or declare the number that it takes.", True)
    WARMUP_FAILED = "Write the warm-up requests again for this model, or delete them; a server would not start."
    CRASH = "Find the op that crashes and export without it; it would take a server down."
    TIME_LIMIT = "Look for a loop that never ends or a queue that is never filled, or raise --time-limit."
    MEMORY_LIMIT = "Look for a tensor that grows without bound, lower --batch-size or raise --memory-limit."
    PYTHON_DIFFERS = ("Export the model again; it must behave alike in Python and in a server.", True)

    OUTPUT_NOT_FINITE = ("Look for NaN weights, a division by zero or the logarithm of zero.", True)
    OUTPUT_SHAPE = "Make the signature declare the shape that the output really has."
    OUTPUT_ROWS = ("Give one row of output for each row of input; servers split batches on that axis.", True)
    RECORDING_DIFFERS = "Export again, and look for weights, assets or Python state that the export left out."
    EVAL_GRAPH_DIFFERS = ("Export both graphs from one model; metrics from this one do not describe serving.", True)
    EVAL_GRAPH_NOT_COMPARED = "Give its predictions the names of the serving outputs, and pass --examples."
    DEPENDS_ON_BATCH = ("Export in inference mode (training=False), and reduce over no batch axis.", True)
    DEPENDS_ON_EARLIER_CALLS = ("Export in inference mode: no dropout, no random ops, no variable updates.", True)

    BREAKS_CLIENTS = ("Keep the old signature, and add the new one under another name.", True)
    OVER_BUDGET = "Make the model smaller or faster, or raise the budget."


@dataclass(frozen=True)
class Finding:
    code: str
    severity: Severity  # an error refuses the model
    place: str
    message: str
    remedy: str

    @classmethod
    def of(cls, code: Code, place: str, message: str, severity: Severity = "error") -> "Finding":
        message = " ".join(message.split())
        if len(message) > _MESSAGE_LENGTH:
            message = f"{message[: _MESSAGE_LENGTH // 2]} ... {message[-_MESSAGE_LENGTH // 2 :]}"
        return cls(str(code), severity, place, message, code.remedy)

    def within(self, whole: str) -> "Finding":
        return replace(self, place=f"{whole}, {self.place}")


class Notes:
    """Keeps the first finding of each code at each place, so that it does not grow with the data."""

    def __init__(self) -> None:
        self._findings: dict[tuple[str, str], Finding] = {}

    def __iter__(self) -> Iterator[Finding]:
        return iter(self._findings.values())

    def add(self, code: Code, place: str, message: str, severity: Severity = "error") -> None:
        self.keep(Finding.of(code, place, message, severity))

    def keep(self, finding: Finding) -> None:
        kept = self._findings.get((finding.code, finding.place))
        if kept is None or (kept.severity, finding.severity) == ("warning", "error"):
            self._findings[finding.code, finding.place] = finding

    def has(self, code: Code, place: str) -> bool:
        return (str(code), place) in self._findings


def errors_in(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity == "error"]


def distinct(findings: Iterable[Finding]) -> list[Finding]:
    """The first finding of each code at each place, errors first."""
    notes = Notes()
    for finding in sorted(findings, key=lambda finding: finding.severity):
        notes.keep(finding)
    return list(notes)
