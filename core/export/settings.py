"""What an export is asked for, and the names that it writes under. Nothing here imports TensorFlow."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .. import storage
from ..data.column import Kind

TENSOR_SIGNATURE = "serving_default"
EXAMPLES_SIGNATURE = "serving_examples"
EXAMPLES_INPUT = "examples"
WARMUP_FILE = "assets.extra/tf_serving_warmup_requests"
KERAS_METADATA = "keras_metadata.pb"


@dataclass(frozen=True)
class SourceSettings:
    """Which function of the source to export."""

    signature: str | None = None
    inputs: Mapping[str, Any] | None = None  # TensorSpecs for Keras and tf.Module; tensors or their names for a graph
    outputs: Mapping[str, Any] | None = None
    tags: tuple[str, ...] = ()
    checkpoint: str | None = None
    op_modules: tuple[str, ...] = ()


@dataclass(frozen=True)
class ExportSettings:
    """What to build around that function."""

    labels: Mapping[str, str] = field(default_factory=dict)  # output name -> feature; "" for the model's main output
    label_type: Kind | None = None
    input_features: Mapping[str, str] = field(default_factory=dict)
    preprocessing: bytes | None = None  # a serialized computation
    sample_rows: int = 200


def is_meta_file(path: str) -> bool:
    return path.endswith(".meta") and not storage.is_folder(path)
