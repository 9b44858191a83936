import math

import numpy as np
import pandas as pd
import pytest
from example_files import write_example_shards, write_examples
from known_cases import BINARY, at_least, by_slice, config, read_verdict, repeated, save_echo_model

from graphgate.components import Evaluator, Pusher, evaluate
from graphgate.core.errors import InputError

NO_WORSE = "change_threshold { absolute { value: 0 } direction: HIGHER_IS_BETTER }"
VECTORS = [[0.7, 0.2, 0.1], [0.1, 0.8, 0.1], [0.2, 0.2, 0.6], [0.6, 0.3, 0.1]]


def test_default_metrics_on_slices_and_no_blessing_without_thresholds(echo, binary, out, tmp_path):
    result = evaluate(binary, out, model=echo, label="label", slices=["region"])
    assert by_slice(result, "example_count") == {"Overall": 8, "region=north": 4, "region=south": 4}
    assert by_slice(result, "binary_accuracy") == {"Overall": 0.75, "region=north": 1, "region=south": 0.5}
    assert by_slice(result, "auc") == {"Overall": 0.8125, "region=north": 1, "region=south": 0.5}
    assert (result.blessed, result.reason) == (False, "no thresholds")
    assert (out / "NOT_BLESSED").exists()
    assert not Pusher(echo, [out], tmp_path / "serving").run().blessed
    assert not list(tmp_path.glob("serving/*"))


@pytest.mark.parametrize(("bound", "blessed"), [(0.7, True), (0.8, False)])
def test_a_first_run_skips_change_thresholds(echo, binary, out, bound, blessed):
    result = evaluate(
        binary, out, model=echo, label="label", config=config(at_least("BinaryAccuracy", bound, NO_WORSE))
    )
    assert result.blessed is blessed
    assert sorted(result.checks["outcome"]) == sorted(["skipped", "passed" if blessed else "failed"])
    assert [path.name for path in out.glob("*BLESSED")] == ["BLESSED" if blessed else "NOT_BLESSED"]


def test_a_worse_candidate_is_refused_and_a_better_one_blessed(echo, binary, out, tmp_path):
    worse = save_echo_model(tmp_path / "worse", change=lambda p: 1 - p)
    settings = {"label": "label", "config": config(at_least("AUC", 0, NO_WORSE))}
    refused = evaluate(binary, out, model=worse, baseline=echo, **settings)
    assert not refused.blessed
    assert by_slice(refused, "auc", is_diff=True) == {"Overall": -0.625}
    assert evaluate(binary, out, model=echo, baseline=worse, **settings).blessed


def test_a_metric_listed_twice_has_one_value_and_its_threshold(echo, binary, out):
    result = evaluate(binary, out, model=echo, label="label", config=config(at_least("AUC", 0.9), ["AUC"]))
    assert by_slice(result, "auc") == {"Overall": 0.8125}
    assert not result.blessed


def test_models_whose_outputs_have_other_names(echo, binary, out, tmp_path):
    candidate = save_echo_model(tmp_path / "candidate", output="prob")
    specs = 'model_specs { prediction_key: "prob" } model_specs { prediction_key: "score" is_baseline: true }'
    result = evaluate(binary, out, model=candidate, baseline=echo, label="label", config=config(specs, ["AUC"]))
    assert by_slice(result, "auc", is_diff=True) == {"Overall": 0}
    with pytest.raises(InputError, match='the baseline has no output "prob", only "score"'):
        evaluate(binary, out, model=candidate, baseline=echo, label="label", prediction="prob")


def test_a_model_against_stored_predictions(echo, out, tmp_path):
    examples = write_examples(tmp_path / "data.tfrecord", {**BINARY, "logged": [0.5] * 8})
    specs = """model_specs {}
      model_specs { is_baseline: true prediction_key: "logged" model_type: "materialized_prediction" }"""
    result = evaluate(examples, out, model=echo, label="label", config=config(specs, ["AUC"]))
    assert by_slice(result, "auc", is_diff=True) == {"Overall": 0.3125}


@pytest.mark.parametrize("one_hot", [False, True])
@pytest.mark.parametrize("form", ["frame", "parquet", "records"])
def test_classes_with_either_label_encoding(out, tmp_path, one_hot, form):
    columns = {"p": VECTORS, "y": np.eye(3, dtype=int)[[0, 1, 2, 1]].tolist() if one_hot else [0, 1, 2, 1]}
    examples = pd.DataFrame(columns)
    if form == "parquet":
        examples.to_parquet(examples := tmp_path / "data.parquet")
    elif form == "records":
        examples = write_example_shards(tmp_path / "data", columns, 2)
    name = "CategoricalAccuracy" if one_hot else "SparseCategoricalAccuracy"
    result = evaluate(examples, out, label="y", prediction="p", config=config(metrics=[name]))
    assert result.metrics["value"].tolist() == [0.75]


@pytest.mark.parametrize("offset", [0, 1e8])
def test_r2_over_uneven_shards_far_from_zero(out, tmp_path, offset):
    frame = pd.DataFrame({"y": [1.0, 2, 3, 4], "p": [1.0, 2, 3, 6]}) + offset
    frame[:1].to_parquet(tmp_path / "a.parquet")
    frame[1:].to_parquet(tmp_path / "b.parquet")
    flags = ["--direct_num_workers=2", "--direct_running_mode=in_memory"]
    settings = {"label": "y", "prediction": "p", "config": config(metrics=["R2Score"]), "beam_args": flags}
    assert evaluate(str(tmp_path / "*.parquet"), out, **settings).metrics["value"].tolist() == [pytest.approx(0.2)]


def test_logits_are_refused_until_declared(out):
    frame = pd.DataFrame({"label": BINARY["label"], "p": [math.log(p / (1 - p)) for p in BINARY["p"]]})
    settings = {"label": "label", "prediction": "p"}
    with pytest.raises(InputError, match="from_logits"):
        evaluate(frame, out, config=config(metrics=["BinaryCrossentropy"]), **settings)
    declared = config("model_specs { from_logits: true }", ["BinaryAccuracy", "MeanPrediction"])
    assert evaluate(frame, out, config=declared, **settings).metrics["value"].tolist() == pytest.approx([0.75, 0.5])


def test_logits_of_several_classes_become_a_softmax(out):
    frame = pd.DataFrame({"y": [0, 1, 2, 1], "p": (np.log(VECTORS) + 7).tolist()})
    declared = config("model_specs { from_logits: true }", ["SparseCategoricalCrossentropy"])
    result = evaluate(frame, out, label="y", prediction="p", config=declared)
    assert result.metrics["value"].tolist() == [pytest.approx(-np.log([0.7, 0.8, 0.6, 0.3]).mean())]


def test_small_slices_are_hidden_but_never_the_overall_one(out):
    settings = config("options { min_slice_size { value: 9 } }", ["MeanLabel"])
    result = evaluate(pd.DataFrame(BINARY), out, label="label", prediction="p", slices=["region"], config=settings)
    assert result.metrics.dropna(subset="value")["slice"].tolist() == ["Overall"]


def test_rows_without_a_slice_feature_are_counted(out):
    frame = pd.DataFrame({**BINARY, "region": [None, None, None, *BINARY["region"][3:]]})
    result = evaluate(frame, out, label="label", prediction="p", slices=["region"])
    assert by_slice(result, "example_count") == {"Overall": 8, "region=north": 2, "region=south": 3}
    assert read_verdict(out)["rows_without_feature"] == {"region": 3}


SEEN = []


def counting_model(features):
    SEEN.append(len(features["p"]))
    return features["p"]


@pytest.mark.parametrize("slices", [[], ["region", "label", "region,label"]])
def test_the_job_shows_the_model_each_row_once(out, slices):
    def forget_the_planning_sample(bytes_read, total_bytes):
        if not started:
            started.append(SEEN.clear())

    started = []
    frame = pd.DataFrame(repeated(BINARY, 1000))
    Evaluator(frame, model=f"{__name__}:counting_model", label="label", slices=slices).run(
        out, progress=forget_the_planning_sample
    )
    assert sum(SEEN) == 8000


def test_discovery_names_the_slice_that_was_harmed(out):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({f"f{index}": random.integers(0, 10, 40_000) for index in range(4)})
    frame["p"] = random.choice([0.1, 0.9], len(frame))
    frame["label"] = (random.random(len(frame)) < frame["p"]).astype(int)
    frame.loc[(frame["f1"] == 3) & (frame["f2"] == 7), "p"] = 0.98
    evaluate(frame, out, label="label", prediction="p", discover=True)
    found = pd.read_json(out / "discovered_slices.json")
    assert found["slice"][0] == {"f1": 3, "f2": 7}


def test_a_flip_rate_listed_for_the_candidate_alone_reads_the_baseline(echo, binary, out, tmp_path):
    baseline = save_echo_model(tmp_path / "baseline", change=lambda p: p**0.6)
    listed = 'metrics_specs { model_names: "candidate" metrics { class_name: "SymmetricFlipRate" } }'
    result = evaluate(binary, out, model=echo, baseline=baseline, label="label", config=config(listed))
    assert result.metrics["value"].tolist() == [1 / 8]
