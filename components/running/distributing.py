"""The start of a job: the launcher's values, spread over the workers."""

from collections.abc import Iterable
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import DirectOptions

from .flags import runs_in_process
from .shelf import Shelf


class Distribute(beam.PTransform):
    """`beam.Create`, but workers in this process get the values themselves.

    Beam pickles and compresses created values many times over, which takes far longer than evaluating them where they
    hold a table.
    """

    def __init__(self, values: Iterable[Any]) -> None:
        super().__init__("Distribute")
        self._shelf = Shelf(list(values))

    def expand(self, pipeline: Any) -> Any:
        pipeline = pipeline.pipeline if isinstance(pipeline, beam.pvalue.PBegin) else pipeline
        if not runs_in_process(pipeline.runner, pipeline.options.view_as(DirectOptions)):
            return pipeline | beam.Create(self._shelf.value).with_output_types(Any)
        indices = pipeline | beam.Create(range(len(self._shelf.value)))
        return indices | beam.Map(_borrow, self._shelf).with_output_types(Any)


def _borrow(index: int, shelf: Shelf) -> Any:
    return shelf.value[index]
