"""One pipeline for every runner and store, with the results that it must give worked out by scikit-learn.

pipeline = SamePipeline(folder, tmp_path)
pipeline.push_the_first_model(flags)
pipeline.refuse_the_harmful_model(flags)
"""

import json

import numpy as np
import pandas as pd
import pytest
from faults import write_tree
from sklearn.metrics import accuracy_score, roc_auc_score
from toy_pipeline import save_model, steps, write_pipeline

from graphgate.components import load_evaluation
from graphgate.core import storage
from graphgate.core.artifacts import Artifact
from graphgate.pipelines.cli import main
from graphgate.pipelines.dag import read_lineage

SHARDS = 4
CONFIG = """
model_specs { label_key: "label" }
slicing_specs {}
slicing_specs { feature_keys: "region" }
metrics_specs {
  metrics { class_name: "ExampleCount" }
  metrics { class_name: "BinaryAccuracy" }
  metrics {
    class_name: "AUC"
    threshold { change_threshold { direction: HIGHER_IS_BETTER absolute { value: -0.1 } } }
    per_slice_thresholds { slicing_specs {} threshold { value_threshold { lower_bound { value: 0.7 } } } }
  }
}
"""


class SamePipeline:
    """`folder` may be on a store; `scratch` is local."""

    def __init__(self, folder, scratch, rows=2000):
        self.folder, self._scratch = str(folder), scratch
        random = np.random.default_rng(0)
        p = random.integers(1, 256, rows) / 256  # the same in 32 bits as in 64
        region = random.choice(["north", "east", "south"], rows, p=[0.5, 0.42, 0.08])
        self.rows = pd.DataFrame({"p": p, "label": (random.random(rows) < p).astype(int), "region": region})
        chosen = {
            name: step | {"examples": "data/*.csv"} if "examples" in step else step for name, step in steps().items()
        }
        self.file = write_pipeline(self.folder, chosen)
        shards = {f"data/{n}.csv": self.rows[n::SHARDS].to_csv(index=False).encode() for n in range(SHARDS)}
        write_tree(self.folder, shards | {"gate.pbtxt": CONFIG.encode()})

    def push_the_first_model(self, flags=()):
        record = self._run(flags, harmful=False)
        assert [step["status"] for step in record.values()] == ["done"] * 4
        self._assert_metrics(record, self.rows["p"])
        blessings = read_lineage(f"{self.folder}/serving").blessings
        assert [each.path for each in blessings] == [record[name]["artifact"] for name in ("validate", "evaluate")]

    def refuse_the_harmful_model(self, flags=()):
        serving = read_lineage(f"{self.folder}/serving")
        record = self._run(flags, harmful=True)
        assert [step["status"] for step in record.values()] == ["done", "done", "refused", "skipped"]
        evaluation = self._assert_metrics(record, self.rows["p"].where(self.rows["region"] != "south", lambda p: 1 - p))
        assert evaluation.checks.query("outcome == 'failed'")["slice"].tolist() == ["region=south"]
        assert Artifact.open(record["evaluate"]["artifact"]).inputs["baseline"] == serving.model_hash
        assert read_lineage(f"{self.folder}/serving") == serving

    def _run(self, flags, harmful):
        """Gives the steps of the run's record."""
        storage.copy_folder(save_model(self._scratch / f"harmful={harmful}", harmful), f"{self.folder}/model")
        runs = f"{self.folder}/work/runs"
        earlier = storage.list_names(runs)
        assert main(["run", self.file, *flags]) == (3 if harmful else 0)
        (run,) = set(storage.list_names(runs)).difference(earlier)
        record = json.loads(storage.read_bytes(f"{runs}/{run}/run.json"))["steps"]
        assert not any(step["reused"] for step in record.values())
        validation = json.loads(storage.read_bytes(f"{record['validate']['artifact']}/verdict.json"))
        assert (validation["measurements"]["examples"], validation["findings"]) == (len(self.rows), [])
        return record

    def _assert_metrics(self, record, scores):
        scored = self.rows.assign(score=scores)
        expected = {}
        for name, rows in [("Overall", scored), *((f"region={name}", rows) for name, rows in scored.groupby("region"))]:
            expected[name, "example_count"] = len(rows)
            expected[name, "binary_accuracy"] = accuracy_score(rows["label"], rows["score"] > 0.5)
            expected[name, "auc"] = roc_auc_score(rows["label"], rows["score"])
        evaluation = load_evaluation(record["evaluate"]["artifact"])
        own = evaluation.metrics.query("model != 'baseline' and not is_diff")
        found = own.set_index(["slice", "metric"])["value"].to_dict()
        assert {key: found[key] for key in expected} == pytest.approx(expected, rel=1e-12)
        return evaluation
