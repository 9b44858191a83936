"""The pipeline steps and their Beam transforms. Each is imported on first use, as most bring Beam or TensorFlow."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
