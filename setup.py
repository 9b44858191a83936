"""Maps the three source folders into the namespace package `graphgate`.

The mapping keeps generic names such as `components` out of site-packages. All other metadata is in
pyproject.toml.
"""

from setuptools import find_packages, setup

LAYERS = ["core", "components", "pipelines"]

setup(
    packages=[f"graphgate.{name}" for name in find_packages(include=[f"{layer}*" for layer in LAYERS])],
    package_dir={f"graphgate.{layer}": layer for layer in LAYERS},
)
