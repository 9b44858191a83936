"""The metrics inside eval graphs, from the command line to the verdict."""

import numpy as np
import pytest
from eval_graphs import ROWS, SCORES, classifier, classifier_metrics, running_max, write_eval_graph
from example_files import write_example_shards
from known_cases import by_slice, read_verdict

from graphgate.components import load_evaluation
from graphgate.pipelines.cli import main

MASKS = {"Overall": np.ones(60, bool)}
MASKS |= {f"region={region}": ROWS["region"] == region for region in ("north", "south", "west")}
MASKS |= {f"tags={tag}": np.arange(60) % 4 > position for position, tag in enumerate("abc")}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    def build(records):
        return classifier(records, lambda features, scores: {"largest": running_max(scores)})

    folder = tmp_path_factory.mktemp("eval_graph")
    write_eval_graph(folder / "model", build)
    write_example_shards(folder / "data", ROWS, 5)
    return folder


@pytest.fixture
def evaluate(folder, tmp_path, out):
    def run(config="", *more):
        (tmp_path / "config.pbtxt").write_text(f"slicing_specs {{}} {config}")
        paths = ["--examples", folder / "data", "--model", folder / "model", "--output", out]
        return main(["evaluate", *paths, "--config", tmp_path / "config.pbtxt", *more])

    return run


def threshold(metric, text):
    return f'metrics_specs {{ thresholds {{ key: "{metric}" value {{ {text} }} }} }}'


def lower_bound(metric, bound):
    return threshold(metric, f"value_threshold {{ lower_bound {{ value: {bound} }} }}")


def test_the_state_of_each_slice_is_merged_across_workers(evaluate, out):
    workers = ["--direct_num_workers=2", "--direct_running_mode=multi_threading"]
    assert evaluate("", "--slice", "region", "--slice", "tags", *workers) == 0
    found = load_evaluation(out).metrics.groupby(["slice", "metric"])["value"].agg(list)
    assert set(found.index.get_level_values("slice")) == set(MASKS)
    for name, mask in MASKS.items():
        for metric, want in (classifier_metrics(mask) | {"post_export_metrics/example_count": mask.sum()}).items():
            np.testing.assert_allclose(found[name, metric], want, rtol=1e-5, err_msg=metric)


@pytest.mark.parametrize(("margin", "status"), [(-0.01, 0), (0.01, 3)])
def test_a_threshold_can_name_a_metric_of_the_graph(evaluate, out, margin, status):
    bound = classifier_metrics(MASKS["Overall"])["loss/mean"] + margin
    assert evaluate(lower_bound("loss/mean", bound)) == status
    assert load_evaluation(out).checks["metric"].tolist() == ["loss/mean"]


def test_a_graphs_metric_is_compared_with_the_baselines(evaluate, folder, out):
    better = threshold("accuracy", "change_threshold { direction: HIGHER_IS_BETTER absolute { value: 0.01 } }")
    assert evaluate(better, "--baseline", folder / "model") == 3
    assert by_slice(load_evaluation(out), "accuracy", is_diff=True) == {"Overall": 0}


def test_a_running_maximum_is_refused_by_name(evaluate, out, capsys):
    assert evaluate() == 0
    assert "largest" not in set(load_evaluation(out).metrics["metric"])
    assert any('"largest" is refused' in note for note in read_verdict(out)["notes"])
    assert '"largest" is refused' in capsys.readouterr().out
    assert evaluate(lower_bound("largest", 0)) == 2
    assert '"largest" cannot have a threshold' in capsys.readouterr().err


def test_listed_metrics_use_the_graphs_labels_and_they_alone_get_intervals(evaluate, out):
    listed = 'metrics_specs { metrics { class_name: "MeanPrediction" } metrics { class_name: "MeanLabel" } }'
    assert evaluate(listed + " options { compute_confidence_intervals { value: true } }") == 0
    metrics = load_evaluation(out).metrics.set_index("metric")
    assert metrics.loc["mean_prediction", "value"] == pytest.approx(SCORES.mean())
    assert metrics.loc["mean_label", "value"] == pytest.approx(ROWS["label"].mean())
    assert np.isnan(metrics.loc["accuracy", "lower"])
