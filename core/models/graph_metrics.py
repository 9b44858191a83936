"""The metrics inside an eval graph, for each slice.

The model runs once per batch. The labels, predictions and features that the update ops read are fetched with that
run, and each slice's rows of them are fed back, so that only the metric ops run again. Where the update ops also read
something that has no row axis and cannot be recomputed from those, each slice's records go through the whole graph.
"""

import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import tensorflow as tf

from ..arrays import Array, expand_runs, groups_of, splits_of
from ..errors import InputError, ModelError
from ..graph.dataflow import node_name
from ..graph.failure import RunError
from ..graph.metric_state import find_metric_state, reads_batch
from ..graph.nodes import component_names, tensor_name
from ..slicing.membership import Membership
from .eval_function import EvalFunction
from .metric_variables import MetricVariables
from .model import ModelOutput
from .replay import Chunk, Parts, Replay, SparseRows
from .splitting import Splitter

# If the input of such an op has as many rows as its output, they are the same. This finds the logits behind a score.
_ROW_PRESERVING = frozenset(
    {"Identity", "StopGradient", "Cast", "Reshape", "Squeeze", "ExpandDims"}
    | {"Sigmoid", "Softmax", "LogSoftmax", "Softplus", "Tanh", "Relu", "Exp"}
)


class GraphMetrics:
    def __init__(self, function: EvalFunction, splitter: Splitter) -> None:
        self._function = function
        self._splitter = splitter
        self._layout = layout = function.layout
        self._state = find_metric_state(function.session.graph_def, layout)
        self._variables = MetricVariables(function.session, self._state)
        self._lock = threading.Lock()  # the state belongs to the session

        text = [name for name in self._state.accepted if function.session.tensor(self._value(name)).dtype == tf.string]
        self.refused = {**self._state.refused, **dict.fromkeys(text, "its value is not a number")}
        self.names = tuple(name for name in self._state.accepted if name not in text)

        candidates = self._tensors_with_rows()
        running, used = function.session.dataflow.upstream(self._state.updates, {n for c in candidates for n in c})
        self._fed = [names for names in candidates if used.intersection(names)]
        self._reads_records = reads_batch(running, layout)
        self._can_replay = not (self._reads_records and layout.iterator_initializer)
        self.inputs = [name for names in self._fed for name in names]  # to fetch when the model runs

    @cached_property
    def vector_names(self) -> tuple[str, ...]:
        """Those of `names` whose value is an array."""
        tensors = {name: self._function.session.tensor(self._value(name)) for name in self.names}
        ranks = {name: tensor.shape.rank for name, tensor in tensors.items()}
        if None in ranks.values():
            ranks = {name: value.ndim for name, value in self._values(np.zeros(self._variables.width)).items()}
        return tuple(name for name, rank in ranks.items() if rank)

    def accumulate(self, outputs: Sequence[ModelOutput], membership: Membership) -> Array:
        """What the rows of these runs add to the state of each slice, as `[slices, state width]`."""
        replay = Replay.concatenate([output.replay for output in outputs])
        if not self._variables.width or not len(membership.rows):
            return np.zeros((membership.count, self._variables.width))
        with self._lock:
            if self._can_replay and all(map(self._is_replayable, replay.chunks)):
                try:
                    return self._feed_rows(replay, membership)
                except RunError:  # some op insists on the shapes of a whole batch
                    self._can_replay = False
            try:
                return self._feed_records(replay, membership, max(len(output.replay.records) for output in outputs))
            except RunError as error:
                raise ModelError(
                    f"the metrics inside the eval graph fail: {error}. To evaluate without them, set "
                    "options.include_default_metrics to false"
                ) from error

    def finish(self, states: Array) -> dict[str, Array]:
        """Each metric's value for each row of merged state."""
        rows = [self._values(state) for state in states]
        return {name: np.array([values[name] for values in rows], np.float64) for name in self.names}

    def batch_dependent(self, output: ModelOutput) -> tuple[str, ...]:
        """The metrics whose value on these rows changes when they come in two batches, such as a mean batch loss."""
        record_of_row = output.replay.record_of_row
        rows = np.arange(len(record_of_row))
        if not len(rows):
            return ()
        halves = 1 + (record_of_row > np.median(record_of_row))
        states = self.accumulate([output], Membership(np.tile(rows, 2), np.concatenate([rows * 0, halves]), 3))
        values = self.finish(np.stack([states[0], states[1] + states[2]]))
        return tuple(name for name, (a, b) in values.items() if not np.allclose(a, b, 1e-3, 1e-6, equal_nan=True))

    def _value(self, name: str) -> str:
        return self._layout.metrics[name].value

    def _values(self, state: Array) -> dict[str, Array]:
        with self._lock:
            self._variables.assign(state)
            fetched = self._function.session.run([self._value(name) for name in self.names], {})
        return {name: fetched[self._value(name)] for name in self.names}

    def _tensors_with_rows(self) -> list[Parts]:
        """The tensors that the format promises a row axis."""
        layout, session = self._layout, self._function.session
        found: dict[Parts, None] = {}
        for info in (*layout.predictions.values(), *layout.labels.values(), *layout.features.values()):
            if info.HasField("coo_sparse"):
                found[tuple(component_names(info))] = None
            elif info.HasField("name") and session.tensor(info.name).shape.rank != 0:
                found[(tensor_name(info.name),)] = None
                node = session.dataflow.nodes[node_name(info.name)]
                while node.op in _ROW_PRESERVING:
                    found[(tensor_name(node.input[0]),)] = None
                    node = session.dataflow.nodes[node_name(node.input[0])]
        found.pop((layout.records,), None)
        return list(found)

    def _is_replayable(self, chunk: Chunk) -> bool:
        rows = len(chunk.record_of_row)
        if self._reads_records and not (np.diff(chunk.record_of_row) > 0).all():
            return False
        return all(chunk.shape(names)[:1] == (rows,) for names in self._fed)

    def _feed_rows(self, replay: Replay, membership: Membership) -> Array:
        """A call costs as much as a thousand rows do, so a slice's rows from many runs share one."""
        states = np.zeros((membership.count, self._variables.width))
        sizes = np.array([len(chunk.record_of_row) for chunk in replay.chunks])
        self._variables.clear()
        for alike in self._alike(replay.chunks):
            chunk = Chunk.concatenate([replay.chunks[index] for index in alike], self._fed)
            sparse = [SparseRows(names, chunk.tensors) for names in self._fed if names[1:]]
            place = np.full(sizes.sum(), -1)  # of each of the replay's rows, in the joined chunk
            place[expand_runs(splits_of(sizes)[alike], sizes[alike])] = np.arange(len(chunk.record_of_row))
            pairs = np.flatnonzero(place[membership.rows] >= 0)
            step = sizes[alike].max()  # as many rows as the graph is known to take at once
            for slice_id, members in groups_of(membership.slices[pairs]):
                for rows in _pieces(np.sort(place[membership.rows[pairs[members]]]), step):
                    feeds = {names[0]: chunk.tensors[names[0]][rows] for names in self._fed if not names[1:]}
                    for tensor in sparse:
                        feeds.update(tensor.take(rows))
                    if self._reads_records:
                        feeds[self._layout.records] = tf.gather(replay.records, chunk.record_of_row[rows])
                    states[slice_id] += self._variables.update(feeds)
        return states

    def _alike(self, chunks: Sequence[Chunk]) -> list[list[int]]:
        """The positions of the chunks that can be joined. Padding one to another's width could change a metric."""
        by_shapes = defaultdict(list)
        for index, chunk in enumerate(chunks):
            by_shapes[chunk.row_shapes(self._fed)].append(index)
        return list(by_shapes.values())

    def _feed_records(self, replay: Replay, membership: Membership, most: int) -> Array:
        """`most` is how many records the graph was given at once."""
        states = np.zeros((membership.count, self._variables.width))
        record_of_row = replay.record_of_row
        rows_of_record = np.bincount(record_of_row)
        self._variables.clear()
        for slice_id, members in groups_of(membership.slices):
            records = np.unique(record_of_row[membership.rows[members]])
            if rows_of_record[records].sum() != len(members):
                raise InputError(
                    "the metrics inside the eval graph can only be computed for whole records, and the rows of one "
                    "record fall in different slices; slice on features that a record's rows share, or set "
                    "options.include_default_metrics to false"
                )
            for piece in _pieces(records, min(self._splitter.limit or most, most)):
                self._function.chunks(tf.gather(replay.records, piece), self._state.updates)
                states[slice_id] += self._variables.drain()
        return states


def _pieces(rows: Array, size: int) -> Iterator[Array]:
    return (rows[start : start + size] for start in range(0, len(rows), size))
