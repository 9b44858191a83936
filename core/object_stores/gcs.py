"""Google Cloud Storage."""

import os
from collections.abc import Iterator
from typing import Any, BinaryIO, cast

from apache_beam.options.pipeline_options import GoogleCloudOptions, PipelineOptions

from ..storage import FileInfo
from .store import ObjectStore, content_type, split_path


class Gcs(ObjectStore):
    def __init__(self, options: PipelineOptions) -> None:
        import google.cloud.storage  # noqa: F401  (Beam hides its absence until later)
        from apache_beam.io.gcp import gcsio

        # An emulator needs no credentials, and must not be sent real ones.
        anonymous = "STORAGE_EMULATOR_HOST" in os.environ or options.view_as(GoogleCloudOptions).no_auth
        self._client = gcsio.create_storage_client(options, use_credentials=not anonymous)
        self._beam_io = gcsio.GcsIO(self._client, options)

    def _blob(self, path: str) -> Any:
        bucket, name = split_path(path)
        return self._client.bucket(bucket).blob(name)

    def _status(self, error: Exception) -> int | None:
        return getattr(error, "code", None)

    def _stat(self, path: str) -> FileInfo:
        blob = self._blob(path)
        blob.reload()
        return FileInfo(path, blob.size, blob.updated.timestamp())

    def _list(self, prefix: str, delimiter: str) -> Iterator[FileInfo]:
        bucket, name = split_path(prefix)
        blobs = self._client.list_blobs(bucket, prefix=name, delimiter=delimiter or None)
        yield from (FileInfo(f"gs://{bucket}/{blob.name}", blob.size, blob.updated.timestamp()) for blob in blobs)
        yield from (FileInfo(f"gs://{bucket}/{folder}", 0, 0) for folder in blobs.prefixes)

    def _open(self, path: str) -> BinaryIO:
        return cast(BinaryIO, self._beam_io.open(path, "rb"))

    def _read(self, path: str) -> bytes:
        return cast(bytes, self._blob(path).download_as_bytes(raw_download=True))

    def _upload(self, local: str, path: str) -> None:
        self._blob(path).upload_from_filename(local, content_type=content_type(path))

    def _copy(self, source: str, destination: str) -> None:
        original, target = self._blob(source), self._blob(destination)
        token, _, _ = target.rewrite(original)
        while token:  # a large object takes several calls
            token, _, _ = target.rewrite(original, token=token)

    def _delete(self, path: str) -> None:
        self._blob(path).delete()
