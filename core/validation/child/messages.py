"""What passes between a sandbox and its process."""

from typing import NamedTuple

# Of TensorFlow's status codes.
UNKNOWN, NOT_FOUND, RESOURCE_EXHAUSTED = 2, 5, 8


class TensorFlowError(Exception):
    """TensorFlow refused to load or run the model. Any other exception in the process is not the model's fault."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(status, message)
        self.status = status
        self.message = message

    def __str__(self) -> str:
        return self.message


class Fetched(NamedTuple):
    dtype: int  # a DataType
    shape: tuple[int, ...]
    content: bytes  # the tensor's memory; for strings, a serialized TensorProto


class Description(NamedTuple):
    op: str
    dtype: int
    shape: tuple[int | None, ...] | None
