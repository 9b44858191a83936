"""A TFX pipeline in which only the import of Evaluator and InfraValidator is graphgate's.

    python examples/tfx_pipeline.py MODEL CSV CONFIG FOLDER

MODEL stands in for a Trainer's output: a folder that holds `Format-Serving`, as `graphgate export` writes it. TFX keeps
its artifacts and metadata in FOLDER, and pushes to FOLDER/serving. Each run compares with the latest blessed model.
"""

import sys
from pathlib import Path

from tfx.components import CsvExampleGen, Pusher
from tfx.dsl.components.common.importer import Importer
from tfx.dsl.components.common.resolver import Resolver
from tfx.dsl.experimental.conditionals.conditional import Cond
from tfx.dsl.input_resolution.strategies.latest_blessed_model_strategy import LatestBlessedModelStrategy
from tfx.orchestration.local.local_dag_runner import LocalDagRunner
from tfx.orchestration.metadata import sqlite_metadata_connection_config
from tfx.orchestration.pipeline import Pipeline
from tfx.proto import example_gen_pb2, pusher_pb2
from tfx.types import Channel
from tfx.types.standard_artifacts import Model, ModelBlessing

from graphgate.pipelines.adapters.tfx import Evaluator, InfraValidator


def make_pipeline(model: Path, csv: Path, eval_config, folder: Path) -> Pipeline:
    """`eval_config` is a tfma.EvalConfig, or the path of a config."""
    example_gen = CsvExampleGen(
        input_base=str(csv.parent),
        input_config=example_gen_pb2.Input(splits=[{"name": "all", "pattern": csv.name}]),
        output_config=example_gen_pb2.Output(split_config={"splits": [{"name": "eval", "hash_buckets": 1}]}),
    )
    trainer = Importer(str(model), Model, reimport=True, output_key="model").with_id("Trainer")
    resolver = Resolver(
        strategy_class=LatestBlessedModelStrategy, model=Channel(type=Model), model_blessing=Channel(type=ModelBlessing)
    ).with_id("LatestBlessed")
    inputs = {
        "model": trainer.outputs["model"],
        "examples": example_gen.outputs["examples"],
        "baseline_model": resolver.outputs["model"],  # empty on the first run
    }
    validator = InfraValidator(**inputs)
    # The resolver looks at the Evaluator's blessings alone, and must not take a model that the Validator refused.
    with Cond(validator.outputs["blessing"].future()[0].custom_property("blessed") == 1):
        evaluator = Evaluator(**inputs, example_splits=["eval"], eval_config=eval_config)
        pusher = Pusher(
            model=trainer.outputs["model"],
            model_blessing=evaluator.outputs["blessing"],
            infra_blessing=validator.outputs["blessing"],
            push_destination=pusher_pb2.PushDestination(filesystem={"base_directory": str(folder / "serving")}),
        )
    return Pipeline(
        pipeline_name="graphgate",
        pipeline_root=str(folder / "artifacts"),
        components=[example_gen, trainer, resolver, validator, evaluator, pusher],
        metadata_connection_config=sqlite_metadata_connection_config(str(folder / "metadata.db")),
        # With no runner named, Beam tries to download one for TFX's own components.
        beam_pipeline_args=["--runner=FnApiRunner"],
        enable_cache=True,
    )


if __name__ == "__main__":
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    LocalDagRunner().run(make_pipeline(*(Path(argument).absolute() for argument in sys.argv[1:])))
