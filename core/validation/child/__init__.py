"""What runs in a sandbox's process. Only `python_runtime` may import TensorFlow's Python package."""
