"""A thin sequencer for the four components. Scheduling belongs to orchestrators."""

from .lineage import read_lineage
from .loading import load_pipeline
from .pipeline import Pipeline
from .wiring import From, LatestPushed

__all__ = ["From", "LatestPushed", "Pipeline", "load_pipeline", "read_lineage"]
