"""Candidates for an orchestrator to take in turn, and what `graphgate run` makes of them."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.testing import assert_frame_equal
from toy_pipeline import save_model, write_pipeline

from graphgate.components import load_evaluation
from graphgate.core.artifacts.versions import list_versions
from graphgate.core.models.locating import model_hash
from graphgate.pipelines.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"
ROWS = 400
CONFIG = """
model_specs { label_key: "label" }
slicing_specs {}
slicing_specs { feature_keys: "region" }
metrics_specs {
  metrics { class_name: "ExampleCount" }
  metrics { class_name: "MeanPrediction" }
  metrics {
    class_name: "AUC"
    threshold {
      value_threshold { lower_bound { value: 0.1 } }
      change_threshold { direction: HIGHER_IS_BETTER absolute { value: -0.01 } }
    }
  }
}
"""


def save_with_another_output(path):
    """As good as the first model, but its clients would not find the output that they read."""
    import tensorflow as tf

    @tf.function(input_signature=[tf.TensorSpec([None], tf.float32, "p"), tf.TensorSpec([None], tf.string, "region")])
    def serve(p, region):
        return {"probability": p}

    tf.saved_model.save(tf.Module(), str(path), signatures={"serving_default": serve})


# In order, each with the step that refuses it.
CANDIDATES = {
    "first": (save_model, None),
    "harmful": (lambda path: save_model(path, harmful=True), "evaluate"),
    "incompatible": (save_with_another_output, "validate"),
    "next": (lambda path: save_model(path, scale=0.9), None),
}


class Reference(NamedTuple):
    source: Path
    refuser: str | None
    model: str  # as exported
    validation: str
    evaluation: str | None
    versions: int  # in the destination afterwards


def run_references(folder, names):
    """Leaves rows.csv and gate.pbtxt in the folder, for the orchestrator to use too."""
    file = write_pipeline(folder)
    random = np.random.default_rng(0)
    p = random.integers(1, 256, ROWS) / 256  # the same in 32 bits as in 64
    rows = {"p": p, "label": (random.random(ROWS) < p).astype(int), "region": random.choice(["north", "south"], ROWS)}
    pd.DataFrame(rows).to_csv(folder / "rows.csv", index=False)
    (folder / "gate.pbtxt").write_text(CONFIG)
    references = {}
    for name in names:
        save, refuser = CANDIDATES[name]
        save(folder / "model")
        earlier = set(folder.glob("work/runs/*/run.json"))
        assert main(["run", file]) == (3 if refuser else 0)
        [record] = set(folder.glob("work/runs/*/run.json")) - earlier
        steps = json.loads(record.read_text())["steps"]
        assert [step for step in steps if steps[step]["status"] == "refused"] == ([refuser] if refuser else [])
        artifacts = [steps[step]["artifact"] for step in ("export", "validate", "evaluate")]
        source = (folder / "model").rename(folder / name)
        references[name] = Reference(source, refuser, *artifacts, len(list_versions(f"{folder}/serving")))
    return references


def assert_same_validation(found, reference):
    ours, theirs = (json.loads(Path(each, "verdict.json").read_text()) for each in (found, reference.validation))
    assert ours["blessed"] is (reference.refuser != "validate")
    assert (ours["reason"], ours["findings"]) == (theirs["reason"], theirs["findings"])


def assert_same_evaluation(found, reference):
    ours, theirs = load_evaluation(found), load_evaluation(reference.evaluation)
    assert (ours.blessed, ours.reason) == (reference.refuser is None, theirs.reason)
    assert len(ours.metrics) >= 9 and len(ours.checks) >= 3
    assert_frame_equal(ours.metrics, theirs.metrics, check_exact=True)
    assert_frame_equal(ours.checks, theirs.checks, check_exact=True)


def assert_same_push(destination, reference, model):
    versions = list_versions(str(destination))
    assert len(versions) == reference.versions
    assert (model_hash(versions[-1].path) == model_hash(model)) is (reference.refuser is None)
