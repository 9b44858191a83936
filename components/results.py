"""What steps give back, under the same name as the steps."""

from ..core.artifacts import Artifact
from ..core.errors import InputError, ModelError
from ..core.results.loading import Evaluation, load_evaluation

__all__ = ["Artifact", "Evaluation", "InputError", "ModelError", "load_evaluation"]
