"""Batch jobs on Google Cloud Dataflow."""

import argparse
import contextlib
import contextvars
import sys
import tempfile
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import urlparse

from apache_beam.options.pipeline_options import GoogleCloudOptions, PipelineOptions
from apache_beam.options.pipeline_options_validator import PipelineOptionsValidator

from ...core import storage
from ...core.artifacts import JobDeferred
from ...core.errors import InputError
from .wheel import write_wheel

# Set by the Flex Template launcher, whose template is run once, at once, by the service.
launching_template = contextvars.ContextVar("launching_template", default=False)

_REQUIRED = {"project": "PROJECT_ID", "region": "REGION", "temp_location": "gs://BUCKET/tmp"}


def is_dataflow(runner: object) -> bool:
    return type(runner).__name__.endswith("DataflowRunner")


def check_options(values: argparse.Namespace, paths: Sequence[str]) -> None:
    """Finds, without the network, what would otherwise fail minutes into the job or create a bucket unasked."""
    faults = [f"--{name}={example} is missing" for name, example in _REQUIRED.items() if not getattr(values, name)]
    validator = PipelineOptionsValidator(PipelineOptions([]), runner=None)
    # A service on this machine is a mock, and shares its disk. Beam takes its address only by checking nothing.
    is_mock = urlparse(values.dataflow_endpoint or "").hostname == "localhost"
    if values.project:
        endpoint = None if is_mock else values.dataflow_endpoint
        faults += validator.validate_cloud_options(argparse.Namespace(**vars(values) | {"dataflow_endpoint": endpoint}))
    if values.num_workers and values.max_num_workers and values.num_workers > values.max_num_workers:
        faults.append("--num_workers is above --max_num_workers")
    if values.template_location and not launching_template.get():
        faults.append("--template_location would run nothing, and a job is planned for one run: use the Flex Template")
    if values.dry_run:
        faults.append("--dry_run would run nothing; leave it out")
    if not is_mock:
        for name in ("temp_location", "staging_location"):
            if getattr(values, name):
                faults += validator.validate_gcs_path(values, name)
        faults += [
            f"{path} is on this machine, where the workers cannot reach it; use a gs:// path"
            for path in paths
            if not storage.is_remote(path)
        ]
    if faults:
        raise InputError("this cannot run on Dataflow:" + "".join(f"\n  - {fault}" for fault in faults))
    try:
        import apache_beam.runners.dataflow.internal.apiclient  # noqa: F401
    except ImportError as error:
        raise InputError(f"Dataflow needs {error.name}: pip install 'apache-beam[gcp]'") from None


@contextlib.contextmanager
def staged_package() -> Iterator[list[str]]:
    """The flags that give the workers the very code that planned the job."""
    with tempfile.TemporaryDirectory(prefix="graphgate-") as folder:
        yield [f"--extra_package={write_wheel(folder)}"]


def wait(result: Any, options: PipelineOptions) -> str:
    from apache_beam.runners.dataflow.dataflow_runner import DataflowRuntimeException

    cloud = options.view_as(GoogleCloudOptions)
    if not result.has_job:  # Beam calls this DONE
        raise JobDeferred(f"saved the job to {cloud.template_location}; nothing has run yet")
    job = result.job_id()
    page = f"https://console.cloud.google.com/dataflow/jobs/{cloud.region}/{job}?project={cloud.project}"
    print(f"Dataflow job {job}: {page}", file=sys.stderr, flush=True)
    try:
        state: str = result.wait_until_finish()
    except KeyboardInterrupt:
        result.cancel()  # its draft is about to be discarded, so it could only cost money
        raise
    except DataflowRuntimeException as error:
        raise RuntimeError(f"Dataflow job {job} did not succeed: {page}\n{error}") from None
    return state
