"""What an evaluation knows of a model: a batch goes in, named arrays come out."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ..arrays import Array
from ..config.config_pb2 import MetricConfig
from ..data.batch import Batch
from ..data.column import Column, Kind
from ..data.request import ReadRequest

if TYPE_CHECKING:
    from .graph_metrics import GraphMetrics

# Axis 0 is the row. Rows of unequal length make a Column.
Values = Array | Column

# What Estimator heads and classification signatures call the output that metrics are about, best first.
_USUAL_OUTPUTS = ("predictions", "logistic", "probabilities", "scores")


@dataclass(frozen=True)
class Needs:
    """What a batch must hold for a model to run on it."""

    records: bool = False
    columns: tuple[str, ...] = ()
    text_columns: tuple[str, ...] = ()  # those of the columns that feed string inputs
    record_kinds: Mapping[str, Kind] = field(default_factory=dict)  # the features that the model's own parser reads
    lines: bool = False  # the records that it parses are lines of CSV, not tf.Examples

    def __or__(self, other: "Needs") -> "Needs":
        return Needs(
            self.records or other.records,
            tuple(dict.fromkeys(self.columns + other.columns)),
            tuple(dict.fromkeys(self.text_columns + other.text_columns)),
            {**other.record_kinds, **self.record_kinds},
            self.lines or other.lines,
        )

    def read_request(self) -> ReadRequest:
        return ReadRequest(self.columns, self.records, text_columns=self.text_columns, record_kinds=self.record_kinds)


@dataclass(frozen=True)
class ModelOutput:
    outputs: Mapping[str, Values]
    labels: Mapping[str, Column] = field(default_factory=dict)  # an eval graph's; "" for a bare tensor
    features: Mapping[str, Column] = field(default_factory=dict)
    record_of_row: Array | None = None  # each row's position in the batch; None if row i is record i
    replay: Any = None  # what the graph's own metrics need to be computed for any of these rows


class Model(ABC):
    needs: Needs = Needs()
    repairs: tuple[str, ...] = ()
    output_names: tuple[str, ...] = ()
    label_names: tuple[str, ...] = ()  # an eval graph's; "" for a bare tensor
    feature_names: tuple[str, ...] = ()  # those that `run` can give: an eval graph's, and derived ones
    compiled_metrics: tuple[MetricConfig, ...] = ()
    graph_metrics: "GraphMetrics | None" = None

    @abstractmethod
    def run(self, batch: Batch, features: Collection[str] = (), outputs: Collection[str] | None = None) -> ModelOutput:
        """The `outputs` (None: all that have a row axis), and those of the `features` that are in `feature_names`.

        Raises BadRowsError for rows that the model cannot take, and ModelError if it fails whatever the row.
        """

    @property
    def default_output(self) -> str | None:
        """The output to evaluate when the config names none. None if that is ambiguous."""
        return self.head_output("")

    def head_output(self, head: str) -> str | None:
        """The output that stands for one head of several: `buy` itself, or else the like of `buy/logistic`."""
        return usual_output(self.output_names, head)


def usual_output(names: Collection[str], head: str = "") -> str | None:
    if head in names:
        return head
    prefix = f"{head}/" if head else ""
    of_head = [name for name in names if name.startswith(prefix)]
    if len(of_head) == 1:
        return of_head[0]
    return next((prefix + name for name in _USUAL_OUTPUTS if prefix + name in of_head), None)
