"""TFMA 0.46, the last release that reads eval graphs, opens ours. GRAPHGATE_TFMA046_PYTHON names its interpreter."""

import json
import os
import subprocess

import numpy as np
import pytest
import tensorflow as tf
from export_sources import FEEDS, RECORDS, ROWS, build_graph, expected_scores, keras_model, v1, write_vocabulary
from sklearn import metrics

from graphgate.components.exporter import Exporter

PYTHON = os.environ.get("GRAPHGATE_TFMA046_PYTHON")
pytestmark = pytest.mark.skipif(not PYTHON, reason="GRAPHGATE_TFMA046_PYTHON names no interpreter with TFMA 0.46")

PEER = """
import json, sys
from importlib.metadata import version
from tensorflow_model_analysis.eval_saved_model.load import EvalSavedModel

assert version("tensorflow-model-analysis").startswith("0.46.")
job = json.load(sys.stdin)
records = [bytes.fromhex(record) for record in job["records"]]
answers = []
for folder in job["folders"]:
    model = EvalSavedModel(folder)
    rows = [row.values for row in model.predict_list(records)]
    # Two partial states, merged by adding, as its Beam job does.
    states = [model.metrics_reset_update_get_list(part) for part in (records[:5], records[5:])]
    values = model.metrics_set_variables_and_get_values([first + second for first, second in zip(*states)])
    answers.append({
        "scores": [row["predictions"]["score"].item() for row in rows],
        "labels": [row["labels"].item() for row in rows],
        "regions": [row["features"]["region"].values[0].decode() for row in rows],
        "metrics": {name: float(value) for name, value in values.items()},
    })
json.dump(answers, open(sys.argv[1], "w"))
"""


def test_tfma_reads_features_labels_predictions_and_metrics(tmp_path):
    import keras

    model = keras_model(keras, write_vocabulary(tmp_path))
    artifacts = [Exporter(model, RECORDS, "label").run(tmp_path / "keras")]
    expected = [model({name: tf.constant(value) for name, value in FEEDS.items()})["score"].numpy(), expected_scores()]
    with tf.Graph().as_default(), v1.Session() as session:
        _, outputs = build_graph(session, write_vocabulary(tmp_path))
        artifacts.append(Exporter(session, RECORDS, "label", outputs=outputs).run(tmp_path / "session"))

    job = {"folders": [f"{each}/Format-TFMA" for each in artifacts], "records": [record.hex() for record in RECORDS]}
    peer = subprocess.run(
        [PYTHON, "-c", PEER, tmp_path / "answers"], input=json.dumps(job), text=True, capture_output=True
    )
    assert peer.returncode == 0, peer.stderr[-3000:]
    labels = [row["label"] for row in ROWS]
    for answer, scores in zip(json.loads((tmp_path / "answers").read_text()), map(np.ravel, expected), strict=True):
        np.testing.assert_allclose(answer["scores"], scores, atol=1e-6)
        assert (answer["labels"], answer["regions"]) == (labels, [row["region"] for row in ROWS])
        assert answer["metrics"]["accuracy"] == metrics.accuracy_score(labels, scores > 0.5)
        assert answer["metrics"]["binary_crossentropy"] == pytest.approx(metrics.log_loss(labels, scores), abs=1e-6)
