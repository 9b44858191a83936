"""The components as tasks of a Kubeflow pipeline."""

from .tasks import Tasks

__all__ = ["Tasks"]
