import json
import subprocess
import sys

import pytest
import tensorflow as tf
from corpus_cases import case_names, expected
from eval_graphs import classifier, running_max, write_eval_graph
from google.protobuf import text_format
from serving_models import doubler, editing, save_function, save_graph

from graphgate.core.config.config_pb2 import EvalConfig
from graphgate.pipelines.cli import main


def described(capsys, *arguments):
    assert main(["inspect", *arguments, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def starter_spec(model):
    return text_format.Parse(model["starter_config"], EvalConfig()).model_specs[0]


@pytest.fixture(scope="module")
def eval_graph(tmp_path_factory):
    def build(records):
        return classifier(records, lambda features, scores: {"largest": running_max(scores)})

    return write_eval_graph(tmp_path_factory.mktemp("inspect") / "an eval graph", build, generation=1)


def test_an_eval_graph_is_decoded(eval_graph, capsys):
    model = described(capsys, eval_graph)
    (graph,) = model["meta_graphs"]
    assert model["tag_sets"] == [["serve"]]
    assert 0 < model["variables_bytes"] < model["size_bytes"]
    assert graph["init_op"] and not graph["problems"]
    assert graph["eval_graph"]["metrics"] == ["accuracy", "by_label", "loss/mean", "tag_count"]
    assert list(graph["eval_graph"]["refused_metrics"]) == ["largest"]
    tags = graph["collections"]["evaluation_only/label_graph/features/node"]["tensors"]["tags"]
    assert (tags["form"], tags["dtype"], tags["shape"], len(tags["tensors"])) == ("sparse", "string", [None, None], 3)
    assert starter_spec(model).signature_name == "eval"

    assert main(["inspect", eval_graph]) == 0
    text = capsys.readouterr().out
    for part in ("tag sets: {serve}", "generation 1", "sparse string[?,?]", "refused metric largest", "model_specs {"):
        assert part in text


def test_tensorflow_is_not_imported(eval_graph, capsys):
    script = "import sys; from graphgate.pipelines.cli import main; main(); sys.exit('tensorflow' in sys.modules)"
    child = subprocess.run([sys.executable, "-c", script, "inspect", eval_graph, "--json"], capture_output=True)
    assert child.returncode == 0, child.stderr
    assert json.loads(child.stdout) == described(capsys, eval_graph)


def test_signatures_and_functions_are_listed(tmp_path, capsys):
    def function(text):
        return {"words": tf.strings.split(text), "probabilities": tf.zeros([tf.size(text), 2], tf.float64)}

    model = described(capsys, save_function(tmp_path, function, text=tf.TensorSpec([None], tf.string)))
    (graph,) = model["meta_graphs"]
    assert list(graph["signatures"]) == ["serving_default"]
    outputs = graph["signatures"]["serving_default"]["outputs"]
    assert [(each["form"], each["dtype"], each["shape"]) for each in outputs.values()] == [
        ("dense", "float64", [None, 2]),
        ("ragged", "string", [None, None]),
    ]
    assert any("signature_wrapper" in name for name in graph["functions"])
    assert starter_spec(model).prediction_key == "probabilities"


def test_a_model_without_signatures_starts_from_tensor_names(tmp_path, capsys):
    spec = starter_spec(described(capsys, save_graph(tmp_path, lambda: doubler() and None)))
    assert (dict(spec.input_tensors), dict(spec.output_tensors)) == ({"x": "x:0"}, {"prediction": "y:0"})


def test_a_model_that_does_not_load_is_described(tmp_path, capsys):
    with editing(save_graph(tmp_path, doubler)) as meta_graph:
        meta_graph.graph_def.node.add(name="strange", op="StrangeOp")
        meta_graph.graph_def.node.add(name="call", op="PartitionedCall").attr["f"].func.name = "lost"
        meta_graph.asset_file_def.add(filename="words.txt")
        meta_graph.collection_def["[red]\x1b[2J"].int64_list.value.append(1)
        meta_graph.collection_def["features/key"].bytes_list.value.append(b"plain")
        meta_graph.saver_def.filename_tensor_name = "save/Const"
    assert main(["inspect", tmp_path]) == 0
    text = capsys.readouterr().out
    for part in ("op StrangeOp", "function lost", '"words.txt" is missing', '"features/key" is damaged', "repair on"):
        assert part in text
    assert "[red]" in text and "\x1b" not in text


def test_faults_have_their_exit_statuses(eval_graph, tmp_path, capsys):
    assert main(["inspect", tmp_path / "absent"]) == 2
    assert main(["inspect", eval_graph, "--tags", "train,gpu"]) == 2
    assert "no graph tagged {gpu, train}" in capsys.readouterr().err
    (tmp_path / "saved_model.pb").write_bytes(b"not a model")
    assert main(["inspect", tmp_path]) == 3


@pytest.mark.parametrize("name", case_names())
def test_every_reference_model_is_described(corpus, name, capsys):
    case, model = expected(corpus / name), described(capsys, corpus / name / "model")
    assert sorted(model["tag_sets"]) == sorted(sorted(graph["tags"]) for graph in case["model"]["meta_graphs"])
    assert case["valid"] == (not any(graph["problems"] for graph in model["meta_graphs"]))
    assert starter_spec(model).ByteSize()
