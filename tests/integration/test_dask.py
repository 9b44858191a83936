"""A Dask cluster of two worker processes, on loopback."""

from collections import Counter

import dask
import engines
import pytest
from distributed import Client, LocalCluster, default_client
from example_files import write_example_shards
from known_cases import BINARY, config, repeated, save_echo_model
from same_pipeline import SamePipeline
from validating import skip_second_copy
from worker_traps import Traps

from graphgate.components import evaluate
from graphgate.components.running import prepare
from graphgate.core.errors import InputError


@pytest.fixture(scope="module")
def traps(tmp_path_factory):
    return Traps(tmp_path_factory.mktemp("traps"))


@pytest.fixture(scope="module")
def client(traps, tmp_path_factory):
    settings = {
        "temporary_directory": str(tmp_path_factory.mktemp("dask")),
        "distributed.scheduler.allowed-failures": 10,  # it blames every task that was queued on a killed worker
        "distributed.worker.profile.enabled": False,
    }
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with pytest.MonkeyPatch.context() as patch, dask.config.set(settings):
        engines.share_support_modules(patch)
        with (
            LocalCluster(n_workers=2, threads_per_worker=1, memory_limit=0, **loopback) as cluster,
            Client(cluster, set_as_default=False) as client,
        ):
            client.register_plugin(traps)
            yield client


@pytest.fixture
def flags(client):
    client.wait_for_workers(2, timeout=300)
    return ["--runner=DaskRunner", f"--dask_client_address={client.scheduler.address}"]


def test_two_models_and_twenty_bundles_load_once_in_each_process(flags, traps, tmp_path):
    model, baseline = (save_echo_model(tmp_path / name) for name in ("model", "baseline"))
    evaluation = evaluate(
        write_example_shards(tmp_path / "data", repeated(BINARY, 20), 20),
        tmp_path / "evaluation",
        config=config(metrics=["ExampleCount", "BinaryAccuracy"]),
        model=model,
        baseline=baseline,
        label="label",
        slices=["region"],
        beam_args=flags,
    )
    engines.assert_case_b(evaluation, times=20, model="candidate")
    loads = Counter(load for load in traps.loads() if load[1] in (model, baseline))
    assert list(loads.values()) == [1] * 4  # so both workers took part, with no flag about partitions


def test_the_job_is_sized_for_the_cluster_and_leaves_no_client(flags, tmp_path):
    assert prepare(flags).workers == 2
    engines.check_case_b(flags, tmp_path, shards=8)
    with pytest.raises(ValueError, match="No clients found"):
        default_client()


def test_a_cluster_that_would_share_the_bundles_outputs_is_refused():
    with pytest.raises(InputError, match="processes=True"):
        prepare(["--runner=DaskRunner", "--dask_client_address=inproc://127.0.0.1/1/1"])


def test_a_custom_keras_metric_is_merged_across_processes(flags, tmp_path):
    evaluation = evaluate(
        engines.write_shards(tmp_path / "data", {"label": [1, 2, 3, 4], "p": [1, 2, 3, 6]}, 4),
        tmp_path / "evaluation",
        config={"metrics_specs": {"metrics": [{"module": "myproj.keras.metrics", "class_name": "LargestError"}]}},
        label="label",
        prediction="p",
        beam_args=flags,
    )
    assert evaluation.metrics["value"].tolist() == [2]


def test_ranking_and_intervals(flags, tmp_path):
    engines.check_ranking_and_intervals(flags, tmp_path)


@engines.each_command
def test_bad_input_far_past_the_sample(command, flags, tmp_path, monkeypatch, capfd):
    engines.check_bad_input_far_past_the_sample(command, flags, tmp_path, monkeypatch, capfd)


def test_the_same_pipeline_with_a_worker_killed_in_each_component(flags, traps, tmp_path, monkeypatch):
    skip_second_copy(monkeypatch)
    pipeline = SamePipeline(tmp_path / "pipeline", tmp_path)
    pipeline.push_the_first_model(flags)
    traps.set("exporting")
    traps.set("validating", after=1)
    traps.set("scoring", after=2)
    pipeline.refuse_the_harmful_model(flags)
    assert not traps.unsprung()


def test_workers_killed_after_the_shuffle_has_begun(flags, traps, tmp_path):
    """Dask scores again what a lost worker held, while the other keeps its part of the first attempt."""
    traps.set("merging", after=2)
    traps.set("concluding")
    engines.check_ranking_and_intervals([*flags, "--num_workers=4"], tmp_path)  # enough for several salts
    assert not traps.unsprung()
