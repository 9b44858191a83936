"""Evaluations with made-up values, and their reports."""

import json
import re
from dataclasses import asdict, replace

import numpy as np
from gating import AUC, REGIONS, run_gate, scalar, table_of

from graphgate.core.artifacts import Draft
from graphgate.core.metrics.keys import MetricKey
from graphgate.core.metrics.values import CalibrationHistogram, ClassConfusion, Interval, MetricValues
from graphgate.core.results.facts import ModelFacts, RunFacts
from graphgate.core.results.report.curves import pick_curves
from graphgate.core.results.report.writing import write_report
from graphgate.core.slicing.keys import OVERALL, encode_key
from graphgate.core.validation.measurements import Latency, Measurements

HOSTILE = [
    "</script><script>window.injected = 1</script>",
    '<img src=x onerror="window.injected = 1">',
    "<!--<script>",
    "$$x^2$$ @name {safe} {{ 7 * 7 }}",
    "[a](b) | **c** `d`",
    "__proto__",
]
EDGES = np.array([-np.inf, *np.arange(11) / 10, np.inf])
MODELS = {"candidate": ModelFacts("models/2", "abc"), "baseline": ModelFacts("models/1", "def", is_baseline=True)}
FACTS = RunFacts("data.csv", 3000, models=MODELS)


def data_of(page):
    return json.loads(re.search(r'id="report-data">(.*?)</script>', page)[1])


def words_of(page):
    """What a reader sees with scripts turned off."""
    body = page[page.index("<main>") : page.index("</main>")].replace("<wbr>", "")
    return " ".join(re.sub(r"<[^>]*>", " ", body).split())


def region_keys(names):
    return [OVERALL, *(encode_key([("region", name.encode())]) for name in names)]


def auc_table(candidate, keys=REGIONS, baseline=0.8, **options):
    """AUC with intervals for two models, and its change."""
    candidate = np.array(candidate, float)
    own = replace(AUC, model_name="candidate")
    columns = {
        own: candidate,
        replace(AUC, model_name="baseline"): np.full(len(keys), baseline),
        replace(own, is_diff=True): candidate - baseline,
    }
    scalars = {
        key: replace(scalar(values), interval=Interval(values - 0.02, values + 0.02, values * 0 + 0.01, 19))
        for key, values in columns.items()
    }
    return table_of(scalars, keys, **options)


def histogram(slices):
    """Slice i has 100 (i + 1) rows in each tenth of the scores, and is perfectly calibrated."""
    middles = np.array([0, *(np.arange(10) / 10 + 0.05), 0])
    weights = np.outer(np.arange(1, slices + 1), 100.0 * (middles > 0))
    return CalibrationHistogram(EDGES, weights, np.round(weights * middles), weights * middles)


def class_confusion(matrix):
    """For the first slice alone."""
    actual, predicted = np.nonzero(matrix)
    zeros = np.zeros(len(actual), int)
    return ClassConfusion(np.zeros(1), zeros, zeros, actual, predicted, np.asarray(matrix, float)[actual, predicted])


def at_least(bound):
    threshold = f"threshold {{ value_threshold {{ lower_bound {{ value: {bound} }} }} }}" if bound else ""
    return f"""slicing_specs {{}} slicing_specs {{ feature_keys: "region" }}
        metrics_specs {{ metrics {{ class_name: "AUC" {threshold} }} }}"""


def report(folder, table, config=None, plot=None, facts=FACTS, **options):
    """Commits an evaluation that holds only its report. Without a plot, the models are binary."""
    _, verdict, comparisons = run_gate(config or at_least(0.7), table)
    histograms = {} if plot else dict.fromkeys([(name, "") for name in facts.models], histogram(len(table)))
    plots = {MetricKey("plot", "candidate"): plot} if plot else {}
    curves = pick_curves(table, lambda _: histograms, MetricValues(table.scalars, plots=plots))
    draft = Draft.begin(folder, "Evaluation")
    names = write_report(draft.folder, table, [curves], verdict, comparisons, facts, **options)
    draft.commit(names, {"blessed": verdict.blessed, "reason": verdict.reason}, {"model": "abc"})
    return folder / "report.html"


def validation(folder, message, blessed=False, model="abc"):
    finding = {"code": "stateful", "severity": "error", "place": "node/a", "message": message, "remedy": "Freeze it."}
    measured = Measurements(2**20, 0.25, None, {"predict": Latency(1.5, 3, 100, made_up_inputs=True)})
    verdict = {"blessed": blessed, "reason": "One error.", "findings": [finding], "measurements": asdict(measured)}
    draft = Draft.begin(folder, "Validation")
    with open(f"{draft.folder}/verdict.json", "w") as file:
        json.dump(verdict, file)
    return draft.commit(None, {"blessed": blessed, "reason": verdict["reason"]}, {"model": model})


def discovery(value):
    figures = {"size": 1200, "loss": 0.9, "effect": 0.5, "effect_lower_bound": 0.4, "adjusted_p_value": 1e-9}
    return {"slice": {"region": value}, "kind": "loss", "config": f"# {value}", **figures}
