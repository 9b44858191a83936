"""ROC AUC against scikit-learn's where the score tally must coarsen: ten million distinct scores, 100,000 slices."""

import tempfile

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from graphgate.components import evaluate

CHECKED_SLICES = 200


def scores_of(logits, random):
    """Each scale keeps the order of the logits, but for the mixture."""
    crowded = 0.5 + 1e-4 * expit(logits)
    return {
        "logits": logits,
        "crowded within 1e-4": crowded,
        "saturated near 1": expit(logits + 12),
        "90% crowded, 10% spread": np.where(random.random(len(logits)) < 0.9, crowded, expit(logits)),
    }


def largest_error(frame):
    config = {"metrics_specs": {"metrics": {"class_name": "AUC"}}}
    with tempfile.TemporaryDirectory() as output:
        ours = evaluate(frame, output, config=config, label="label", prediction="score", slices=["group"]).metrics
    values = dict(zip(ours["slice"], ours["value"], strict=True))
    groups = frame[frame["group"] < CHECKED_SLICES].groupby("group")
    slices = {"Overall": frame} | {f"group={group}": rows for group, rows in groups if rows["label"].nunique() == 2}
    return np.max([abs(values[name] - roc_auc_score(rows["label"], rows["score"])) for name, rows in slices.items()])


if __name__ == "__main__":
    random = np.random.default_rng(0)
    print("| Rows | Slices | Scores | Distinct | Largest error |\n|--:|--:|---|--:|--:|")
    for rows, slices in ((10_000_000, 10), (1_000_000, 100_000)):
        logits = random.normal(-1, 2, rows)
        columns = {"label": (random.random(rows) < expit(logits)).astype(int), "group": np.arange(rows) % slices}
        for name, scores in scores_of(logits, random).items():
            error = largest_error(pd.DataFrame({**columns, "score": scores}))
            print(f"| {rows:,} | {slices:,} | {name} | {len(np.unique(scores)):,} | {error:.0e} |", flush=True)
