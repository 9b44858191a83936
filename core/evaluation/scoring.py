"""Runs the models on a batch, and sorts out the rows that cannot be used."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..data.batch import BadRow, Batch
from ..data.column import Column
from ..errors import BadRowsError, InputError
from ..metrics.scored import Head, Scored
from ..models.model import ModelOutput, Values
from ..models.opening import open_model
from ..models.rows import as_column
from .heads import read_head, read_weights
from .ledger import Ledger
from .wiring import Tap, Wiring


@dataclass(frozen=True)
class ScoredBatch:
    scored: Scored
    stream: int
    positions: Array  # of each scored row's record in its stream
    outputs: Mapping[str, ModelOutput]
    graph_weights: Mapping[str, Array]  # by model, for those whose own metrics are computed
    non_finite: Mapping[str, Array]  # by model, for those with any: which rows have a NaN or infinite prediction


class Scorer:
    def __init__(self, wiring: Wiring, max_bad_rows: int, check: Callable[[Scored], None] | None = None) -> None:
        self._wiring, self._max_bad_rows, self._check = wiring, max_bad_rows, check
        self._models = {name: open_model(source) for name, source in wiring.sources.items()}
        self._taps = set(wiring.taps())

    def score(self, batch: Batch, ledger: Ledger) -> ScoredBatch | None:
        """The usable rows, if any. The others go to the ledger, which raises once there are too many."""
        ledger.put_aside(batch.bad_rows, self._max_bad_rows)
        while len(batch):
            try:
                return self._score(batch)
            except BadRowsError as error:
                rows = list(dict.fromkeys(error.rows.tolist()))
                # The problem may quote the first row's value, so only that row may claim it as its own.
                like = f"like {batch.place(rows[0])}: {error.problem}"
                bad_rows = [BadRow(batch.place(row), like if row != rows[0] else error.problem) for row in rows]
                ledger.put_aside(bad_rows, self._max_bad_rows)
                batch = batch.take(np.delete(np.arange(len(batch)), rows))
        return None

    def _score(self, batch: Batch) -> ScoredBatch:
        outputs = {name: self._run(name, batch) for name in self._models}
        records = _shared_records(outputs, len(batch))
        positions = batch.positions if records is None else batch.positions[records]

        def read(tap: Tap) -> Values:
            if tap.origin != "data":
                values: Values = getattr(outputs[tap.model], tap.origin)[tap.name]
                return values
            return batch.columns[tap.name] if records is None else batch.columns[tap.name].take(records)

        try:
            heads = {name: read_head(head, read, len(positions)) for name, head in self._wiring.heads.items()}
            scored = Scored(heads, {name: as_column(read(tap)) for name, tap in self._wiring.features.items()})
            weighted = {model: tap for model, tap in self._wiring.graph_metric_models.items() if tap}
            graph_weights = {model: read_weights(as_column(read(tap)), tap.name) for model, tap in weighted.items()}
            non_finite = self._non_finite(heads, outputs)
            if self._check and not non_finite:
                self._check(scored)
        except BadRowsError as error:
            raise BadRowsError(error.rows if records is None else records[error.rows], error.problem) from None
        return ScoredBatch(scored, batch.origin.stream, positions, outputs, graph_weights, non_finite)

    def _run(self, name: str, batch: Batch) -> ModelOutput:
        features = [tap.name for tap in self._taps if tap.origin == "features" and tap.model == name]
        outputs = [tap.name for tap in self._taps if tap.origin == "outputs" and tap.model == name]
        return self._models[name].run(batch, features, None if name in self._wiring.graph_metric_models else outputs)

    def _non_finite(
        self, heads: Mapping[tuple[str, str], Head], outputs: Mapping[str, ModelOutput]
    ) -> dict[str, Array]:
        suspects: list[tuple[str, Column, Callable[[Array], Array]]]
        suspects = [(model, head.predictions, _not_finite) for (model, _), head in heads.items()]
        # A graph's metrics may read any output. Infinity is a fair logit there, but NaN would be counted as a class.
        for model in self._wiring.graph_metric_models:
            suspects += [(model, as_column(values), np.isnan) for values in outputs[model].outputs.values()]
        found: dict[str, Array] = {}
        for model, column, test in suspects:
            if column.kind == "float" and (bad := test(column.values)).any():
                found.setdefault(model, np.zeros(len(column), bool))[column.owners[bad]] = True
        return found


def _not_finite(values: Array) -> Array:
    result: Array = ~np.isfinite(values)
    return result


def _shared_records(outputs: Mapping[str, ModelOutput], size: int) -> Array | None:
    """Each row's record, where an eval graph makes several rows of one record or none."""
    one_to_one = np.arange(size)
    layouts = [one_to_one if output.record_of_row is None else output.record_of_row for output in outputs.values()]
    if not all(np.array_equal(layouts[0], layout) for layout in layouts[1:]):
        raise InputError("the models make different rows of the same records, so evaluate them one at a time")
    return None if not layouts or np.array_equal(layouts[0], one_to_one) else layouts[0]
