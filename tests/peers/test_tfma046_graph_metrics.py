"""Estimators get the in-graph metrics that TFMA 0.46 computes. GRAPHGATE_TFMA046_PYTHON names its interpreter."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from example_files import write_example_shards, write_examples

from graphgate.components import load_evaluation
from graphgate.pipelines.cli import main

PYTHON = os.environ.get("GRAPHGATE_TFMA046_PYTHON")
pytestmark = pytest.mark.skipif(not PYTHON, reason="GRAPHGATE_TFMA046_PYTHON names no interpreter with TFMA 0.46")

# Means of one loss per batch. The peer takes each slice as one batch, and these rows come in three.
BATCH_DEPENDENT = {"three_heads": {"loss/flag", "loss/kind", "loss/pair"}}


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder, random, rows = tmp_path_factory.mktemp("estimators"), np.random.default_rng(0), 200
    x = random.normal(size=(rows, 2))
    columns = {
        "x": x,
        "weight": random.uniform(0.1, 3, rows),
        "region": random.choice(["north", "south", "west"], rows).tolist(),
        "tags": [random.choice(["a", "bb", "ccc"], random.integers(4), False).tolist() or None for _ in range(rows)],
        "kind": random.choice(["a", "b", "c"], rows).tolist(),
        "flag": (x[:, 0] + random.normal(size=rows) > 0).astype(int),
        "count": random.poisson(2, rows).astype(float),
        "pair": x + random.normal(size=(rows, 2)),
        "topics": [random.choice(4, random.integers(3), False).tolist() or None for _ in range(rows)],
    }
    write_examples(folder / "data.tfrecord", columns)
    write_example_shards(folder / "shards", columns, 3)
    script = Path(__file__).with_name("tfma046_estimators.py")
    peer = subprocess.run([PYTHON, script, folder], text=True, capture_output=True)
    assert peer.returncode == 0, peer.stderr[-3000:]
    return folder


@pytest.mark.parametrize("name", ["classes", "topics", "poisson", "three_heads", "added_metrics", "from_keras"])
def test_each_slice_has_the_peers_metrics(exported, name, tmp_path):
    model = ["--model", exported / name, "--slice", "region", "--slice", "tags"]
    assert main(["evaluate", "--examples", exported / "shards", "--output", tmp_path / "out", *model]) == 0
    found = load_evaluation(tmp_path / "out").metrics.groupby(["slice", "metric"])["value"].agg(list)
    answers = json.loads((exported / name / "answers.json").read_text())
    assert len(answers) == 7
    for slice_name, metrics in answers.items():
        for metric in metrics.keys() - BATCH_DEPENDENT.get(name, set()):
            np.testing.assert_allclose(found[slice_name, metric], metrics[metric], 1e-4, 1e-5, err_msg=metric)
