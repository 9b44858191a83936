"""What a reader is asked for."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from .column import Kind


@dataclass(frozen=True)
class ReadRequest:
    columns: tuple[str, ...]
    records: bool = False  # also give each row as a serialized record
    batch_rows: int = 8192
    batch_bytes: int = 32 << 20  # a batch is larger only if it is a single row
    # Tables leave types open (is 02134 a number?), and the use that is made of a column can decide them.
    text_columns: tuple[str, ...] = ()
    number_columns: tuple[str, ...] = ()
    # The features that the model's parser reads, for table rows that become records. With none, every column goes in.
    record_kinds: Mapping[str, Kind] = field(default_factory=dict)


@dataclass(frozen=True)
class Share:
    """One of `count` readers of a file."""

    index: int = 0
    count: int = 1

    def owns(self, batch_number: int) -> bool:
        return batch_number % self.count == self.index
