"""What real evaluations put in their reports. How the page behaves is tested in a browser."""

import numpy as np
import pyarrow as pa
import pytest
from known_cases import BINARY, at_least, config, repeated
from reporting import data_of, words_of

from graphgate.components import evaluate
from graphgate.core.results.report.encoding import unpack


def views_of(evaluation_folder, name="Overall"):
    slices = data_of((evaluation_folder / "report.html").read_text())["slices"]
    return slices["curves"][str(slices["names"].index(name))]


def test_a_refusal_is_explained_and_curves_need_no_plot_in_the_config(echo, binary, out):
    evaluate(binary, out, model=echo, label="label", slices=["region"], config=config(at_least("AUC", 0.7)))
    words = words_of((out / "report.html").read_text())
    assert "Refused 1 of 3 checks failed." in words
    assert "0.5 for region=south, but must be at least 0.7" in words
    assert str(echo) in words
    assert "region=south" in (out / "summary.md").read_text()

    (view,) = views_of(out, "region=south")
    above = unpack(view["edges"])[:-1] >= 0.5
    weights, positives = unpack(view["weights"]), unpack(view["labels"])
    assert (weights[above].sum(), positives[above].sum(), positives[~above].sum()) == (2, 1, 1)


def test_a_score_on_the_threshold_is_negative_as_it_is_for_the_metrics(out):
    evaluate(pa.table({"p": [0.5, 0.5, 0.9], "label": [1, 0, 1]}), out, label="label", prediction="p")
    (view,) = views_of(out)
    assert unpack(view["weights"])[unpack(view["edges"])[:-1] >= 0.5].sum() == 1


def test_curves_are_weighted(out):
    table = pa.table({**BINARY, "w": [3.0, 1, 1, 1, 1, 1, 1, 0]})
    evaluate(table, out, label="label", prediction="p", weight="w")
    (view,) = views_of(out)
    assert (unpack(view["weights"]).sum(), unpack(view["labels"]).sum()) == (9, 6)


@pytest.mark.parametrize("metrics", [[], ["SparseCategoricalAccuracy"]])
def test_classes_get_a_confusion_matrix_under_their_names(out, metrics):
    scores = [[0.8, 0.1, 0.1], [0.1, 0.8, 0.1], [0.1, 0.8, 0.1], [0.1, 0.1, 0.8]]
    spec = 'model_specs { label_key: "label" prediction_key: "p" class_names: ["cat", "dog", "eel"] }'
    evaluate(pa.table({"p": scores, "label": ["cat", "cat", "dog", "eel"]}), out, config=config(spec, metrics))
    (view,) = views_of(out)
    assert unpack(view["weights"]).reshape(3, 3).tolist() == [[1, 1, 0], [0, 1, 0], [0, 0, 1]]
    assert data_of((out / "report.html").read_text())["slices"]["classNames"] == {"0": "cat", "1": "dog", "2": "eel"}


def test_a_regression_gets_its_own_curves(out):
    amounts = np.linspace(10, 500, 200)
    evaluate(pa.table({"p": amounts, "label": amounts + 2.5}), out, label="label", prediction="p")
    (view,) = views_of(out)
    assert view["kind"] == "regression"
    assert np.count_nonzero(unpack(view["weights"])) > 10
    assert (unpack(view["labels"]) - unpack(view["predictions"])).sum() == pytest.approx(200 * 2.5)


def test_a_model_that_gives_nan_still_has_a_report(out):
    table = pa.table(repeated({**BINARY, "p": [np.nan, *BINARY["p"][1:]]}, 10))
    evaluate(table, out, label="label", prediction="p", discover=True)
    words = words_of((out / "report.html").read_text())
    assert "Refused 10 of 80 predictions are NaN" in words
    assert "found no slice" not in words
