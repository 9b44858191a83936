"""Replacements for TFX's components of the same names: only the import changes."""

from .evaluator import Evaluator
from .validator import InfraValidator

__all__ = ["Evaluator", "InfraValidator"]
