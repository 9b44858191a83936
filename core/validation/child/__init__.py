"""What runs in a sandbox's process. Importing these modules must not import TensorFlow's Python package."""
