"""Every authoritative evaluation of the reference corpus, from the command line."""

import json
import re

import numpy as np
import pytest
from corpus_cases import CORPUS, case_names, expected

from graphgate.components import load_evaluation
from graphgate.pipelines.cli import main


def cases():
    return {name: expected(CORPUS / name) for name in case_names() if (CORPUS / name).is_dir()}


EVALUATIONS = [
    pytest.param(name, evaluation, id=f"{name}-{evaluation['name']}")
    for name, case in cases().items()
    for evaluation in case["evaluations"]
    if evaluation["authoritative"]
]
BROKEN = [name for name, case in cases().items() if not case["valid"]]


def keras_config(evaluation):
    """The metrics that Keras computed for each output, whose label is the feature of the same name."""
    listed = [metric for metric in evaluation["slices"][0]["metrics"] if metric["output_name"]]
    specs = [
        {"metrics": [{"class_name": metric["name"].title().replace("_", "")}], "output_names": [metric["output_name"]]}
        for metric in listed
    ]
    labels = {metric["output_name"]: metric["output_name"] for metric in listed}
    specs.append({"metrics": [{"class_name": "ExampleCount"}]})
    return {"model_specs": [{"label_keys": labels}], "metrics_specs": specs}


def has_one_class(recorded):
    return any(metric["name"] == "mean_label" and metric["value"] in (0, 1) for metric in recorded["metrics"])


def arguments(folder, evaluation, scratch):
    if evaluation["eval_config"]:
        # Our areas are exact unless a grid is asked for, and TFMA's are always on this one.
        grid = r"""\g<0> config: '{"num_thresholds": 10000}'"""
        text = re.sub(r'class_name: "AUC\w*"', grid, (folder / evaluation["eval_config"]).read_text())
        (scratch / "config.pbtxt").write_text(text)
        return ["--config", scratch / "config.pbtxt"]
    given = [part for features in evaluation["slicing"] if features for part in ("--slice", ",".join(features))]
    if evaluation["api"] == "keras_metrics":
        (scratch / "config.json").write_text(json.dumps(keras_config(evaluation)))
        given += ["--config", scratch / "config.json"]
    return given


@pytest.mark.parametrize(("name", "evaluation"), EVALUATIONS or [("absent", None)])
def test_every_slice_has_the_recorded_metrics(corpus, name, evaluation, tmp_path):
    folder, case = corpus / name, expected(corpus / name)
    paths = ["--examples", folder / case["data"]["path"], "--model", folder / "model", "--output", tmp_path / "out"]
    assert main(["evaluate", *paths, *arguments(folder, evaluation, tmp_path)]) == 0

    found = {}
    for row in load_evaluation(tmp_path / "out").metrics.itertuples():
        values = json.loads(row.slice_values)
        by_weighting = found.setdefault(frozenset(values.items()), {}).setdefault((row.metric, row.output), {})
        by_weighting.setdefault({"True": True, "False": False}.get(str(row.example_weighted)), []).append(row.value)
    assert found.keys() == {frozenset(each["slice"].items()) for each in evaluation["slices"]}

    wrong = []
    for each in evaluation["slices"]:
        for metric in each["metrics"]:
            if metric["name"] in evaluation["batch_dependent_metrics"]:
                continue
            by_weighting = found[frozenset(each["slice"].items())][metric["name"], metric["output_name"] or ""]
            weighted = metric["example_weighted"]
            got = by_weighting[False if weighted is None and None not in by_weighting else weighted]
            want = np.array(metric["value"], float).ravel()
            if metric["name"].startswith("auc") and weighted is not None and has_one_class(each):
                want = np.array([np.nan])  # undefined, where TFMA's own metric says 0
            if len(got) != len(want) or not np.allclose(got, want, **case["tolerance"], equal_nan=True):
                wrong.append((each["slice"], metric["name"], got, want))
    assert wrong == []


@pytest.mark.parametrize("name", BROKEN or ["absent"])
def test_a_broken_model_is_refused_for_its_missing_function(corpus, name, binary, tmp_path, capsys):
    call = expected(corpus / name)["calls"][0]
    paths = ["--examples", binary, "--model", corpus / name / "model", "--output", tmp_path / "out"]
    assert main(["evaluate", *paths, "--label", "label"]) == 3
    assert re.search(r"Function (\w+) is not defined", call["error"]).group(1) in capsys.readouterr().err
