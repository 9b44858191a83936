import pytest
from eval_graphs import ROWS, classifier_metrics, write_eval_graph
from example_files import write_example_shards
from known_cases import by_slice

from graphgate.components import evaluate


def test_a_graphs_metrics_are_merged_across_processes(tmp_path):
    evaluation = evaluate(
        write_example_shards(tmp_path / "data", ROWS, 5),
        tmp_path / "evaluation",
        model=write_eval_graph(tmp_path / "model"),
        slices=["region"],
        beam_args=["--direct_num_workers=2", "--direct_running_mode=multi_processing"],
    )
    masks = {f"region={region}": ROWS["region"] == region for region in set(ROWS["region"])} | {"Overall": slice(None)}
    for metric in ("accuracy", "loss/mean", "tag_count"):
        wanted = {name: classifier_metrics(mask)[metric] for name, mask in masks.items()}
        assert by_slice(evaluation, metric) == pytest.approx(wanted, rel=1e-5)
