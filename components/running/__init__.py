"""Running a Beam job from command-line flags, in this process by default."""

from .collector import rare_collections
from .execution import Execution, prepare, run_pipeline

__all__ = ["Execution", "prepare", "rare_collections", "run_pipeline"]
