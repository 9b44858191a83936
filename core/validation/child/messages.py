"""What passes between a sandbox and its process."""

from enum import IntEnum
from typing import NamedTuple


class Status(IntEnum):
    """Those of TensorFlow's status codes that are told apart."""

    UNKNOWN = 2
    INVALID_ARGUMENT = 3
    RESOURCE_EXHAUSTED = 8
    OUT_OF_RANGE = 11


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
