"""Running a Beam job from command-line flags, in this process by default."""

from .collector import rare_collections
from .execution import Execution, prepare

__all__ = ["Execution", "prepare", "rare_collections"]
