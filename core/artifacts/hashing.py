"""Content hashes of folders, and cheap fingerprints of data."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from .. import storage

MANIFEST = "artifact.json"

_LEFT_BY_FILE_BROWSERS = (".DS_Store", "Thumbs.db")


class FileDigest(NamedTuple):
    size: int
    sha256: str


def content_names(folder: str) -> Iterator[str]:
    """The relative names of a folder's files, without its manifest and what is only passing through."""
    for info in storage.walk_files(folder):
        name = storage.relative(info.path, folder)
        passing = name.startswith(storage.WORK_PREFIX) or name.rpartition("/")[2] in _LEFT_BY_FILE_BROWSERS
        if name != MANIFEST and not passing:
            yield name


def digest_file(path: str) -> FileDigest:
    digest, size = hashlib.sha256(), 0
    with storage.open_read(path) as stream:
        while block := stream.read(1 << 20):
            digest.update(block)
            size += len(block)
    return FileDigest(size, digest.hexdigest())


def digest_folder(folder: str) -> dict[str, FileDigest]:
    return storage.for_each(sorted(content_names(folder)), lambda name: digest_file(storage.join(folder, name)), folder)


def hash_digests(files: Mapping[str, FileDigest]) -> str:
    return hash_json({name: digest.sha256 for name, digest in files.items()})


def hash_folder(path: str) -> str:
    """A hash of the names and bytes of the files, wherever the folder is. For an artifact, its content hash."""
    return hash_digests(digest_folder(path))


def fingerprint_files(files: Iterable[storage.FileInfo]) -> str:
    """Stands for data too large to hash: it changes with any file's path, size or modification time."""
    return hash_json(sorted((storage.absolute(info.path), info.size, info.modified) for info in files))


def hash_json(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
