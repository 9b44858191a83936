"""A thin sequencer for the four components. Scheduling belongs to orchestrators."""

from .lineage import Lineage, read_lineage
from .loading import load_pipeline
from .pipeline import Pipeline
from .record import PipelineRun, StepResult
from .wiring import From, LatestPushed

__all__ = ["From", "LatestPushed", "Lineage", "Pipeline", "PipelineRun", "StepResult", "load_pipeline", "read_lineage"]
