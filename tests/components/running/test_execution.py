import zipfile

import apache_beam as beam
import pytest
from faults import fill_disk

from graphgate.components.running import Execution, prepare
from graphgate.components.running.wheel import write_wheel
from graphgate.core import storage
from graphgate.core.artifacts import Draft
from graphgate.core.errors import InputError

DATAFLOW = ["--runner=DataflowRunner", "--project=my-project", "--region=us-central1", "--temp_location=gs://bucket/t"]


@pytest.fixture(autouse=True)
def restore_storage():
    yield
    storage.configure(storage.StorageOptions())


@pytest.mark.parametrize("flags", [[], ["--runner=DirectRunner"], ["--runner", "direct"]])
def test_the_local_runner_is_the_one_that_downloads_nothing(flags):
    runners = []

    @beam.ptransform_fn
    def note_runner(pipeline):
        runners.append(type(pipeline.pipeline.runner).__name__)
        return pipeline | beam.Create([1])

    prepare(flags).run(note_runner())
    assert runners == ["FnApiRunner"]
    assert prepare(flags) == Execution(workers=1, in_process=True)


def test_a_job_commits_its_draft_even_when_bundles_are_replayed(tmp_path):
    def finish(text, draft):
        storage.write_bytes(storage.join(draft.folder, "part"), text)
        draft.commit(["part"])

    with Draft.begin(tmp_path, "Evaluation") as draft:
        prepare(["--direct_runner_bundle_repeat=1"]).run(beam.Create([b"x"]) | beam.Map(finish, draft))
        draft.outcome().verify()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["artifact.json", "part"]


def test_a_disk_that_fills_during_a_job_is_reported_as_that():
    with pytest.raises(OSError, match="No space left"):
        prepare().run(beam.Create([1]) | beam.Map(lambda _: fill_disk()))


def test_workers_follow_the_flags():
    assert prepare(["--direct_num_workers=3", "--direct_running_mode=multi_processing"]) == Execution(3, False)
    assert prepare(["--runner=FlinkRunner", "--max_num_workers=10"]) == Execution(40, False)


def test_the_portable_runner_needs_its_job_service():
    with pytest.raises(InputError, match="--job_endpoint"):
        prepare(["--runner=PortableRunner"])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--direct_num_worker=2"], 'did you mean "--direct_num_workers"'),
        (["--direct_num_workers=two"], "invalid int value"),
        (["--direct_num_workers=-1"], "1 or more"),
        (["--runner=Datafow"], 'did you mean "DataflowRunner"'),
        (["--runner"], "expected one argument"),
        (["data-2.csv"], "put quotes around a pattern"),
        (["--streaming"], "only batch jobs"),
        (["--runner=DataflowRunner"], "(?s)--project.*--region.*--temp_location"),
        ([*DATAFLOW, "--project=12345"], "not project number"),
        ([*DATAFLOW, "--temp_location=/tmp"], "Invalid GCS path"),
        ([*DATAFLOW, "--job_name=My_Job"], "Invalid job_name"),
        ([*DATAFLOW, "--num_workers=5", "--max_num_workers=2"], "above --max_num_workers"),
        ([*DATAFLOW, "--template_location=gs://bucket/t"], "would run nothing"),
    ],
)
def test_wrong_flags_are_refused(flags, message):
    with pytest.raises(InputError, match=message):
        prepare(flags)


def test_a_misspelt_flags_value_is_not_shown():
    with pytest.raises(InputError) as refusal:
        prepare(["--s3_secret_acces_key=hunter2"])
    assert "hunter2" not in str(refusal.value)


def test_dataflow_refuses_paths_that_its_workers_cannot_reach(tmp_path):
    with pytest.raises(InputError, match="out is on this machine") as refusal:
        prepare(DATAFLOW, ["gs://bucket/data", None, "package.module:predict", [tmp_path / "out"]])
    assert str(refusal.value).count("\n") == 1


def test_storage_flags_last_until_the_next_run():
    prepare(["--s3_region_name=eu-west-1", "--job_name=x"])
    assert dict(storage.current_options().values) == {"s3_region_name": "eu-west-1"}
    prepare([])
    assert storage.current_options() == storage.StorageOptions()


def test_the_staged_wheel_holds_the_package_and_its_requirements(tmp_path):
    with zipfile.ZipFile(write_wheel(str(tmp_path))) as wheel:
        names = wheel.namelist()
        metadata = wheel.read(next(name for name in names if name.endswith("METADATA"))).decode()
    assert {"graphgate/components/__init__.pyi", "graphgate/core/config/config_pb2.py"} <= set(names)
    assert not any(name.endswith(".pyc") or "/tests/" in name for name in names)
    assert "Requires-Dist: tensorflow" in metadata
    assert "pytest" not in metadata
