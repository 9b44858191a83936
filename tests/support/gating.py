"""Tables of made-up metric values, and the gate run on them."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
from google.protobuf import text_format

from graphgate.core.artifacts import Draft
from graphgate.core.config.config_pb2 import EvalConfig
from graphgate.core.gate.comparisons import compare_slices
from graphgate.core.gate.planning import complete_config, plan_gate
from graphgate.core.metrics.keys import MetricKey
from graphgate.core.metrics.slice_table import SliceTable
from graphgate.core.metrics.values import MetricValues, Scalar
from graphgate.core.results.facts import ModelFacts, RunFacts
from graphgate.core.results.writing import write_block, write_summary
from graphgate.core.slicing.keys import OVERALL, encode_key

BY_REGION = 'slicing_specs {} slicing_specs { feature_keys: "region" }'
REGIONS = [OVERALL, *(encode_key([("region", name)]) for name in (b"north", b"south"))]
AUC = MetricKey("auc")
FACTS = RunFacts("data.csv", 3000, 2, {"region": 5}, {"": ModelFacts("models/1", "abc")})


def parse(text):
    return text_format.Parse(text, EvalConfig())


def scalar(values, undefined=None):
    values = np.array(values, float)
    return Scalar(values, np.zeros(len(values), bool) if undefined is None else np.array(undefined, bool))


def table_of(scalars, keys=REGIONS, hidden=None, rows=1000):
    scalars = {key: each if isinstance(each, Scalar) else scalar(each) for key, each in scalars.items()}
    hidden = np.zeros(len(keys), bool) if hidden is None else np.array(hidden, bool)
    return SliceTable(list(keys), np.broadcast_to(rows, len(keys)), hidden, scalars)


def two_models(candidate, baseline, key=AUC):
    own = replace(key, model_name="candidate")
    return {
        own: candidate,
        replace(key, model_name="baseline"): baseline,
        replace(own, is_diff=True): np.subtract(candidate, baseline),
    }


def planned(key, kind="scalar", spec_index=0, metric_index=0):
    return SimpleNamespace(key=key, kind=kind, spec_index=spec_index, metric_index=metric_index)


def on_auc(thresholds, slices=BY_REGION):
    return f'{slices} metrics_specs {{ metrics {{ class_name: "AUC" {thresholds} }} }}'


def run_gate(text, table, metrics=None):
    """Unless `metrics` says otherwise, every key of the table comes from the config's first metric."""
    config = parse(text)
    complete_config(config)
    baseline = "baseline" if any(key.model_name == "baseline" for key in table.scalars) else None
    gate = plan_gate(config, metrics or list(map(planned, table.scalars)), baseline)
    comparisons = compare_slices(config, table)
    return config, gate.decide(table, comparisons), comparisons


def decide(text, table, metrics=None):
    return run_gate(text, table, metrics)[1]


def causes(verdict):
    return [group.check(i).cause.name for group in verdict.checks.by_rule for i in range(len(group.causes))]


def write_evaluation(folder, text, table, structured=None, plots=None, report=None):
    config, verdict, comparisons = run_gate(text, table)
    draft = Draft.begin(folder, "Evaluation")
    values = MetricValues(table.scalars, structured or {}, plots or {})
    names = write_block(draft.folder, "00000-00000", table, values, config.options.disabled_outputs.values)
    names += write_summary(draft.folder, config, verdict, comparisons, FACTS)
    if report is not None:
        with open(f"{draft.folder}/report.html", "w", encoding="utf-8") as file:
            file.write(report)
        names.append("report.html")
    return draft.commit(names, {"blessed": verdict.blessed, "reason": verdict.reason}, {})
