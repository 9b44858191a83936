"""Running a Beam job from command-line flags, in this process by default."""

from .execution import Execution, prepare, run_pipeline

__all__ = ["Execution", "prepare", "run_pipeline"]
