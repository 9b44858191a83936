"""A folder of numbered model versions, as TensorFlow Serving polls it."""

import os
import time
from collections.abc import Callable
from typing import NamedTuple

from .. import storage
from .artifact import Artifact
from .hashing import MANIFEST, digest_folder, hash_folder

# A server takes a version for a model once one of these is there.
GRAPH_FILES = ("saved_model.pbtxt", "saved_model.pb")


class Version(NamedTuple):
    number: int
    path: str


def list_versions(destination: str) -> list[Version]:
    """The versions that hold a model, oldest first."""
    return [version for version in _numbered(destination) if holds_graph(version.path)]


def holds_graph(folder: str) -> bool:
    return any(storage.file_info(storage.join(folder, name)) for name in GRAPH_FILES)


def choose_baseline(destination: str, candidate_hash: str) -> tuple[str | None, str]:
    """The version to compare a candidate with, if any, and the hash of the one now serving ("" for none).

    A candidate that is serving already is compared with the one it replaced, as it was then; so a rerun is a no-op.
    """
    versions = list_versions(destination)
    serving = hash_folder(versions[-1].path) if versions else ""
    if serving == candidate_hash:
        versions.pop()
    return versions[-1].path if versions else None, serving


def next_version(destination: str) -> Version:
    """The time in seconds, as TFX numbers them, but always above every number there: a server takes the highest."""
    number = max([int(time.time()), *(version.number + 1 for version in _numbered(destination))])
    return Version(number, storage.join(destination, str(number)))


def publish_version(source: str, record: Artifact, check_held: Callable[[], None]) -> None:
    """Copies the files that `record` lists to its path, with the record as their manifest. Hold the lock."""
    destination, _, number = record.path.rpartition("/")
    staging = storage.join(destination, storage.WORK_PREFIX + number)
    names = sorted(record.files)
    try:
        storage.write_bytes(storage.join(staging, MANIFEST), record.manifest())
        storage.copy_files(names, source, staging)
        copied = digest_folder(staging)
        for name in names:
            if copied.get(name) != record.files[name]:
                raise OSError(
                    f"the copy of {storage.join(source, name)} differs from what was blessed, so nothing was pushed; "
                    "the model was changed meanwhile, or the storage is faulty"
                )
        if storage.is_remote(destination):
            graphs = [name for name in names if name in GRAPH_FILES]
            for group in {MANIFEST, *names}.difference(graphs), graphs:
                check_held()
                storage.copy_files(group, staging, record.path)
        else:
            _flush_tree(staging)  # or a power cut could leave a version of empty files
            os.rename(staging, record.path)
            _flush(destination)
    finally:
        check_held()
        clear_unfinished(destination)


def clear_unfinished(destination: str) -> None:
    """Removes what pushes that broke off have left. Hold the lock."""
    for name in storage.list_names(destination):
        number = name.removeprefix(storage.WORK_PREFIX)
        if number != name and number.isdecimal():
            # The staging folder outlives the copy, and so proves that a version with no graph is a push's own debris.
            version = storage.join(destination, number)
            if storage.is_remote(destination) and not holds_graph(version):
                storage.remove(version)
            storage.remove(storage.join(destination, name))


def _numbered(destination: str) -> list[Version]:
    names = [name for name in storage.list_names(destination) if name.isascii() and name.isdecimal()]
    return sorted(Version(int(name), storage.join(destination, name)) for name in names)


def _flush_tree(folder: str) -> None:
    for parent, _, names in os.walk(folder):
        for name in [*names, "."]:
            _flush(os.path.join(parent, name))


def _flush(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
