"""Google Cloud Storage and S3, behind `storage`.

Beam builds the clients from its options, and reads. The rest is asked of the clients directly, because Beam's
FileSystems takes names for patterns when it deletes, cannot write an empty object to S3, makes a new client for every
call, and retries for minutes when credentials are missing.
"""

import functools
import os
from typing import Any

from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions

from ..errors import InputError
from ..storage import StorageOptions
from .gcs import Gcs
from .s3 import S3
from .store import ObjectStore

_CLIENT_VARIABLES = ("AWS_", "GOOGLE_", "STORAGE_EMULATOR_HOST")


def connect(scheme: str, options: StorageOptions) -> ObjectStore:
    # With no options of ours, those of the user's own pipeline apply.
    inherited = None if options.values else FileSystems._pipeline_options
    variables = tuple((name, os.environ[name]) for name in os.environ if name.startswith(_CLIENT_VARIABLES))
    return _connect(scheme, options, inherited, variables)


@functools.lru_cache(maxsize=8)
def _connect(scheme: str, options: StorageOptions, inherited: Any, variables: object) -> ObjectStore:
    """`variables` is here so that a change in the environment makes a new client."""
    kind, package = (Gcs, "'apache-beam[gcp]'") if scheme == "gs" else (S3, "boto3")
    try:
        return kind(inherited or PipelineOptions([], **dict(options.values)))
    except ImportError as error:
        raise InputError(f"{scheme}:// paths need {error.name}: pip install {package}") from None
