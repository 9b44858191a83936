"""The local runner with two worker processes, and with every bundle replayed."""

import os

import engines
import numpy as np
import pandas as pd
import pytest
from example_files import write_examples
from known_cases import BINARY, config, repeated
from same_pipeline import SamePipeline
from validating import skip_second_copy

from graphgate.components import Evaluator, evaluate
from graphgate.components.evaluator.transforms import _Score
from graphgate.core.evaluation.planning import make_plan, open_examples
from graphgate.pipelines.cli import main

TWO_PROCESSES = ["--direct_running_mode=multi_processing", "--direct_num_workers=2"]
REPLAYED = ["--direct_runner_bundle_repeat=1"]


@pytest.fixture(autouse=True)
def _support_modules(monkeypatch):
    engines.share_support_modules(monkeypatch)


def test_the_same_pipeline_in_two_processes(tmp_path, monkeypatch):
    """Its first run only, since every job starts processes that import TensorFlow."""
    skip_second_copy(monkeypatch)
    SamePipeline(tmp_path / "pipeline", tmp_path).push_the_first_model(TWO_PROCESSES)


def test_the_same_pipeline_replayed(tmp_path, monkeypatch):
    engines.check_the_same_pipeline(REPLAYED, tmp_path, monkeypatch)


@pytest.mark.parametrize("flags", [TWO_PROCESSES, REPLAYED], ids=["two processes", "replayed"])
def test_ranking_and_intervals(flags, tmp_path):
    engines.check_ranking_and_intervals(flags, tmp_path)


@pytest.mark.parametrize(
    ("command", "flags"),
    [("export", REPLAYED), ("validate", REPLAYED), ("evaluate", REPLAYED), ("evaluate", TWO_PROCESSES)],
)
def test_bad_input_far_past_the_sample(command, flags, tmp_path, monkeypatch, capfd):
    engines.check_bad_input_far_past_the_sample(command, flags, tmp_path, monkeypatch, capfd)


@pytest.mark.parametrize("flags", [[], TWO_PROCESSES], ids=["one process", "two processes"])
@pytest.mark.parametrize("shards", [1, 8])
def test_shards_and_processes_change_nothing(shards, flags, tmp_path):
    engines.check_case_b(flags, tmp_path, shards)


def test_every_attempt_at_a_bundle_sends_to_the_same_keys(tmp_path):
    """Dask and Spark may give one merge a part of the first attempt, and another merge a part of the second."""
    task = Evaluator(None, label="label", prediction="p", slices=["region"]).task()
    dataset = open_examples(task, engines.write_shards(tmp_path / "data", BINARY, 4))
    plan = make_plan(task, dataset, workers=1000)

    def keys(split):
        step = _Score(lambda split, plan: split.read(plan.decoder.request))
        step.start_bundle()
        assert not list(step.process(split, plan))
        return tuple(sent.value[0] for sent in step.finish_bundle())

    first, second = ([keys(split) for split in dataset.splits(1)] for _ in range(2))
    assert first == second
    assert len({salt for sent in first for _, salt in sent}) == 4


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")  # those that served the workers
def test_a_killed_process_fails_the_job_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("MYPROJ_LAUNCHER", str(os.getpid()))
    arguments = ["--examples", engines.write_shards(tmp_path / "data", BINARY, 2), "--output", tmp_path / "out"]
    assert main(["evaluate", *arguments, "--model=myproj.models:deadly_echo", "--label=label", *TWO_PROCESSES]) == 1
    assert not list(tmp_path.glob("out/*"))


def test_both_processes_work_on_small_gzip_shards_and_on_a_large_one(tmp_path, monkeypatch):
    monkeypatch.setenv("MYPROJ_LOG", str(tmp_path / "log"))
    times = [10] * 10 + [2500]
    for shard, count in enumerate(times):
        noise = np.random.default_rng(shard).random(8 * count).tolist()  # or gzip would leave nothing to divide
        columns = repeated(BINARY, count) | {"shard": [shard] * 8 * count, "noise": noise}
        write_examples(tmp_path / f"data/{shard:02}.gz", columns)
    evaluation = evaluate(
        tmp_path / "data",
        tmp_path / "evaluation",
        config=config(metrics=["ExampleCount", "BinaryAccuracy"]),
        model="myproj.models:logging_echo",
        label="label",
        slices=["region"],
        beam_args=TWO_PROCESSES,
    )
    engines.assert_case_b(evaluation, sum(times))
    calls = pd.read_csv(tmp_path / "log", sep=" ", names=["process", "shard", "rows"]).query(
        f"process != {os.getpid()}"
    )
    assert calls["rows"].sum() == 8 * sum(times)
    assert calls.groupby(calls["shard"] == 10)["process"].nunique().tolist() == [2, 2]
