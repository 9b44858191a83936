"""Google Cloud Storage and S3, behind `storage`.

Beam builds the clients from its options, and reads. The rest is asked of the clients directly, because Beam's
FileSystems takes names for patterns when it deletes, cannot write an empty object to S3, makes a new client for every
call, and retries for minutes when credentials are missing.
"""

import abc
import contextlib
import copy
import errno
import functools
import io
import os
import tempfile
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, cast

from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import GoogleCloudOptions, PipelineOptions

from .errors import InputError
from .storage import FileInfo, StorageOptions

_CLIENT_VARIABLES = ("AWS_", "GOOGLE_", "STORAGE_EMULATOR_HOST")


def connect(scheme: str, options: StorageOptions) -> "ObjectStore":
    # With no options of ours, those of the user's own pipeline apply.
    inherited = None if options.values else FileSystems._pipeline_options
    variables = tuple((name, os.environ[name]) for name in os.environ if name.startswith(_CLIENT_VARIABLES))
    return _connect(scheme, options, inherited, variables)


@functools.lru_cache(maxsize=8)
def _connect(scheme: str, options: StorageOptions, inherited: Any, variables: object) -> "ObjectStore":
    """`variables` is here so that a change in the environment makes a new client."""
    kind, package = (_Gcs, "'apache-beam[gcp]'") if scheme == "gs" else (_S3, "boto3")
    try:
        return kind(inherited or PipelineOptions([], **dict(options.values)))
    except ImportError as error:
        raise InputError(f"{scheme}:// paths need {error.name}: pip install {package}") from None


class ObjectStore(abc.ABC):
    """Objects appear whole and listings are up to date, but nothing can be renamed."""

    def file_info(self, path: str) -> FileInfo | None:
        if not _split(path)[1] or path.endswith("/"):
            return None
        try:
            with self._explained(path):
                return self._stat(path)
        except FileNotFoundError:
            return None

    def list_files(self, prefix: str) -> Iterator[FileInfo]:
        with contextlib.suppress(FileNotFoundError), self._explained(prefix):
            # Consoles and mounts mark a folder with an object whose name ends in a slash.
            yield from (info for info in self._list(prefix, delimiter="") if not info.path.endswith("/"))

    def list_names(self, prefix: str) -> Iterator[str]:
        with contextlib.suppress(FileNotFoundError), self._explained(prefix):
            yield from (info.path[len(prefix) :].partition("/")[0] for info in self._list(prefix, delimiter="/"))

    def open_read(self, path: str) -> BinaryIO:
        if self.file_info(path) is None:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        return self._open(path)

    def read(self, path: str) -> bytes:
        """In one request, where a stream takes three."""
        with self._explained(path):
            return self._read(path)

    def open_write(self, path: str) -> BinaryIO:
        def upload(local: str) -> None:
            try:
                with self._explained(path):
                    self._upload(local, path)
            except FileNotFoundError:
                raise InputError(f'cannot write {path}: there is no bucket "{_split(path)[0]}"; create it') from None

        return cast(BinaryIO, _Upload(upload))

    def copy(self, source: str, destination: str) -> None:
        with self._explained(source):
            self._copy(source, destination)

    def delete(self, path: str) -> None:
        with self._explained(path):
            self._delete(path)

    @contextlib.contextmanager
    def _explained(self, path: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            status = self._status(error)
            if status == 404:
                raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path) from error
            if status in (401, 403):
                raise InputError(f"no access to {path}; check the credentials and their rights ({error})") from error
            raise

    @abc.abstractmethod
    def _status(self, error: Exception) -> int | None:
        """The HTTP status that a client's exception stands for."""

    @abc.abstractmethod
    def _stat(self, path: str) -> FileInfo: ...

    @abc.abstractmethod
    def _list(self, prefix: str, delimiter: str) -> Iterator[FileInfo]:
        """With a delimiter, each folder is one entry."""

    @abc.abstractmethod
    def _open(self, path: str) -> BinaryIO: ...

    @abc.abstractmethod
    def _read(self, path: str) -> bytes: ...

    @abc.abstractmethod
    def _upload(self, local: str, path: str) -> None: ...

    @abc.abstractmethod
    def _copy(self, source: str, destination: str) -> None: ...

    @abc.abstractmethod
    def _delete(self, path: str) -> None: ...


class _Gcs(ObjectStore):
    def __init__(self, options: PipelineOptions) -> None:
        import google.cloud.storage  # noqa: F401  (Beam hides its absence until later)
        from apache_beam.io.gcp import gcsio

        # An emulator needs no credentials, and must not be sent real ones.
        anonymous = "STORAGE_EMULATOR_HOST" in os.environ or options.view_as(GoogleCloudOptions).no_auth
        self._client = gcsio.create_storage_client(options, use_credentials=not anonymous)
        self._beam_io = gcsio.GcsIO(self._client, options)

    def _blob(self, path: str) -> Any:
        bucket, name = _split(path)
        return self._client.bucket(bucket).blob(name)

    def _status(self, error: Exception) -> int | None:
        return getattr(error, "code", None)

    def _stat(self, path: str) -> FileInfo:
        blob = self._blob(path)
        blob.reload()
        return FileInfo(path, blob.size, blob.updated.timestamp())

    def _list(self, prefix: str, delimiter: str) -> Iterator[FileInfo]:
        bucket, name = _split(prefix)
        blobs = self._client.list_blobs(bucket, prefix=name, delimiter=delimiter or None)
        yield from (FileInfo(f"gs://{bucket}/{blob.name}", blob.size, blob.updated.timestamp()) for blob in blobs)
        yield from (FileInfo(f"gs://{bucket}/{folder}", 0, 0) for folder in blobs.prefixes)

    def _open(self, path: str) -> BinaryIO:
        return cast(BinaryIO, self._beam_io.open(path, "rb"))

    def _read(self, path: str) -> bytes:
        return cast(bytes, self._blob(path).download_as_bytes(raw_download=True))

    def _upload(self, local: str, path: str) -> None:
        self._blob(path).upload_from_filename(local, content_type=_content_type(path))

    def _copy(self, source: str, destination: str) -> None:
        original, target = self._blob(source), self._blob(destination)
        token, _, _ = target.rewrite(original)
        while token:  # a large object takes several calls
            token, _, _ = target.rewrite(original, token=token)

    def _delete(self, path: str) -> None:
        self._blob(path).delete()


class _S3(ObjectStore):
    def __init__(self, options: PipelineOptions) -> None:
        import boto3  # noqa: F401  (Beam hides its absence until later)
        from apache_beam.io.aws.clients.s3 import boto3_client

        self._beam_client = boto3_client.Client(options)
        self._client = self._beam_client.client

    def _status(self, error: Exception) -> int | None:
        from apache_beam.io.aws.clients.s3.boto3_client import get_http_error_code
        from boto3.exceptions import S3UploadFailedError
        from botocore.exceptions import ClientError, NoCredentialsError

        cause = error.__context__ if isinstance(error, S3UploadFailedError) else error
        if isinstance(cause, NoCredentialsError):
            return 401
        return get_http_error_code(cause) if isinstance(cause, ClientError) else None

    def _stat(self, path: str) -> FileInfo:
        head = self._client.head_object(**_address(path))
        return FileInfo(path, head["ContentLength"], head["LastModified"].timestamp())

    def _list(self, prefix: str, delimiter: str) -> Iterator[FileInfo]:
        bucket, name = _split(prefix)
        for page in self._client.get_paginator("list_objects_v2").paginate(
            Bucket=bucket, Prefix=name, Delimiter=delimiter
        ):
            for item in page.get("Contents", ()):
                yield FileInfo(f"s3://{bucket}/{item['Key']}", item["Size"], item["LastModified"].timestamp())
            for item in page.get("CommonPrefixes", ()):
                yield FileInfo(f"s3://{bucket}/{item['Prefix']}", 0, 0)

    def _open(self, path: str) -> BinaryIO:
        from apache_beam.io.aws.s3io import S3IO

        # Beam's client remembers one download, so each reader gets a copy. They share the connections.
        return cast(BinaryIO, S3IO(client=copy.copy(self._beam_client)).open(path, "rb"))

    def _read(self, path: str) -> bytes:
        return cast(bytes, self._client.get_object(**_address(path))["Body"].read())

    def _upload(self, local: str, path: str) -> None:
        self._client.upload_file(local, **_address(path), ExtraArgs={"ContentType": _content_type(path)})

    def _copy(self, source: str, destination: str) -> None:
        self._client.copy(_address(source), **_address(destination))

    def _delete(self, path: str) -> None:
        self._client.delete_object(**_address(path))


class _Upload(io.BufferedWriter):
    """Collects an object on local disk and sends it when closed, so a writer that fails leaves no part of it."""

    def __init__(self, upload: Callable[[str], None]) -> None:
        descriptor, self._local = tempfile.mkstemp(prefix="graphgate-")
        super().__init__(io.FileIO(descriptor, "wb"))
        self._upload: Callable[[str], None] | None = upload

    def close(self) -> None:
        if self.closed:
            return
        try:
            super().close()
            if self._upload:
                self._upload(self._local)
        finally:
            os.unlink(self._local)

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        if kind:
            self._upload = None
        self.close()

    def __del__(self) -> None:
        self._upload = None
        self.close()


def _split(path: str) -> tuple[str, str]:
    bucket, _, name = path.partition("://")[2].partition("/")
    if not bucket:
        raise InputError(f"{path} names no bucket; write it as gs://BUCKET/NAME or s3://BUCKET/NAME")
    return bucket, name


def _address(path: str) -> dict[str, str]:
    return dict(zip(("Bucket", "Key"), _split(path), strict=True))


def _content_type(path: str) -> str:
    """Lets a browser show a report straight from the bucket."""
    return "text/html; charset=utf-8" if path.endswith(".html") else "application/octet-stream"
