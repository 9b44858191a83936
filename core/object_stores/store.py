"""What `storage` needs of a store, and the faults that it may meet there."""

import abc
import contextlib
import errno
import io
import os
import tempfile
from collections.abc import Callable, Iterator
from typing import BinaryIO, cast

from ..errors import InputError
from ..storage import FileInfo


class ObjectStore(abc.ABC):
    """Objects appear whole and listings are up to date, but nothing can be renamed."""

    def file_info(self, path: str) -> FileInfo | None:
        if not split_path(path)[1] or path.endswith("/"):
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
                raise InputError(
                    f'cannot write {path}: there is no bucket "{split_path(path)[0]}"; create it'
                ) from None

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


def split_path(path: str) -> tuple[str, str]:
    bucket, _, name = path.partition("://")[2].partition("/")
    if not bucket:
        raise InputError(f"{path} names no bucket; write it as gs://BUCKET/NAME or s3://BUCKET/NAME")
    return bucket, name


def content_type(path: str) -> str:
    """Lets a browser show a report straight from the bucket."""
    return "text/html; charset=utf-8" if path.endswith(".html") else "application/octet-stream"
