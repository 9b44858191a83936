"""The Evaluator's Beam job.

    score -> | merge by block and salt, or rank a partition | -> | merge and finish a block | -> | conclude |

It is one chain, with no tagged output and one terminal step, as some runners get anything else wrong. Its elements
are files, batches and blocks of slices, never rows. Every step takes the plan as an argument, so that it can come from
the launcher, as a side input, or from a shelf that an earlier step fills.
"""

import itertools
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, cast

import apache_beam as beam
from apache_beam.transforms.window import GlobalWindows

from ...core.artifacts import Artifact, Draft
from ...core.data.batch import Batch
from ...core.data.splits import Split, read_ahead
from ...core.errors import InputError, ModelError
from ...core.evaluation.accumulating import Accumulator
from ...core.evaluation.concluding import conclude
from ...core.evaluation.finishing import Receipt, finish_block
from ...core.evaluation.partials import Merger, Partial
from ...core.evaluation.plan import Plan
from ...core.evaluation.queries import QueryRows, summarize_queries
from ..running.distributing import Distribute
from ..running.shelf import Shelf
from ..running.step import Step
from .progress import reporting

_QUERIES = -1  # in place of a salt, in the address of a partition of queries


class EvaluateSplits(beam.PTransform):
    """The whole job over groups of splits. A fault is left in the draft, for the launcher to raise."""

    def __init__(self, splits: Sequence[Sequence[Split]], plan: Plan, draft: Draft) -> None:
        super().__init__("Evaluate")
        self._splits, self._plan, self._draft = splits, plan, draft

    def expand(self, pipeline: Any) -> Any:
        run = self._draft.run

        def read(splits: Sequence[Split], plan: Plan) -> Iterator[Batch]:
            return reporting(run, read_ahead(splits, plan.decoder.request))

        splits = pipeline | Distribute(self._splits)
        return conclusion(
            receipts_of(splits, read, self._plan, self._draft), self._plan, self._draft, raise_faults=False
        )


def receipts_of(elements: Any, read: Callable[[Any, Any], Iterable[Batch]], plan: Any, draft: Draft) -> Any:
    """Chains all steps but the last onto a PCollection whose elements `read` turns into batches."""
    return (
        elements
        | "Score" >> beam.ParDo(_Score(read), plan).with_output_types(tuple[tuple[int, int], Any])
        | "ByBlockAndSalt" >> beam.GroupByKey()
        | "Merge" >> beam.ParDo(_Merge(), plan).with_output_types(tuple[int, Any])
        | "ByBlock" >> beam.GroupByKey()
        | "Finish" >> beam.ParDo(_Finish(draft.folder), plan).with_output_types(tuple[int, Any])
    )


def conclusion(receipts: Any, plan: Any, draft: Draft, *, raise_faults: bool) -> Any:
    last = beam.ParDo(_Conclude(draft, raise_faults), plan).with_output_types(Any)
    return receipts | "Gather" >> beam.GroupByKey() | "Conclude" >> last


def _known(plan: Plan | Shelf) -> Plan:
    if not isinstance(plan, Shelf):
        return plan
    if plan.value is None:
        raise InputError("the input has no rows")
    return cast(Plan, plan.value)


class _Score(Step):
    """Accumulates over a whole bundle, so that what is shuffled is small."""

    def __init__(self, read: Callable[[Any, Plan], Iterable[Batch]]) -> None:
        super().__init__()
        self._read = read

    def start_bundle(self) -> None:
        self._accumulator: Accumulator | None = None
        self._salt: int | None = None

    def process(self, element: Any, plan: Any) -> Iterator[Any]:
        plan = _known(plan)
        if self._accumulator is None:
            self._accumulator = Accumulator(plan)
        yield from self._addressed(self._accumulator.add(self._salted(self._read(element, plan), plan.shuffle.salts)))

    def finish_bundle(self) -> Iterator[Any]:
        accumulator, self._accumulator = self._accumulator, None
        if accumulator:
            yield from map(GlobalWindows.windowed_value, self._addressed(accumulator.finish()))

    def _salted(self, batches: Iterable[Batch], salts: int) -> Iterator[Batch]:
        """The first rows decide the salt. Dask and Spark mix the outputs of two attempts, which must agree on it."""
        for batch in batches:
            if self._salt is None:
                self._salt = (batch.origin.stream + zlib.crc32(batch.positions[:1].tobytes())) % salts
            yield batch

    def _addressed(self, parts: Iterable[tuple[int, Partial | QueryRows]]) -> Iterator[Any]:
        for number, part in parts:
            yield (number, _QUERIES if isinstance(part, QueryRows) else self._salt or 0), part


class _Merge(Step):
    def process(self, group: Any, plan: Any) -> Iterator[Any]:
        (number, salt), parts = group
        if salt == _QUERIES:
            yield from summarize_queries(_known(plan), parts)
        else:
            yield number, Merger(parts).result()


class _Finish(Step):
    def __init__(self, folder: str) -> None:
        super().__init__()
        self._folder = folder

    def process(self, group: Any, plan: Any) -> Iterator[Any]:
        block, partials = group
        yield from zip(itertools.repeat(0), finish_block(_known(plan), self._folder, block, partials))


class _Conclude(Step):
    def __init__(self, draft: Draft, raise_faults: bool) -> None:
        super().__init__()
        self._draft, self._raise_faults = draft, raise_faults

    def process(self, group: Any, plan: Any) -> Iterator[Artifact]:
        receipts: Iterable[Receipt] = group[1]
        try:
            artifact = conclude(_known(plan), self._draft, receipts)
        except (InputError, ModelError) as fault:
            if self._raise_faults:
                raise
            self._draft.fail(fault)
        else:
            yield artifact
