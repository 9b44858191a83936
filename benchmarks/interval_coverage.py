"""How often the 95% intervals hold the true value: python benchmarks/interval_coverage.py [--samples 2000]

Each sample is a slice of seeded synthetic rows. The true value is the metric of a far larger sample.
"""

import argparse

import numpy as np

from graphgate.core.config.config_pb2 import EvalConfig
from graphgate.core.data.column import Column
from graphgate.core.metrics.planning import plan_metrics
from graphgate.core.metrics.scored import Head, Scored
from graphgate.core.slicing.membership import Membership

SMOOTH = ["AUC", "AUCPrecisionRecall", "BinaryAccuracy", "Precision", "Recall", "F1Score", "BinaryCrossentropy"]
SMOOTH += ["Calibration", "MeanSquaredError", "R2Score"]
OPERATING_POINTS = {
    "PrecisionAtRecall": '"recall": 0.7',
    "RecallAtPrecision": '"precision": 0.7',
    "SensitivityAtSpecificity": '"specificity": 0.8',
    "ThresholdAtRecall": '"recall": 0.7',
}
POPULATION = 4_000_000
ROWS_AT_ONCE = 500_000


def draw(rng, rows):
    """Two noisy models of one logit, with about 35% positives."""
    logits = rng.normal(-0.9, 1.6, rows)
    labels = Column((rng.logistic(size=rows) < logits) * 1)
    heads = {
        (model, ""): Head(labels, Column((1 / (1 + np.exp(-rng.normal(logits, noise)))).astype(np.float32)))
        for model, noise in (("candidate", 0.5), ("baseline", 0.8))
    }
    return Scored(heads, folds=rng.integers(0, 20, rows))


def plan(rng, *, intervals):
    metrics = [{"class_name": name, "config": OPERATING_POINTS.get(name, "")} for name in [*SMOOTH, *OPERATING_POINTS]]
    config = EvalConfig(
        model_specs=[{"name": "candidate"}, {"name": "baseline", "is_baseline": True}],
        metrics_specs=[{"metrics": metrics}],
        options={"compute_confidence_intervals": {"value": intervals}},
    )
    return plan_metrics(config, draw(rng, 1000), choose_defaults=False, report_plots=False)


def measure(planned, rng, samples, size):
    rows = np.arange(samples * size)
    scalars = planned.compute(planned.summarize(draw(rng, len(rows)), Membership(rows, rows // size, samples))).scalars
    return {key: scalar for key, scalar in scalars.items() if key.model_name == "candidate"}


def coverage(planned, truth, rng, samples, size):
    """For each key: the share of the intervals given that hold the truth, and the share of samples with none."""
    held, given, step = dict.fromkeys(truth, 0), dict.fromkeys(truth, 0), max(ROWS_AT_ONCE // size, 1)
    for start in range(0, samples, step):
        for key, scalar in measure(planned, rng, min(step, samples - start), size).items():
            value, interval = truth[key].value[0], scalar.interval
            held[key] += np.count_nonzero((interval.lower <= value) & (value <= interval.upper))
            given[key] += np.count_nonzero(np.isfinite(interval.lower))
    return {key: (held[key] / max(given[key], 1), 1 - given[key] / samples) for key in truth}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=2000)
    parser.add_argument("--sizes", type=int, nargs="+", default=[150, 1000])
    options, rng = parser.parse_args(), np.random.default_rng(0)
    truth = measure(plan(rng, intervals=False), rng, 1, POPULATION)
    planned = plan(rng, intervals=True)
    found = {size: coverage(planned, truth, rng, options.samples, size) for size in options.sizes}

    columns = [(size, is_diff) for is_diff in (False, True) for size in options.sizes]
    print("| Metric |", *(f"{'Difference, ' * is_diff}{size:,} rows |" for size, is_diff in columns))
    print("|---" * (1 + len(columns)) + "|")
    by_name = {(key.name, key.is_diff): key for key in truth}
    for name in dict.fromkeys(key.name for key in truth):
        print(f"| `{name}` |", *(f"{found[size][by_name[name, is_diff]][0]:.1%} |" for size, is_diff in columns))
    print(f"\nThe most withheld of any: {max(share for each in found.values() for _, share in each.values()):.1%}")


if __name__ == "__main__":
    main()
