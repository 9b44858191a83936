"""The same job in TFMA, run by an interpreter that has it. Usage: with_tfma.py FOLDER CONFIG OUTPUT WORKERS [MODEL]"""

import os
import sys
from pathlib import Path

from apache_beam.options.pipeline_options import PipelineOptions
from google.protobuf import text_format
from tensorflow_model_analysis.api import model_eval_lib as tfma
from tensorflow_model_analysis.proto.config_pb2 import EvalConfig

if __name__ == "__main__":
    folder, config_path, output, workers, *model = sys.argv[1:]
    os.environ["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    config = text_format.Parse(Path(config_path).read_text(), EvalConfig())
    mode = "in_memory" if workers == "1" else "multi_processing"
    flags = ["--runner=FnApiRunner", f"--direct_running_mode={mode}", f"--direct_num_workers={workers}"]
    tfma.run_model_analysis(
        eval_shared_model=tfma.default_eval_shared_model(model[0], eval_config=config) if model else None,
        eval_config=config,
        data_location=f"{folder}/*",
        output_path=output,
        pipeline_options=PipelineOptions(flags),
    )
