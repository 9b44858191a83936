"""How often the gate refuses a good model by bad luck, blesses one on a false proof, and catches a real drop.

python benchmarks/gate_noise.py [--runs 500] [--only false-alarms|false-proofs|drops]

Rows are synthetic and seeded. Each run goes through the product's own slicing, folds, metrics, jackknife and gate.
"""

import argparse
import math
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from graphgate.core.config.loading import load_config
from graphgate.core.data.column import Column
from graphgate.core.evaluation.hashing import deal
from graphgate.core.gate.comparisons import compare_slices
from graphgate.core.gate.planning import plan_gate
from graphgate.core.metrics.planning import plan_metrics
from graphgate.core.metrics.scored import Head, Scored
from graphgate.core.metrics.slice_table import SliceTable
from graphgate.core.slicing.slicer import slice_rows
from graphgate.core.slicing.specs import Facet, SliceSpec

EQUAL = (300,) * 100
# The sizes of the `company` slices in TFX's 15,000-row sample of the City of Chicago's taxi trips.
COMPANY = (5176, 5140, 1636, 1090, 872, 551, 246, 132, 26, 22, 17, 9, 5, 4, 4, *[3] * 8, *[2] * 9, *[1] * 30)

CLASSES = {
    "auc": "AUC",
    "binary_accuracy": "BinaryAccuracy",
    "binary_crossentropy": "BinaryCrossentropy",
    "precision": "Precision",
    "recall": "Recall",
}
LOSS = "binary_crossentropy"
PLAIN, CONFIDENT, PROVED = {}, {"confidence": 0.95}, {"confidence": 0.95, "require_proof": True}
BY_GROUP = {"feature_keys": "group"}


@dataclass(frozen=True)
class World:
    """A row's true log-odds are normal. Each model sees them through noise of its own, so the two are equally good."""

    sizes: tuple[int, ...]
    mean_log_odds: float = -1.5  # 29% positives; -4.5 gives 5%
    noise: float = 0.5
    harmed_slice: int = 0
    harm: float = 0.0  # further noise in the candidate, in that slice

    def draw(self, seed):
        rng = np.random.default_rng(seed)
        groups = rng.permutation(np.repeat(np.arange(len(self.sizes)), self.sizes))
        log_odds = rng.normal(self.mean_log_odds, 2, len(groups))
        labels = Column((rng.logistic(size=len(groups)) < log_odds).astype(np.int64))
        noises = {"candidate": np.hypot(self.noise, self.harm * (groups == self.harmed_slice)), "baseline": self.noise}
        heads = {
            (model, ""): Head(labels, Column(1 / (1 + np.exp(-rng.normal(log_odds, noise)))))
            for model, noise in noises.items()
        }
        return Scored(heads, {"group": Column(groups)})


def config_with(**spec):
    return load_config(
        {
            "model_specs": [{"name": "candidate"}, {"name": "baseline", "is_baseline": True}],
            "slicing_specs": [{}, BY_GROUP],
            "metrics_specs": {"metrics": [{"class_name": name} for name in CLASSES.values()], **spec},
            "options": {"compute_confidence_intervals": True},
        }
    )


@cache
def metric_plan():
    return plan_metrics(config_with(), World((1000,)).draw(0), choose_defaults=False, report_plots=False)


def measure(world, seed, specs=(SliceSpec(), SliceSpec((Facet("group"),)))):  # noqa: B008
    plan, scored = metric_plan(), world.draw(seed)
    scored = replace(scored, folds=deal(np.arange(len(scored)), plan.folds, seed))
    keys, membership = slice_rows(specs, scored.features, len(scored))
    scalars = plan.compute(plan.summarize(scored, membership)).scalars
    return SliceTable(keys.to_pylist(), np.bincount(membership.slices), np.zeros(len(keys), bool), scalars)


def true_values(world):
    """The candidate's metrics on four million rows like those of the harmed slice."""
    return _measured_at_length(replace(world, sizes=(1_000_000,), harmed_slice=0))


@cache
def _measured_at_length(large):
    tables = [measure(large, 2**31 + part, (SliceSpec(),)).scalars for part in range(4)]
    own = [key for key in tables[0] if key.model_name == "candidate" and not key.is_diff]
    return {key.name: float(np.mean([table[key].value for table in tables])) for key in own}


def no_worse(mode, names=tuple(CLASSES), kind="absolute"):
    directions = {name: "LOWER_IS_BETTER" if name == LOSS else "HIGHER_IS_BETTER" for name in names}
    return config_with(
        thresholds={name: {"change_threshold": {kind: 0, "direction": way, **mode}} for name, way in directions.items()}
    )


def at_true_value(mode, world, names=tuple(CLASSES)):
    """The hardest case for a value threshold: the model is exactly on its bound."""
    bounds = {name: {"upper_bound" if name == LOSS else "lower_bound": true_values(world)[name]} for name in names}
    return config_with(thresholds={name: {"value_threshold": {**bound, **mode}} for name, bound in bounds.items()})


def no_gap(mode):
    threshold = {"value_threshold": {"upper_bound": 0, **mode}}
    return config_with(
        disparities={"metric": "recall", "measure": "GAP", "slicing_spec": BY_GROUP, "threshold": threshold}
    )


def refusals(world, configs, runs, **how):
    """For each config, the share of the runs in which it refuses the candidate. All judge the same runs."""
    gates = [plan_gate(config, metric_plan().metrics, "baseline") for config in configs]
    refused = np.zeros(len(configs))
    for seed in range(runs):
        table = measure(world, seed, **how)
        refused += [
            not gate.decide(table, compare_slices(config, table)).blessed
            for config, gate in zip(configs, gates, strict=True)
        ]
    return refused / runs


def show(headers, rows):
    print(f"\n| {' | '.join(headers)} |\n|{'---|' * len(headers)}", flush=True)
    for name, *cells in rows:
        print(f"| {name} | {' | '.join(cell if isinstance(cell, str) else f'{cell:.1%}' for cell in cells)} |")


def false_alarms(runs):
    worlds = {
        "100 slices of 300": World(EQUAL),
        "the same, 5% positives": World(EQUAL, mean_log_odds=-4.5),
        "taxi `company`": World(COMPANY),
        "the same, 5% positives ": World(COMPANY, mean_log_odds=-4.5),
    }
    columns = []
    for world in worlds.values():
        configs = {
            "AUC no worse, plain threshold": no_worse(PLAIN, ["auc"]),
            **{f"`{name}` no worse": no_worse(CONFIDENT, [name]) for name in CLASSES},
            "All five no worse": no_worse(CONFIDENT),
            "All five no worse, relative": no_worse(CONFIDENT, kind="relative"),
            "All five exactly on a value bound": at_true_value(CONFIDENT, world),
            "No gap in recall across slices": no_gap(CONFIDENT),
        }
        columns.append(refusals(world, list(configs.values()), runs))
    show(["Equal models refused", *map(str.strip, worlds)], zip(configs, *columns, strict=True))


def false_proofs(runs):
    worlds = {
        "300 rows": World((300,)),
        "800 rows, 5% positives": World((800,), mean_log_odds=-4.5),
        "5,000 rows": World((5000,)),
        "5,000 rows, 5% positives": World((5000,), mean_log_odds=-4.5),
    }
    columns = []
    for world in worlds.values():
        configs = {
            **{f"`{name}`, value": at_true_value(PROVED, world, [name]) for name in CLASSES},
            **{f"`{name}`, change": no_worse(PROVED, [name]) for name in CLASSES},
        }
        columns.append(1 - refusals(world, list(configs.values()), runs, specs=(SliceSpec(),)))
    show(["Blessed with `require_proof`, exactly on the bound", *worlds], zip(configs, *columns, strict=True))


def drops(runs):
    rows = []
    for name, sizes, harmed, harms in (("100 of 300", EQUAL, 0, (2, 4)), ("taxi `company`", COMPANY, 3, (1, 2))):
        for harm in harms:
            world = World(sizes, harmed_slice=harmed, harm=harm)
            before, after = (true_values(each)["auc"] for each in (World(EQUAL), world))
            caught = refusals(world, [no_worse(CONFIDENT, ["auc"]), no_worse(CONFIDENT)], runs)
            rows.append([name, f"{sizes[harmed]:,}", f"{before:.2f} to {after:.2f}", *caught])
    show(["Slices", "Rows in the harmed one", "Its true AUC", "Refused by AUC", "By all five"], rows)


def main():
    parts = {"false-alarms": false_alarms, "false-proofs": false_proofs, "drops": drops}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--only", choices=parts)
    args = parser.parse_args()
    print(f"{args.runs:,} runs; a true rate of 5% has a standard error of {math.sqrt(0.05 * 0.95 / args.runs):.1%}.")
    for name in [args.only] if args.only else parts:
        parts[name](args.runs)


if __name__ == "__main__":
    main()
