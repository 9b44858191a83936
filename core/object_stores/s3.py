"""Amazon S3, and stores that speak its protocol."""

import copy
from collections.abc import Iterator
from typing import BinaryIO, cast

from apache_beam.options.pipeline_options import PipelineOptions

from ..storage import FileInfo
from .store import ObjectStore, content_type, split_path


class S3(ObjectStore):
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
        bucket, name = split_path(prefix)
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
        self._client.upload_file(local, **_address(path), ExtraArgs={"ContentType": content_type(path)})

    def _copy(self, source: str, destination: str) -> None:
        self._client.copy(_address(source), **_address(destination))

    def _delete(self, path: str) -> None:
        self._client.delete_object(**_address(path))


def _address(path: str) -> dict[str, str]:
    return dict(zip(("Bucket", "Key"), split_path(path), strict=True))
