"""The components as tasks of a Kubeflow pipeline."""

import lazy_loader

# A running task imports this package too, and KFP then hides the part of its API that defines pipelines.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
