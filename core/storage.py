"""The one door to local, gs:// and s3:// paths.

Paths are literal, never patterns. A missing file is a FileNotFoundError on every kind of storage.
"""

import contextlib
import os
import re
import shutil
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple, TypeVar

from .errors import InputError

if TYPE_CHECKING:
    from .object_stores.store import ObjectStore

Location = str | os.PathLike[str]
WORK_PREFIX = ".graphgate-"  # starts the name of everything temporary that we put in a user's folder

_REQUESTS_AT_ONCE = 8  # within the clients' pools of ten connections
_SCHEME = re.compile(r"([a-zA-Z][-a-zA-Z0-9+.]*)://")

_Result = TypeVar("_Result")


class FileInfo(NamedTuple):
    path: str
    size: int
    modified: float  # seconds since 1970


@dataclass(frozen=True)
class StorageOptions:
    """The Beam options that say how to reach the stores. They may hold keys, so they are never shown or saved."""

    values: tuple[tuple[str, Any], ...] = field(default=(), repr=False)


_options = StorageOptions()
_connecting = threading.Lock()


def current_options() -> StorageOptions:
    return _options


def configure(options: StorageOptions) -> None:
    """Sets how this process reaches the stores. Workers call it with the launcher's options."""
    global _options
    _options = options


def is_remote(path: str) -> bool:
    return _SCHEME.match(os.fspath(path)) is not None


def join(base: str, *parts: str) -> str:
    if is_remote(base):
        return "/".join([os.fspath(base).rstrip("/"), *(part.strip("/") for part in parts if part)])
    return os.path.join(base, *parts)


def absolute(path: str) -> str:
    """The path as another process would need it, with no slash at the end."""
    return os.fspath(path).rstrip("/") if is_remote(path) else os.path.abspath(path)


def relative(path: str, folder: str) -> str:
    """The name under `folder` of a path that `list_files(folder)` gave."""
    return path[len(os.fspath(folder).rstrip("/")) :].lstrip("/")


def file_info(path: str) -> FileInfo | None:
    """None for a folder too."""
    if is_remote(path):
        return _store(path).file_info(os.fspath(path))
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return None if os.path.isdir(path) else FileInfo(os.fspath(path), status.st_size, status.st_mtime)


def is_folder(path: str) -> bool:
    return next(walk_files(path), None) is not None if is_remote(path) else os.path.isdir(path)


def exists(path: str) -> bool:
    return file_info(path) is not None or is_folder(path)


def list_names(folder: str) -> list[str]:
    """The names of the files and folders directly in a folder, sorted."""
    if is_remote(folder):
        return sorted(set(_store(folder).list_names(absolute(folder) + "/")) - {""})
    try:
        return sorted(os.listdir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []


def walk_files(folder: str) -> Iterator[FileInfo]:
    """The files at any depth, lazily and in no order."""
    return list_objects(absolute(folder) + "/") if is_remote(folder) else _walk_local(folder, ())


def list_objects(prefix: str) -> Iterator[FileInfo]:
    """The objects of a store whose paths start so."""
    return _store(prefix).list_files(prefix)


def _walk_local(folder: str, above: tuple[str, ...]) -> Iterator[FileInfo]:
    real = os.path.realpath(folder)
    if real in above:  # a link that leads back up
        return
    for name in list_names(folder):
        path = os.path.join(folder, name)
        if info := file_info(path):
            yield info
        else:
            yield from _walk_local(path, (*above, real))


def list_files(folder: str) -> list[FileInfo]:
    return sorted(walk_files(folder))


def for_each(names: Iterable[str], action: Callable[[str], _Result], *folders: str) -> dict[str, _Result]:
    """The results by name. If a folder is on a store, where each call waits for the network, several run at once."""
    if not any(map(is_remote, folders)):
        return {name: action(name) for name in names}
    listed = list(names)
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        return dict(zip(listed, pool.map(action, listed), strict=True))


def open_read(path: str) -> BinaryIO:
    """A seekable stream of the bytes as stored: nothing is decompressed."""
    return _store(path).open_read(os.fspath(path)) if is_remote(path) else open(path, "rb")


def open_write(path: str) -> BinaryIO:
    if is_remote(path):
        return _store(path).open_write(os.fspath(path))
    _make_parents(path)
    return open(path, "wb")


def read_bytes(path: str) -> bytes:
    if is_remote(path):
        return _store(path).read(os.fspath(path))
    with open(path, "rb") as stream:
        return stream.read()


def write_bytes(path: str, content: bytes) -> None:
    with open_write(path) as stream:
        stream.write(content)


def write_atomically(path: str, content: bytes) -> None:
    """Readers see the old content or the new, even if the writer is killed or the disk fills."""
    if is_remote(path):
        write_bytes(path, content)
        return
    temporary = os.path.join(os.path.dirname(path), WORK_PREFIX + uuid.uuid4().hex)
    try:
        write_bytes(temporary, content)
        os.replace(temporary, path)
    finally:
        remove(temporary)


def copy_file(source: str, destination: str) -> None:
    if is_remote(source) and is_remote(destination) and _store(source) is _store(destination):
        _store(source).copy(source, destination)
        return
    with open_read(source) as reader, open_write(destination) as writer:
        shutil.copyfileobj(reader, writer, 1 << 20)


def copy_folder(source: str, destination: str) -> None:
    names = [relative(info.path, source) for info in list_files(source)]
    for name in names:
        if ".." in name.split("/"):  # an object may be named anything
            raise InputError(f'{join(source, name)} would be copied outside its folder; rename it without ".."')
    copy_files(names, source, destination)


def copy_files(names: Iterable[str], source: str, destination: str) -> None:
    for_each(names, lambda name: copy_file(join(source, name), join(destination, name)), source, destination)


def move_file(source: str, destination: str) -> None:
    """Within one file system or store. The destination appears whole or not at all."""
    if is_remote(source):
        copy_file(source, destination)
        _store(source).delete(source)
    else:
        _make_parents(destination)
        os.replace(source, destination)


def remove_file(path: str) -> None:
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        if is_remote(path):
            _store(path).delete(os.fspath(path))
        else:
            os.unlink(path)


def remove(path: str) -> None:
    """Removes a file, or a folder with all that it holds. A missing one is no fault."""
    if is_remote(path):
        for_each((info.path for info in walk_files(path)), remove_file, path)
    elif os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
        return
    remove_file(path)


def remove_if_empty(folder: str) -> None:
    if not is_remote(folder):  # a store has no empty folders
        with contextlib.suppress(OSError):
            os.rmdir(folder)


def _make_parents(path: str) -> None:
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)


def _store(path: str) -> "ObjectStore":
    scheme = os.fspath(path).partition("://")[0]
    if scheme not in ("gs", "s3"):
        raise InputError(f"{path}: {scheme}:// is not supported; give a local path, or one under gs:// or s3://")
    from .object_stores import connect

    with _connecting:  # threads must share one client, which is not safe to build twice at once
        return connect(scheme, _options)
