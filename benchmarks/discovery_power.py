"""How often slice discovery reports something in pure noise, and how often it ranks a planted slice first.

python benchmarks/discovery_power.py [--runs 100] [--jobs 20] [--rows 50000]
"""

import argparse
import json
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from graphgate.components import Evaluator
from graphgate.core.config.config_pb2 import DiscoveryOptions
from graphgate.core.data.column import Column
from graphgate.core.discovery.planning import plan_discovery

WORDS = np.array([f"v{i}".encode() for i in range(60)], object)
PLANTED = {"region": "v3", "channel": 7}  # a tenth of a tenth of the rows


def make_features(rng, rows):
    zipf = 1 / np.arange(1, 61)
    return {
        "region": Column(rng.integers(0, 10, rows), None, WORDS),
        "channel": Column(rng.integers(0, 10, rows)),
        "company": Column(rng.choice(60, rows, p=zipf / zipf.sum()), None, WORDS),
        "payment": Column(rng.integers(0, 3, rows), None, WORDS),
        "hour": Column(rng.integers(0, 24, rows)),
        "member": Column(rng.integers(0, 2, rows)),
        "fare": Column(rng.lognormal(2, 1, rows)),
        "age": Column(rng.normal(40, 12, rows)),
    }


def log_loss(labels, logits):
    return np.logaddexp(0, np.where(labels, -logits, logits))


def classifier(rng, rows, bias=0.0):
    logits = rng.normal(bias, 2, rows)
    return rng.random(rows) < 1 / (1 + np.exp(-logits)), logits


# Each scenario gives (loss, baseline loss, weights).
def balanced(rng, rows, features, planted):
    return log_loss(*classifier(rng, rows)), None, None


def rare_positives(rng, rows, features, planted):
    return log_loss(*classifier(rng, rows, -6)), None, None


def class_weights(rng, rows, features, planted):
    labels, logits = classifier(rng, rows, -6)
    return log_loss(labels, logits + 6), None, np.where(labels, 60.0, 1.0)


def heavy_tails(rng, rows, features, planted):
    return rng.standard_t(3, rows) ** 2, None, None


def nearly_always_wrong(rng, rows, features, planted):
    return (rng.random(rows) < 0.98).astype(float), None, None


def uneven_noise(rng, rows, features, planted):
    scale = np.where(features["region"].values == 3, 3.0, 0.2)
    return 20 + scale * rng.normal(size=rows), None, None


def equal_models(rng, rows, features, planted):
    labels, logits = classifier(rng, rows, -2)
    return *(log_loss(labels, logits + rng.normal(0, 0.5, rows)) for _ in range(2)), None


def rare_large_gains(rng, rows, features, planted):
    baseline = rng.exponential(1, rows) + 10 * (rng.random(rows) < 0.01)
    return np.where(baseline > 10, baseline - 10, baseline) + 0.1, baseline, None


def uninformed(rng, rows, features, planted):
    labels, logits = classifier(rng, rows)
    return log_loss(labels, np.where(planted, rng.normal(0, 2, rows), logits)), None, None


def doubled_errors(rng, rows, features, planted):
    return (rng.normal(size=rows) * np.where(planted, 2, 1)) ** 2, None, None


def damped(rng, rows, features, planted):
    labels, logits = classifier(rng, rows)
    return log_loss(labels, np.where(planted, 0, logits)), None, None


def scrambled_labels(rng, rows, features, planted):
    """The scores follow the features, so the loss is truly higher wherever the outcome is in doubt."""
    logits = 1.5 * np.log(features["fare"].values) + 0.08 * features["age"].values + features["payment"].values - 7
    labels = rng.random(rows) < np.where(planted, 0.5, 1 / (1 + np.exp(-logits)))
    return log_loss(labels, logits), None, None


def regressed(rng, rows, features, planted):
    labels, logits = classifier(rng, rows)
    candidate = logits + rng.normal(size=rows) * np.where(planted, 3, 0.3)
    return log_loss(labels, candidate), log_loss(labels, logits + rng.normal(0, 0.3, rows)), None


NOISE = {
    "Log loss, balanced classes": balanced,
    "Log loss, 1.4% positives": rare_positives,
    "The same, positives weighted 60 times": class_weights,
    "Squared error with infinite variance": heavy_tails,
    "0/1 loss, 98% wrong": nearly_always_wrong,
    "Equal means, one region 15 times as noisy": uneven_noise,
    "Two equally good models": equal_models,
    "Equal models: small losses, rare large gains": rare_large_gains,
}
SIGNAL = {
    "Scores unrelated to the label": uninformed,
    "Regression errors doubled": doubled_errors,
    "Candidate much noisier than the baseline": regressed,
    "Every score 0.5": damped,
    "Labels scrambled, under scores that follow the features": scrambled_labels,
}


def planted_rows(features):
    return (features["region"].values == 3) & (features["channel"].values == 7)


def search(scenario, rng, rows):
    features = make_features(rng, rows)
    sample = {name: column.take(np.arange(min(rows, 2000))) for name, column in features.items()}
    plan = plan_discovery(DiscoveryOptions(), sample, ())
    return plan.find(plan.summarize(features, *scenario(rng, rows, features, planted_rows(features))))


def whole_job(plant, rng, rows):
    features = make_features(rng, rows)
    labels, logits = classifier(rng, rows)
    logits = np.where(planted_rows(features) & plant, rng.normal(0, 2, rows), logits)
    columns = {name: column.decoded() for name, column in features.items()}
    table = pa.table({**columns, "label": labels.astype(int), "score": 1 / (1 + np.exp(-logits))})
    with tempfile.TemporaryDirectory() as folder:
        data, output = Path(folder, "data.parquet"), Path(folder, "evaluation")
        pq.write_table(table, data)
        Evaluator(data, label="label", prediction="score", discover=True).run(output)
        return json.loads((output / "discovered_slices.json").read_text())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--jobs", type=int, default=20, help="runs through the Beam job, which are slower")
    parser.add_argument("--rows", type=int, default=50_000)
    args = parser.parse_args()

    def results(scenarios, plant):
        trials = {name: (partial(search, scenario), args.runs) for name, scenario in scenarios.items()}
        trials["The first of these, through the Beam job"] = partial(whole_job, plant), args.jobs
        for name, (trial, count) in trials.items():
            runs = (trial(np.random.default_rng(seed), args.rows) for seed in range(count))
            yield name, [[found["slice"] for found in run] for run in runs]

    print("| Pure noise | Runs with no finding |\n|---|---|")
    for name, runs in results(NOISE, plant=False):
        print(f"| {name} | {runs.count([])} of {len(runs)} |", flush=True)
    print("\n| Planted in 1% of the rows | Runs that rank it first | Runs with any other slice |\n|---|---|---|")
    for name, runs in results(SIGNAL, plant=True):
        first = sum(slices[:1] == [PLANTED] for slices in runs)
        others = sum(any(found != PLANTED for found in slices) for slices in runs)
        print(f"| {name} | {first} of {len(runs)} | {others} |", flush=True)


if __name__ == "__main__":
    main()
