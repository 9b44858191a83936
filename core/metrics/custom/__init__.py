"""Metrics that users write: a function, a small class, or a Keras metric."""
