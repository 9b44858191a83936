"""The metrics that eval graphs carry, as part of an evaluation: their keys, states and differences."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ..arrays import Array
from ..config.config_pb2 import EvalConfig
from ..errors import InputError
from ..gate.declared import declared_thresholds
from ..metrics.expansion import PlannedMetric
from ..metrics.keys import MetricKey
from ..metrics.values import MetricValues, Scalar, Vector
from ..models.opening import open_model
from ..models.source import ModelSource
from ..slicing.membership import Membership
from .scoring import ScoredBatch

if TYPE_CHECKING:
    from ..models.graph_metrics import GraphMetrics

# TFMA adds these to every eval graph as it loads it, and configs set thresholds on them.
_COUNT, _WEIGHT = "post_export_metrics/example_count", "post_export_metrics/example_weight"


@dataclass(frozen=True)
class GraphMetricPlan:
    sources: Mapping[str, ModelSource]  # by model name
    weighted: tuple[str, ...]  # the models that name a weight feature
    baseline: str | None

    def planned(self) -> list[PlannedMetric]:
        kinds = {
            _key(model, name): name in self._of(model).vector_names
            for model in self.sources
            for name in (*self._of(model).names, _COUNT, *[_WEIGHT] * (model in self.weighted))
        }
        kinds |= {replace(key, is_diff=True): False for key in kinds if not kinds[key] and self._has_diff(key, kinds)}
        return [PlannedMetric(key, "structured" if vector else "scalar", None, None) for key, vector in kinds.items()]

    def review(self, config: EvalConfig, sample: ScoredBatch) -> list[str]:
        """Notes on the metrics that are left out or depend on batching. A threshold on the former is an error."""
        gated = {declared.name for declared in declared_thresholds(config)}
        notes = []
        for model in self.sources:
            for name, reason in self._of(model).refused.items():
                if name in gated:
                    raise InputError(f'the graph\'s metric "{name}" cannot have a threshold: {reason}')
                notes.append(f'The graph\'s metric "{name}" is refused and left out: {reason}')
            notes += [
                f'The graph\'s metric "{name}" averages one value per batch, so it changes with the batching.'
                for name in self._of(model).batch_dependent(sample.outputs[model])
            ]
        return list(dict.fromkeys(notes))

    def accumulate(self, batches: Sequence[ScoredBatch], membership: Membership) -> dict[str, Array]:
        """Each model's state for each slice. The last column is the slice's weight."""
        states = {}
        for model in self.sources:
            weights = (
                np.concatenate([each.graph_weights[model] for each in batches]) if model in self.weighted else None
            )
            total = np.bincount(
                membership.slices, None if weights is None else weights[membership.rows], membership.count
            )
            added = self._of(model).accumulate([each.outputs[model] for each in batches], membership)
            states[model] = np.column_stack([added, total])
        return states

    def finish(self, states: Mapping[str, Array], rows: Array) -> MetricValues:
        values: dict[MetricKey, Array] = {}
        for model, state in states.items():
            finished = {**self._of(model).finish(state[:, :-1]), _COUNT: rows}
            if model in self.weighted:
                finished[_WEIGHT] = state[:, -1]
            values |= {_key(model, name): np.asarray(value, np.float64) for name, value in finished.items()}
        scalars = {key: value for key, value in values.items() if value.ndim == 1}
        for key in [key for key in scalars if self._has_diff(key, scalars)]:
            scalars[replace(key, is_diff=True)] = scalars[key] - scalars[_key(str(self.baseline), key.name)]
        return MetricValues(
            {key: Scalar(value, np.zeros(len(value), bool)) for key, value in scalars.items()},
            {key: Vector(value) for key, value in values.items() if value.ndim > 1},
        )

    def _has_diff(self, key: MetricKey, keys: Mapping[MetricKey, object]) -> bool:
        return self.baseline is not None and key.model_name != self.baseline and _key(self.baseline, key.name) in keys

    def _of(self, model: str) -> "GraphMetrics":
        metrics = open_model(self.sources[model]).graph_metrics
        assert metrics is not None
        return metrics


def _key(model: str, name: str) -> MetricKey:
    return MetricKey(name, model, example_weighted=None)
