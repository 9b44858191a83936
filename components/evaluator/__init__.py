"""The Evaluator: sliced metrics for one or more models, and a verdict."""

from .evaluator import Evaluator, evaluate

__all__ = ["Evaluator", "evaluate"]
