"""The way in for a user's own PCollection: single records become batches."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import apache_beam as beam
import pyarrow as pa
from apache_beam.transforms.window import GlobalWindows

from ..core.data.request import ReadRequest
from ..core.errors import InputError

Rows: TypeAlias = list[bytes] | pa.Table


class Batches(beam.PTransform):
    """Joins records, or small RecordBatches, into batches of the size that readers make, all in one window."""

    def expand(self, examples: Any) -> Any:
        if not examples.is_bounded:
            raise InputError("a verdict needs a bounded PCollection, and this one never ends")
        if not examples.windowing.is_default():
            examples |= beam.WindowInto(GlobalWindows())
        return examples | beam.ParDo(_Join()).with_output_types(Any)


class _Join(beam.DoFn):
    def start_bundle(self) -> None:
        self._held: list[Any] = []
        self._rows = self._bytes = 0

    def process(self, element: Any) -> list[Rows] | None:
        # This is the one step that sees single records, so it is not a generator.
        full = None
        if isinstance(element, pa.RecordBatch):
            if self._held and self._held[0].schema != element.schema:
                full = self._release()
            rows, size = element.num_rows, element.nbytes
        elif isinstance(element, bytes | str):
            rows, size = 1, len(element)
        else:
            raise InputError(f"the input holds a {type(element).__name__}; give serialized records or RecordBatches")
        self._held.append(element)
        self._rows += rows
        self._bytes += size
        if self._rows >= ReadRequest.batch_rows or self._bytes >= ReadRequest.batch_bytes:
            return [*(full or ()), *self._release()]
        return full

    def finish_bundle(self) -> Iterator[Any]:
        yield from map(GlobalWindows.windowed_value, self._release())

    def _release(self) -> list[Rows]:
        held, rows = self._held, self._rows
        self.start_bundle()
        if not rows:
            return []
        return [pa.Table.from_batches(held) if isinstance(held[0], pa.RecordBatch) else held]
