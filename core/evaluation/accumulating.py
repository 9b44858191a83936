"""One worker's share of the rows, from batches to partial results addressed to blocks."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from ..arrays import Array
from ..data.batch import Batch
from ..errors import InputError, ModelError
from ..slicing.specs import features_of
from .ledger import Ledger
from .partials import Merger, Partial
from .plan import Plan
from .queries import QueryRows
from .scoring import ScoredBatch, Scorer
from .summarizing import Summary, summarize

# Statistics have a cost per slice as well as per row, so they are taken over many batches at once.
CHUNK_ROWS = 1 << 18
CHUNK_BYTES = 16 << 20  # under a full batch of wide rows, which is then a chunk as it is, with no copy
REPLAY_BYTES = 48 << 20  # of records and fetched tensors, where a graph's own metrics need them again
FLUSH_BYTES = 192 << 20
# Chunks are summarized on this many threads while the next is scored. Each one under way takes memory.
_CHUNKS_AT_ONCE = 2


class Accumulator:
    """Gives partials by block number and query rows by partition number. A fault comes out in the last ledger."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._ledger = Ledger()
        self._merger = Merger()
        self._chunk: list[ScoredBatch] = []
        self._chunk_rows = self._chunk_bytes = self._replay_bytes = 0
        self._threads = ThreadPoolExecutor(_CHUNKS_AT_ONCE, "graphgate-summarize")
        self._under_way: deque[Future[Summary]] = deque()
        self._slices_seen = np.zeros(0, np.uint64)
        self._scorer: Scorer | None = None

    def add(self, batches: Iterable[Batch]) -> Iterator[tuple[int, Partial | QueryRows]]:
        try:
            for batch in () if self._ledger.fault else batches:
                self._score(batch)
                if (
                    self._chunk_rows >= CHUNK_ROWS
                    or self._chunk_bytes >= CHUNK_BYTES
                    or self._replay_bytes >= REPLAY_BYTES
                ):
                    self._close_chunk()
                    yield from self._collect(leave=_CHUNKS_AT_ONCE)
                if self._merger.merged_bytes >= FLUSH_BYTES:
                    yield from self._flush()
        except (InputError, ModelError) as fault:
            self._ledger.note(fault)

    def finish(self) -> Iterator[tuple[int, Partial | QueryRows]]:
        try:
            if not self._ledger.fault:
                self._close_chunk()
                yield from self._collect(leave=0)
        except (InputError, ModelError) as fault:
            self._ledger.note(fault)
        finally:
            self._threads.shutdown(cancel_futures=True)
        self._merger.add(Partial(ledger=self._ledger))
        yield from self._flush()

    def _score(self, batch: Batch) -> None:
        plan, ledger = self._plan, self._ledger
        if self._scorer is None:  # here, so that a model that does not load is a fault like any other
            check = plan.metrics.check if plan.metrics else None
            self._scorer = Scorer(plan.wiring, plan.config.options.max_bad_rows, check)
        scored = self._scorer.score(batch, ledger)
        if scored is None or not len(scored.positions):
            return
        ledger.rows += len(scored.positions)
        ledger.non_finite.update({model: int(rows.sum()) for model, rows in scored.non_finite.items()})
        for name in features_of(plan.slice_specs):
            if (column := scored.scored.features[name]).row_splits is not None:
                ledger.without_feature[name] += int(np.count_nonzero(column.lengths == 0))
        if not ledger.non_finite:  # else the model will be refused, and only the count matters
            replayed = {model: scored.outputs[model] for model in plan.graph_metrics.sources}
            self._chunk.append(replace(scored, outputs=replayed))
            self._replay_bytes += sum(output.replay.nbytes for output in replayed.values())
            self._chunk_rows += len(scored.positions)
            self._chunk_bytes += scored.scored.nbytes

    def _close_chunk(self) -> None:
        if self._chunk:
            self._under_way.append(self._threads.submit(summarize, self._plan, self._chunk))
        self._chunk, self._chunk_rows, self._chunk_bytes, self._replay_bytes = [], 0, 0, 0

    def _collect(self, leave: int) -> Iterator[tuple[int, QueryRows]]:
        """In the order of the rows, so that a run repeats to the last digit."""
        while len(self._under_way) > leave:
            partial, queries = self._under_way.popleft().result()
            assert partial.slices is not None
            self._count_slices(partial.slices.identities)
            self._merger.add(partial)
            yield from queries

    def _count_slices(self, identities: Array) -> None:
        seen = np.sort(np.concatenate([self._slices_seen, identities]))
        self._slices_seen = np.delete(seen, np.flatnonzero(seen[1:] == seen[:-1]))
        self._plan.check_slice_count(len(self._slices_seen))

    def _flush(self) -> Iterator[tuple[int, Partial]]:
        total, self._merger = self._merger.result(), Merger()
        yield 0, replace(total, slices=None)
        if total.slices is not None:
            yield from total.slices.by_block(self._plan.shuffle.blocks)
