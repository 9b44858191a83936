"""Run by TFMA's interpreter: evaluates the config in each folder given, into `theirs` beside it."""

import sys
from contextlib import suppress
from pathlib import Path

from apache_beam.options.pipeline_options import PipelineOptions
from google.protobuf import text_format
from tensorflow_model_analysis.api import model_eval_lib, types
from tensorflow_model_analysis.metrics import metric_types
from tensorflow_model_analysis.proto import config_pb2

with suppress(ImportError):  # it is gone from 0.52
    import tensorflow_model_analysis.addons.fairness.metrics.fairness_indicators  # noqa: F401

(Path(sys.argv[1]).parent / "classes.txt").write_text(" ".join(metric_types.registered_metrics()))

for folder in map(Path, sys.argv[1:]):
    config = text_format.Parse((folder / "config.pbtxt").read_text(), config_pb2.EvalConfig())
    stored = [
        types.EvalSharedModel(model_name=spec.name, model_type="materialized_prediction") for spec in config.model_specs
    ]
    try:
        model_eval_lib.run_model_analysis(
            eval_shared_model=stored if len(stored) > 1 else None,
            eval_config=config,
            data_location=str(folder / "data.tfrecord"),
            output_path=str(folder / "theirs"),
            pipeline_options=PipelineOptions(["--runner=FnApiRunner"]),
        )
    except Exception as error:  # the other cases are still worth comparing
        (folder / "error.txt").write_text(repr(error))
