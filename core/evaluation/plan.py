"""Everything that is decided before the job runs, as one frozen value that every worker receives."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ..config.config_pb2 import EvalConfig
from ..data.decoder import Decoder
from ..errors import InputError
from ..gate.gate import Gate
from ..metrics.plan import MetricPlan
from ..results.facts import RunFacts
from ..slicing.specs import SliceSpec
from .graph_metrics import GraphMetricPlan
from .shuffle import Shuffle
from .wiring import Wiring

if TYPE_CHECKING:
    from ..discovery.planning import DiscoveryPlan


@dataclass(frozen=True)
class Plan:
    config: EvalConfig
    decoder: Decoder  # what is read, and as which types
    wiring: Wiring
    slice_specs: tuple[SliceSpec, ...]
    max_slices: int
    metrics: MetricPlan | None  # None where a graph's own metrics are the only ones
    graph_metrics: GraphMetricPlan
    gate: Gate
    discovery: "DiscoveryPlan | None"
    shuffle: Shuffle
    facts: RunFacts  # but for the row counts
    inputs: Mapping[str, str]  # hashes, for the manifest
    unseen_features: Mapping[str, str]  # slice features absent from the sample, each with the error if no row has it

    def for_unknown_data(self, description: str) -> "Plan":
        """Without the claim that the rows it was made from are the data."""
        inputs = {role: digest for role, digest in self.inputs.items() if role != "examples"}
        return replace(self, facts=replace(self.facts, data=description), inputs=inputs)

    def check_slice_count(self, count: int) -> None:
        if count > self.max_slices:
            specs = "; ".join(str(spec) for spec in self.slice_specs if not spec.names_values)
            raise InputError(
                f"slicing by {specs} gives more than {self.max_slices:,} slices, which is the limit. If a feature is "
                "an id, leave it out; if a number, bucket it with feature_ranges; or raise options.max_slices"
            )
