"""Writing an artifact so that a folder holds a whole one or none, whatever happens to the writer.

A run stages its files in a hidden folder of its own, then moves them into place under the folder's lock, manifest
last. From `begin` until then a claim stands in for the manifest.
"""

import contextlib
import errno
import itertools
import json
import os
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any

from .. import storage
from ..errors import InputError, ModelError
from ..wording import with_article
from .artifact import TYPES, Artifact, check_names
from .claims import CLAIM, Claim
from .hashing import MANIFEST, content_names, digest_file
from .locking import LOCK, locked
from .names import VERDICT_FILES


class JobDeferred(BaseException):
    """The job was saved as a template and will commit its draft later. Like SystemExit, it is no failure."""


@dataclass(frozen=True)
class Draft:
    """An artifact in the making. As a context manager, it is discarded unless it was committed."""

    output: str
    type: str
    run: str
    made_output: bool = False

    @classmethod
    def begin(cls, output: str | os.PathLike[str], type: str) -> "Draft":
        """Claims the folder, and withdraws the manifest and verdict of an earlier artifact in it."""
        if type not in TYPES:
            raise ValueError(f"unknown artifact type {type!r}")
        if not os.fspath(output):
            raise InputError("the output path is empty; give a new or empty folder")
        folder = storage.absolute(os.fspath(output))
        if storage.file_info(folder):
            raise InputError(f"the output {folder} is a file; give a new or empty folder")
        draft = cls(folder, type, uuid.uuid4().hex, made_output=not storage.exists(folder))
        try:
            with explain_unwritable(folder), locked(folder):
                Claim(type, draft.run, draft._withdraw_earlier()).write(folder)
                if not storage.is_remote(folder):
                    os.mkdir(draft.folder)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):  # with no room for a lock, the blessing must still go
                draft._withdraw_earlier()
            raise
        return draft

    @property
    def folder(self) -> str:
        """Where this run's files are written."""
        return self._path(storage.WORK_PREFIX + self.run)

    def commit(
        self,
        files: Iterable[str] | None = None,
        properties: Mapping[str, Any] | None = None,
        inputs: Mapping[str, str] | None = None,
    ) -> Artifact:
        """Publishes the staged files that are named, or all of them. Safe to repeat, also after being killed."""
        with locked(self.output) as check_held:
            artifact = self.committed() or self._publish(files, properties or {}, inputs or {}, check_held)
            self._sweep()
        return artifact

    def committed(self) -> Artifact | None:
        """This run's artifact, if it is in place."""
        artifact = Artifact.find(self.output)
        return artifact if artifact and artifact.run == self.run else None

    def fail(self, error: InputError | ModelError) -> None:
        """Records a fault for the launcher, since most runners do not bring a worker's exception back as it was."""
        fault = {"model": isinstance(error, ModelError), "message": str(error)}
        storage.write_atomically(self._fault_path, json.dumps(fault).encode())

    def outcome(self) -> Artifact:
        """What the job left: success is judged by this run's manifest, never by the runner's word."""
        try:
            if artifact := self.committed():
                return artifact
            self._own_claim()
            if storage.file_info(self._fault_path):
                fault = json.loads(storage.read_bytes(self._fault_path))
                raise (ModelError if fault["model"] else InputError)(fault["message"])
            raise RuntimeError(
                f"the job ended without writing {self._path(MANIFEST)}, so it did not succeed, whatever the runner "
                "reported. Look at the workers' logs, and check that they see the same storage as this machine"
            )
        finally:
            self.discard()

    def discard(self) -> None:
        """Removes what this run staged. A committed artifact stays."""
        # This runs while another fault is on its way up, which must not be hidden. The next run sweeps what is left.
        with contextlib.suppress(OSError):
            storage.remove(self.folder)
            storage.remove_file(self._fault_path)
            if storage.file_info(self._path(CLAIM)):
                with locked(self.output):
                    self._give_up_claim()
        if self.made_output:
            storage.remove_if_empty(self.output)

    def __enter__(self) -> "Draft":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if not isinstance(error, JobDeferred):
            self.discard()

    def _withdraw_earlier(self) -> list[str]:
        """Gives the earlier run's files. It only moves and removes, so that it works on a full disk too."""
        ours = self._replaceable_files()
        if storage.file_info(self._path(MANIFEST)):
            storage.move_file(self._path(MANIFEST), self._path(CLAIM))
        self._withdraw_verdict(ours)
        return ours

    def _replaceable_files(self) -> list[str]:
        """The files that an earlier run put here. Anything else in the folder is a reason to leave it alone."""
        earlier = Artifact.find(self.output) or Claim.read(self.output)
        ours = set(earlier.files) if earlier else set()
        if earlier and ours and earlier.type != self.type:
            raise InputError(
                f"the output {self.output} holds {with_article(earlier.type)} artifact, which "
                f"{with_article(self.type)} would replace; give each step a folder of its own"
            )
        self._refuse_others(name for name in content_names(self.output) if name not in ours)
        return sorted(ours)

    def _refuse_others(self, names: Iterable[str]) -> None:
        if others := list(itertools.islice(names, 4)):
            listed = ", ".join(others[:3]) + (", ..." if others[3:] else "")
            raise InputError(
                f"the output {self.output} holds files that graphgate did not write ({listed}); "
                "move them, or give a new or empty folder"
            )

    def _publish(
        self,
        files: Iterable[str] | None,
        properties: Mapping[str, Any],
        inputs: Mapping[str, str],
        check_held: Callable[[], None],
    ) -> Artifact:
        claim = self._own_claim()
        staged = set(content_names(self.folder))
        present = set(content_names(self.output))
        placed = present.intersection(claim.files) if claim.placing else set()
        names = sorted(staged | placed if files is None else set(files))
        check_names(names)
        if missing := [name for name in names if name not in staged and name not in placed]:
            raise RuntimeError(f"{missing[0]} is not in {self.folder}; every worker must see the same storage")
        self._refuse_others(name for name in names if name in present and name not in claim.files)
        digests = storage.for_each(
            names,
            lambda name: digest_file(storage.join(self.folder if name in staged else self.output, name)),
            self.output,
        )
        artifact = Artifact.describe(self.output, self.type, digests, properties, inputs, self.run)
        storage.write_bytes(storage.join(self.folder, MANIFEST), artifact.manifest())

        check_held()
        self._remove_files(set(claim.files).difference(names if claim.placing else ()))
        replace(claim, files=names, placing=True).write(self.output)
        moving = staged.intersection(names)
        storage.for_each(sorted(moving.difference(VERDICT_FILES)), self._place, self.output)
        for name in reversed(VERDICT_FILES):
            if name in moving:
                self._place(name)
        check_held()
        self._place(MANIFEST)
        return artifact

    def _place(self, name: str) -> None:
        storage.move_file(storage.join(self.folder, name), self._path(name))

    def _withdraw_verdict(self, ours: Collection[str]) -> None:
        for name in VERDICT_FILES:
            if name in ours:
                storage.remove_file(self._path(name))

    def _give_up_claim(self) -> None:
        claim = Claim.read(self.output)
        if claim is None or claim.run != self.run:
            return
        if self.committed() or not claim.files:
            self._sweep()
        elif claim.placing:  # the commit broke off
            self._withdraw_verdict(claim.files)
            self._remove_files(claim.files)
            self._sweep()
        else:
            replace(claim, run="").write(self.output)

    def _sweep(self) -> None:
        """Removes the claim, and whatever this run and earlier ones staged."""
        for name in storage.list_names(self.output):
            if name.startswith(storage.WORK_PREFIX) and name != LOCK:
                with contextlib.suppress(OSError):  # a run that lost its claim may still be writing there
                    storage.remove(self._path(name))

    def _remove_files(self, names: Collection[str]) -> None:
        storage.for_each(map(self._path, names), storage.remove_file, self.output)
        folders = {str(parent) for name in names for parent in PurePosixPath(name).parents[:-1]}
        for folder in sorted(folders, reverse=True):
            storage.remove_if_empty(self._path(folder))

    def _own_claim(self) -> Claim:
        claim = Claim.read(self.output)
        if claim is None or claim.run != self.run:
            raise InputError(
                f"another run has taken over the output {self.output}, or it was removed while this one ran; "
                "give each run a folder of its own"
            )
        return claim

    @property
    def _fault_path(self) -> str:
        return self.folder + ".fault.json"

    def _path(self, name: str) -> str:
        return storage.join(self.output, name)


@contextlib.contextmanager
def explain_unwritable(folder: str) -> Iterator[None]:
    """A folder that cannot be written to is a wrong argument. A full disk is not."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR, errno.EEXIST, errno.ENAMETOOLONG):
            raise
        raise InputError(f"cannot write to {folder}: {error.strerror}; give a folder that can be written") from None
