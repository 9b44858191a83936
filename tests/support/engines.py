"""What every engine must do. `flags` choose the engine."""

import gzip
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from known_cases import BINARY, by_slice, config
from same_pipeline import SamePipeline
from toy_pipeline import save_model
from validating import skip_second_copy

from graphgate.components import evaluate
from graphgate.core.artifacts import Draft
from graphgate.pipelines.cli import main

EVERY_STATISTIC = """
model_specs { name: "new" label_key: "label" prediction_key: "new" example_weight_key: "weight" }
model_specs { name: "old" label_key: "label" prediction_key: "old" example_weight_key: "weight" is_baseline: true }
slicing_specs {}
slicing_specs { feature_keys: "region" }
slicing_specs { feature_keys: ["region", "hour"] }
metrics_specs {
  metrics { class_name: "ExampleCount" }
  metrics { class_name: "BinaryCrossentropy" }
  metrics { class_name: "ConfusionMatrixAtThresholds" config: '"thresholds": [0.3, 0.6]' }
  metrics { class_name: "LargestError" module: "custom_metrics" }
  metrics {
    class_name: "AUC"
    threshold { change_threshold { direction: HIGHER_IS_BETTER absolute { value: -0.02 } } }
  }
}
metrics_specs {
  query_key: "query" example_weights { unweighted: true }
  metrics { class_name: "NDCG" config: '"gain_key": "label", "top_k_list": [3]' }
}
options { compute_confidence_intervals { value: true } }
"""


def share_support_modules(patch):
    """Lets the processes started from now on import what the tests can."""
    patch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)


def write_shards(folder, rows, shards):
    """Deals the rows to CSV files, and gives the folder."""
    rows = pd.DataFrame(rows)
    folder.mkdir(parents=True)
    for shard in range(shards):
        rows[shard::shards].to_csv(folder / f"{shard:02}.csv", index=False)
    return str(folder)


def check_the_same_pipeline(flags, folder, monkeypatch):
    """The Exporter, the Validator and the Evaluator each run a job, for one model that is pushed and one refused."""
    skip_second_copy(monkeypatch)  # the launcher's work, whatever the engine
    pipeline = SamePipeline(folder / "pipeline", folder)
    pipeline.push_the_first_model(flags)
    pipeline.refuse_the_harmful_model(flags)


def check_ranking_and_intervals(flags, folder):
    """Every query is spread over several files. Values, intervals, plots and checks must be those of a local run."""
    random, size = np.random.default_rng(0), 6000
    chance, query = random.random(size), np.arange(size) // 5
    rows = {
        "query": query,
        "region": np.array(["north", "east", "south"])[query % 3],
        "hour": query % 4,
        "weight": random.integers(1, 4, size),
        "label": (random.random(size) < chance) * 1,
        "new": (chance * 0.9 + random.random(size) * 0.1).round(2),
        "old": (chance * 0.7 + random.random(size) * 0.3).round(2),
    }
    examples = write_shards(folder / "queries", rows, 8)
    local, remote = (
        evaluate(examples, folder / name, config=config(EVERY_STATISTIC), beam_args=beam_args)
        for name, beam_args in {"local": [], "remote": flags}.items()
    )
    assert remote.artifact.properties["rows"] == size
    assert len(remote.metrics.query("metric == 'ndcg' and lower < value < upper")) >= 12
    assert remote.blessed == local.blessed
    for table in ("metrics", "plots", "checks"):
        found, wanted = (_sorted(getattr(evaluation, table)) for evaluation in (remote, local))
        assert len(wanted)
        pd.testing.assert_frame_equal(found, wanted, rtol=1e-9, atol=1e-12)


def _sorted(frame):
    keys = [name for name in frame if frame[name].dtype.kind != "f" or name == "threshold"]
    return frame.sort_values(keys, ignore_index=True)


def check_case_b(flags, folder, shards):
    settings = {"config": config(metrics=["ExampleCount", "BinaryAccuracy"]), "label": "label", "prediction": "p"}
    examples = write_shards(folder / "b", BINARY, shards)
    assert_case_b(evaluate(examples, folder / "evaluation", slices=["region"], beam_args=flags, **settings))


def assert_case_b(evaluation, times=1, **key):
    slices = ["Overall", "region=north", "region=south"]
    counts, accuracies = (by_slice(evaluation, metric, **key) for metric in ("example_count", "binary_accuracy"))
    assert counts == dict(zip(slices, [8 * times, 4 * times, 4 * times], strict=True))
    assert accuracies == dict(zip(slices, [0.75, 1, 0.5], strict=True))


def check_bad_input_far_past_the_sample(command, flags, folder, monkeypatch, capfd):
    """Only a worker meets the fault, and the user still gets exit 2 and its place."""
    skip_second_copy(monkeypatch)
    examples = write_shards(folder / "data", pd.concat([pd.DataFrame(BINARY)] * 10_000), 2)
    last_file, place = gzip.compress(b"p,label,region\n0.5,1,north\nunknown,1,north\n"), "02.csv.gz, row 2"
    if command == "export":  # it wants only a sample, so it passes over a bad row, but not over a file cut short
        last_file, place = last_file[:-10], "02.csv.gz"
    Path(examples, "02.csv.gz").write_bytes(last_file)
    model = save_model(folder / "model")
    arguments = {
        "export": [model, "--label", "label"],
        "validate": [model],
        "evaluate": ["--prediction", "p", "--label", "label"],
    }[command]
    jobs, outcome = [], Draft.outcome
    monkeypatch.setattr(Draft, "outcome", lambda draft: jobs.append(draft) or outcome(draft))
    capfd.readouterr()
    assert main([command, *arguments, "--examples", examples, "--output", folder / "out", *flags]) == 2
    said = "".join(capfd.readouterr())
    assert jobs, "the launcher found the fault, so no job ran"
    assert place in said
    assert "Traceback" not in said
    assert not list(folder.glob("out/*"))


each_command = pytest.mark.parametrize("command", ["export", "validate", "evaluate"])
