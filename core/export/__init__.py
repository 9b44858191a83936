"""Turning a trained model into the folders of a Model artifact."""
