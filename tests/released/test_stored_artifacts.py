"""What earlier releases stored still opens, whole.

An archive is written once, by the release that introduced its format, and never again. `format-1.tar.xz` is from 0.1.0:
400 synthetic rows, the model `sigmoid(2 * x)` taken through all four components, and the computation `x + 3`.
"""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from graphgate.components import Artifact, Pusher, Validator, evaluate, load_evaluation
from graphgate.core.artifacts import FORMAT_VERSION
from graphgate.core.graph import Computation
from graphgate.core.models import load_model
from graphgate.core.results.report import render_report
from graphgate.pipelines.dag import read_lineage


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def stored(request, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name(f"format-{request.param}.tar.xz"), tmp_path, filter="data")
    return tmp_path


@pytest.mark.parametrize("kind", ["Model", "Validation", "Evaluation", "Push"])
def test_it_is_whole(stored, kind):
    artifact = Artifact.open(stored / kind.lower(), kind)
    artifact.verify()
    assert artifact.blessed == (kind != "Model")


def test_the_model_answers_and_matches_its_recording(stored):
    answer = load_model(stored / "model").signatures["serving_default"](x=[0, 1])["score"]
    assert answer == pytest.approx([0.5, 1 / (1 + np.exp(-2))])
    assert Validator(stored / "model", stored / "rows.csv").run(stored / "again").blessed


def test_the_eval_graph_is_evaluated(stored):
    rows, config = pd.read_csv(stored / "rows.csv"), {"model_specs": {"signature_name": "eval"}}
    metrics = evaluate(rows, stored / "again", model=stored / "model", config=config).metrics
    assert metrics.query("metric == 'accuracy'")["value"].item() == ((rows.x > 0) == rows.label).mean()


def test_the_evaluation_gives_its_tables_and_its_report(stored):
    rows, evaluation = pd.read_csv(stored / "rows.csv"), load_evaluation(stored / "evaluation")
    expected = {f"shop={shop}": roc_auc_score(part.label, part.x) for shop, part in rows.groupby("shop")}
    auc = evaluation.metrics.query("metric == 'auc'").set_index("slice")
    assert dict(auc["value"]) == pytest.approx({"Overall": roc_auc_score(rows.label, rows.x), **expected})
    assert (auc["lower"] < auc["value"]).all()
    assert list(evaluation.checks["outcome"]) == ["passed"] * 3
    assert evaluation.plots.query("slice == 'Overall'")["weight"].sum() == len(rows)
    assert "shop=north" in render_report([evaluation, evaluation], stored / "validation")


def test_the_blessings_still_push_and_the_lineage_still_reads(stored):
    blessings = [stored / "validation", stored / "evaluation"]
    assert Pusher(stored / "model", blessings, stored / "elsewhere").run().properties["pushed"]
    assert [blessing.type for blessing in read_lineage(stored / "serving").blessings] == ["Validation", "Evaluation"]


def test_the_computation_runs(stored):
    assert Computation.load(stored / "add.computation")(1000) == 1003
