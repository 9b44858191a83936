"""Disparities against Fairlearn's. Set GRAPHGATE_FAIRLEARN_PYTHON to an interpreter that has it."""

import json
import os
import subprocess

import numpy as np
import pandas as pd
import pytest

from graphgate.components import evaluate

PYTHON = os.environ.get("GRAPHGATE_FAIRLEARN_PYTHON")
pytestmark = pytest.mark.skipif(not PYTHON, reason="GRAPHGATE_FAIRLEARN_PYTHON names no interpreter with Fairlearn")

SCRIPT = """
import json, sys
import pandas as pd
from fairlearn import metrics as fair
from sklearn.metrics import accuracy_score, precision_score, roc_auc_score

rows, found = pd.read_csv(sys.argv[1], float_precision="round_trip"), []
for features in (["sex"], ["sex", "band"], ["club"]):
    for weights in (None, rows.weight):
        def add(metric, **values):
            found.extend([metric, measure, ", ".join(sorted(features)), weights is not None, value]
                         for measure, value in values.items())
        groups, weighted = {"sensitive_features": rows[features]}, {"sample_weight": weights}
        for name, function, predicted in (
            ("auc", roc_auc_score, rows.score),
            ("binary_accuracy", accuracy_score, (rows.score > 0.5) * 1),
            ("precision", precision_score, (rows.score > 0.5) * 1),
        ):
            frame = fair.MetricFrame(
                metrics=function, y_true=rows.label, y_pred=predicted, sample_params=weighted, **groups
            )
            add(name, lowest=frame.group_min(), highest=frame.group_max(), gap=frame.difference(), ratio=frame.ratio())
        for threshold in (0.3, 0.5):
            for name in ("demographic_parity", "equalized_odds"):
                gap, ratio = (
                    getattr(fair, f"{name}_{kind}")(rows.label, (rows.score > threshold) * 1, **weighted, **groups)
                    for kind in ("difference", "ratio")
                )
                add(f"{name}@{threshold}", gap=gap, ratio=ratio)
print(json.dumps(found))
"""


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    folder, rng, size = tmp_path_factory.mktemp("fairness"), np.random.default_rng(0), 3000
    sex, band = rng.choice(["f", "m", "x"], size, p=[0.45, 0.45, 0.1]), rng.integers(0, 3, size)
    odds = rng.normal(0.4 * band - 0.8 * (sex == "f"), 1.5)
    label = (rng.logistic(size=size) < odds) * 1
    score = 1 / (1 + np.exp(-rng.normal(odds, 0.5 + (sex == "x"))))
    club = np.where(label == 1, rng.integers(0, 2, size), rng.integers(0, 3, size))  # club 2 has no positives
    columns = {"sex": sex, "band": band, "club": club, "label": label, "score": score, "weight": rng.random(size)}
    pd.DataFrame(columns).to_csv(folder / "rows.csv", index=False)

    disparities = []
    for spec in ({"feature_keys": features} for features in (["sex"], ["sex", "band"], ["club"])):
        disparities += [
            {"metric": metric, "measure": measure, "slicing_spec": spec}
            for metric in ("auc", "binary_accuracy", "precision")
            for measure in ("LOWEST", "HIGHEST", "GAP", "RATIO")
        ]
        disparities += [
            {"metric": metric, "measure": measure, "slicing_spec": spec, "decision_threshold": threshold}
            for metric in ("demographic_parity", "equalized_odds")
            for measure in ("GAP", "RATIO")
            for threshold in (0.3, 0.5)
        ]
    spec = {
        "metrics": [{"class_name": name} for name in ("AUC", "BinaryAccuracy", "Precision")],
        "example_weights": {"weighted": True, "unweighted": True},
        "disparities": disparities,
    }
    keys = {"label": "label", "prediction": "score", "weight": "weight"}
    result = evaluate(folder / "rows.csv", folder / "evaluation", config={"metrics_specs": spec}, **keys)
    ours = result.disparities.set_index(["metric", "measure", "slicing_spec", "example_weighted"])["value"].to_dict()
    printed = subprocess.check_output([PYTHON, "-W", "ignore", "-c", SCRIPT, folder / "rows.csv"])
    return ours, {tuple(key): value for *key, value in json.loads(printed)}


def lacks_positives(key):
    return key[2] == "club" and key[0].startswith("equalized_odds")


def test_every_measure_agrees(both):
    ours, theirs = ({key: value for key, value in each.items() if not lacks_positives(key)} for each in both)
    assert len(theirs) == 112
    assert ours == pytest.approx(theirs, abs=1e-9)


def test_a_slice_without_positives_has_no_true_positive_rate_where_fairlearn_counts_zero(both):
    ours, theirs = both
    for key in filter(lacks_positives, theirs):
        if key[1] == "ratio":
            assert theirs[key] == 0 and ours[key] > 0.7
        else:
            assert theirs[key] > 0.5 and ours[key] < 0.1
