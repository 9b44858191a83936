"""An eval graph, as a function from records to the rows that it makes of them."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from ..arrays import Array
from ..errors import ModelError
from ..graph.eval_layout import EvalLayout
from ..graph.nodes import component_names, tensors_of
from ..graph.session import GraphSession
from .rows import join_rows
from .tensors import assemble, to_rows


class EvalFunction:
    def __init__(self, session: GraphSession, layout: EvalLayout) -> None:
        self.session = session
        self.layout = layout
        self._iterating = threading.Lock()
        groups = {"feature": layout.features, "label": layout.labels, "prediction": layout.predictions}
        named = [
            (f'the {role} "{key}"', name)
            for role, infos in groups.items()
            for key, info in infos.items()
            for name in component_names(info)
        ]
        named += [(f'the metric "{key}"', name) for key, ops in layout.metrics.items() for name in vars(ops).values()]
        for what, name in [("the record input", layout.records), *named]:
            try:
                session.tensor(name)
            except ModelError as error:
                raise ModelError(f"the eval graph is damaged: {error}, which should be {what}") from None

    def __call__(self, examples: Any) -> dict[str, Any]:
        """`features/<name>`, `labels[/<key>]`, `predictions[/<key>]` and `input_refs`, for serialized records.

        If an iterator deals out the rows, a sparse or ragged tensor comes as a `Column`.
        """
        layout = self.layout
        infos = {f"features/{key}": info for key, info in layout.features.items()}
        infos |= {f"labels/{key}" if key else "labels": info for key, info in layout.labels.items()}
        for key, info in layout.predictions.items():
            infos[key if list(layout.predictions) == ["predictions"] else f"predictions/{key}"] = info
        if layout.record_of_row:
            infos["input_refs"] = tf.compat.v1.TensorInfo(name=layout.record_of_row)
        chunks = self.chunks(tf.convert_to_tensor(examples, tf.string), tensors_of(infos))
        if not layout.iterator_initializer:
            return {key: assemble(info, chunks[0]) for key, info in infos.items()}
        parts = {key: [to_rows(assemble(info, chunk)) for chunk in chunks] for key, info in infos.items()}
        return {
            key: join_rows([np.atleast_1d(v) if isinstance(v, np.ndarray) else v for v in values])
            for key, values in parts.items()
            if values
        }

    def chunks(self, records: Any, fetches: Sequence[str]) -> list[dict[str, Array]]:
        """The fetched tensors: once, or once for each step of the graph's iterator."""
        feeds = {self.layout.records: records}
        if not self.layout.iterator_initializer:
            return [self.session.run(fetches, feeds)]
        chunks = []
        with self._iterating:
            self.session.run((), feeds, [self.layout.iterator_initializer])
            try:
                while True:
                    chunks.append(self.session.run([*fetches, *self._stepping], {}))
            except ModelError as error:
                if not isinstance(error.__cause__, tf.errors.OutOfRangeError):
                    raise
        return chunks

    @property
    def _stepping(self) -> list[str]:
        """A tensor that advances the iterator, without which the end would never come."""
        if self.layout.record_of_row is None:
            raise ModelError('the eval graph has an iterator, and no "input_refs" to say which record gave each row')
        return [self.layout.record_of_row]
