"""Results do not depend on how the rows are stored, batched, divided among workers or retried."""

import apache_beam as beam
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from example_files import serialize_examples, write_example_shards
from known_cases import assert_same_metrics, by_slice, config
from sklearn.metrics import ndcg_score, roc_auc_score

from graphgate.components import Evaluate, evaluate, load_evaluation
from graphgate.components.evaluator import collection
from graphgate.components.running.shelf import Shelf
from graphgate.core.evaluation import accumulating, finishing, partials, shuffle

TWO_THREADS = ["--direct_num_workers=2", "--direct_running_mode=multi_threading"]

ROWS = 3000
CONFIG = r"""
model_specs { label_key: "label" example_weight_key: "weight" }
slicing_specs {} slicing_specs { feature_keys: "tags" } slicing_specs { feature_keys: ["city", "hour"] }
metrics_specs {
  query_key: "query" example_weights { unweighted: true }
  metrics { class_name: "NDCG" config: '"gain_key": "label", "top_k_list": [3]' }
}
"""
METRICS = ["ExampleCount", "AUC", "AUCPrecisionRecall", "Precision", "BinaryCrossentropy", "CalibrationPlot"]


@pytest.fixture(scope="module")
def columns():
    random = np.random.default_rng(0)
    scores = random.random(ROWS, np.float32)
    return {
        "p": scores,
        "label": (random.random(ROWS) < scores).astype(int),
        "weight": random.integers(0, 8, ROWS).astype(np.float32) / 4,
        "city": random.choice(["Oslo", "Lima", "Kyiv"], ROWS).tolist(),
        "hour": random.integers(0, 6, ROWS),
        "query": [f"q{index}" for index in random.permutation(ROWS) // 10],
        "tags": [random.choice(list("abcd"), random.integers(0, 4)).tolist() for _ in range(ROWS)],
    }


@pytest.fixture(scope="module")
def settings(echo):
    return {"model": echo, "config": config(CONFIG, METRICS)}


@pytest.fixture(scope="module")
def reference(columns, settings, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reference")
    return evaluate(write_example_shards(folder / "data", columns, 1), folder / "out", **settings)


def test_the_reference_agrees_with_scikit_learn(columns, reference):
    frame = pd.DataFrame(columns)
    tagged = frame[frame["tags"].map(lambda tags: "a" in tags)]
    expected = roc_auc_score(tagged["label"], tagged["p"], sample_weight=tagged["weight"])
    assert by_slice(reference, "auc")["tags=a"] == pytest.approx(expected, abs=1e-9)
    queries = [rows for _, rows in frame.groupby("query") if rows["label"].any()]
    expected = np.mean([ndcg_score([rows["label"]], [rows["p"]], k=3) for rows in queries])
    assert by_slice(reference, "ndcg")["Overall"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("shards", "flags"),
    [
        (8, []),
        (1, ["--direct_num_workers=5"]),
        (3, ["--direct_num_workers=2", "--direct_runner_bundle_repeat=1"]),
    ],
)
def test_shards_workers_and_replayed_bundles(columns, settings, reference, tmp_path, out, shards, flags):
    examples = write_example_shards(tmp_path / "data", columns, shards, suffix=".tfrecord")
    assert_same_metrics(evaluate(examples, out, beam_args=flags, **settings), reference)


def test_the_smallest_chunks_flushes_blocks_and_pieces(columns, settings, reference, tmp_path, out, monkeypatch):
    monkeypatch.setattr(accumulating, "CHUNK_ROWS", 1)
    monkeypatch.setattr(accumulating, "FLUSH_BYTES", 1)
    monkeypatch.setattr(partials, "_MERGE_BYTES", 0)
    monkeypatch.setattr(shuffle, "_SLICES_PER_BLOCK", 8)
    monkeypatch.setattr(shuffle, "_DATA_BYTES_PER_QUERY_PARTITION", 30_000)
    monkeypatch.setattr(finishing, "_NUMBERS_PER_PIECE", 10_000)
    result = evaluate(write_example_shards(tmp_path / "data", columns, 7), out, **settings)
    assert len(list(out.glob("metrics-*"))) > 8
    assert_same_metrics(result, reference)


def test_tables(columns, settings, reference, tmp_path, out):
    frame = pd.DataFrame(columns)
    frame.to_parquet(tmp_path / "data.parquet", row_group_size=700)
    frame.to_json(tmp_path / "data.jsonl.gz", orient="records", lines=True, double_precision=15)
    for examples in (frame, pa.table(frame), tmp_path / "data.parquet", tmp_path / "data.jsonl.gz"):
        assert_same_metrics(evaluate(examples, out, **settings), reference)


@pytest.mark.parametrize("elements", ["records", "batches"])
@pytest.mark.parametrize(("sampled", "flags"), [(False, []), (False, TWO_THREADS), (True, [])])
def test_a_users_pcollection(columns, settings, reference, out, elements, sampled, flags):
    rows = serialize_examples(columns) if elements == "records" else pa.table(pd.DataFrame(columns)).to_batches(400)
    with beam.Pipeline("FnApiRunner", PipelineOptions(flags)) as pipeline:
        windowed = pipeline | beam.Create(rows) | beam.WindowInto(beam.window.FixedWindows(60))
        sample = (rows[:100] if elements == "records" else rows[0]) if sampled else None
        windowed | Evaluate(out, sample=sample, **settings)
    assert_same_metrics(load_evaluation(out), reference)


@pytest.mark.parametrize(("rows", "message"), [([], "no rows"), ([{"p": 1}], "holds a dict")])
def test_a_pcollection_that_cannot_be_evaluated_fails_the_pipeline(settings, out, rows, message):
    with pytest.raises(Exception, match=message), beam.Pipeline("FnApiRunner") as pipeline:
        pipeline | beam.Create(rows) | Evaluate(out, **settings)
    assert not (out / "artifact.json").exists()


@pytest.mark.parametrize(("sampled", "flags"), [(False, TWO_THREADS), (True, [])])
def test_an_empty_pcollection_never_passes_in_silence(columns, settings, out, sampled, flags):
    sample = pd.DataFrame(columns) if sampled else None
    with pytest.raises(Exception, match="has no row"), beam.Pipeline("FnApiRunner", PipelineOptions(flags)) as pipeline:
        pipeline | beam.Create([]) | Evaluate(out, sample=sample, **settings)


def test_one_local_worker_scores_the_first_rows_before_it_reads_the_last(columns, settings, out, monkeypatch):
    events = Shelf([])
    monkeypatch.setattr(
        collection, "_plan_from", lambda *given, real=collection._plan_from: events.value.append("plan") or real(*given)
    )
    batch = pa.record_batch(pd.DataFrame(columns))
    with beam.Pipeline("FnApiRunner") as pipeline:
        batches = (
            pipeline | beam.Create(range(30)) | beam.Map(lambda _, seen: seen.value.append("read") or batch, events)
        )
        batches | Evaluate(out, **settings)
    assert events.value.count("plan") == 1
    assert events.value[-1] == "read"


def test_intervals_repeat_for_one_layout_and_seed(columns, out):
    def lower_end(seed, flags=()):
        options = (
            f"options {{ compute_confidence_intervals {{ value: true }} confidence_intervals {{ seed: {seed} }} }}"
        )
        settings = {"label": "label", "prediction": "p", "config": config(options, ["AUC"]), "beam_args": flags}
        return evaluate(pd.DataFrame(columns), out, **settings).metrics["lower"].item()

    assert lower_end(1) == pytest.approx(lower_end(1, ["--direct_num_workers=3"]), rel=1e-12)
    assert 0 < abs(lower_end(1) - lower_end(2)) < 0.02
