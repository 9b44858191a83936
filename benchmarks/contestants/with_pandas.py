"""The stored-predictions job with pandas and scikit-learn, in memory. Usage: with_pandas.py FOLDER"""

import sys

import pandas as pd
from sklearn import metrics

frame = pd.read_parquet(sys.argv[1], columns=["score", "label", "hour", "country", "device", "day"])
groups = [[((), frame)], *(frame.groupby(keys) for keys in (["hour"], ["country"], ["device", "day"]))]
results = {}
for index, slices in enumerate(groups):
    for key, rows in slices:
        label, score = rows["label"].to_numpy(), rows["score"].to_numpy()
        tn, fp, fn, tp = metrics.confusion_matrix(label, score > 0.5).ravel()
        results[index, key] = [
            *(len(rows), label.mean(), score.mean(), score.sum() / label.sum()),
            *((tp + tn) / len(rows), tp / (tp + fp), tp / (tp + fn)),
            metrics.log_loss(label, score),
            metrics.roc_auc_score(label, score),
            metrics.average_precision_score(label, score),
        ]
print(len(results), "slices")
