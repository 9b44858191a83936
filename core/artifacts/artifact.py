"""A finished artifact, and its manifest."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from .. import storage
from ..errors import InputError
from ..wording import with_article
from .hashing import MANIFEST, FileDigest, digest_file, hash_digests

FORMAT_VERSION = 1
TYPES = ("Model", "Validation", "Evaluation", "Push")
BLESSING_TYPES = ("Validation", "Evaluation")


@dataclass(frozen=True)
class Artifact:
    """A folder with a manifest. It can be passed wherever a path can."""

    path: str
    type: str
    format_version: int
    properties: dict[str, Any] = field(hash=False)
    content_hash: str
    inputs: dict[str, str] = field(hash=False)  # what it was made from: role -> hash or fingerprint
    files: dict[str, FileDigest] = field(default_factory=dict, hash=False, repr=False)
    created: str = ""
    run: str = field(default="", repr=False)  # tells one run's artifact from another's in the same folder

    def __fspath__(self) -> str:
        return self.path

    def __str__(self) -> str:
        return self.path

    @property
    def blessed(self) -> bool:
        return self.properties.get("blessed") is True

    @property
    def reason(self) -> str:
        return str(self.properties.get("reason", ""))

    @classmethod
    def describe(
        cls,
        path: str,
        type: str,
        files: Mapping[str, FileDigest],
        properties: Mapping[str, Any],
        inputs: Mapping[str, str],
        run: str = "",
    ) -> "Artifact":
        """The artifact that these files will be once its manifest is written."""
        created = datetime.now(UTC).isoformat(timespec="seconds")
        as_read_back = json.loads(json.dumps(dict(properties)))
        return cls(
            path, type, FORMAT_VERSION, as_read_back, hash_digests(files), dict(inputs), dict(files), created, run
        )

    @classmethod
    def open(cls, path: str | os.PathLike[str], type: str | None = None) -> "Artifact":
        """Reads the manifest. `verify` checks the files against it."""
        folder = storage.absolute(os.fspath(path))
        artifact = cls.find(folder)
        if artifact is None:
            if not storage.exists(folder):
                raise InputError(f"{folder} does not exist; give the folder that a step wrote as its output")
            raise InputError(
                f"{folder} is not an artifact: it has no {MANIFEST}. If a step wrote there, it failed or is still "
                "running; run it again"
            )
        if type is not None and artifact.type != type:
            raise InputError(f"{folder} is {with_article(artifact.type)} artifact; give {with_article(type)} artifact")
        return artifact

    @classmethod
    def find(cls, folder: str) -> "Artifact | None":
        """Like `open`, but None where there is no manifest."""
        path = storage.join(folder, MANIFEST)
        try:
            manifest = json.loads(storage.read_bytes(path))
            if manifest["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format version {manifest['format_version']}, and this graphgate reads up to "
                    f"{FORMAT_VERSION}; upgrade graphgate"
                )
            files = {name: FileDigest(entry["size"], entry["sha256"]) for name, entry in manifest["files"].items()}
            check_names(files)
            return cls(
                folder,
                str(manifest["type"]),
                manifest["format_version"],
                dict(manifest["properties"]),
                manifest["content_hash"],
                dict(manifest["inputs"]),
                files,
                manifest["created"],
                manifest["run"],
            )
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (ValueError, KeyError, TypeError, AttributeError, IsADirectoryError) as error:
            raise InputError(
                f"{path} is damaged or is not graphgate's ({error!r}); run the step again into another folder"
            ) from None

    def manifest(self) -> bytes:
        content = {
            "format_version": self.format_version,
            "type": self.type,
            "created": self.created,
            "run": self.run,
            "content_hash": self.content_hash,
            "properties": self.properties,
            "inputs": self.inputs,
            "files": {name: digest._asdict() for name, digest in sorted(self.files.items())},
        }
        return json.dumps(content, indent=2).encode() + b"\n"

    def verify(self) -> None:
        """Raises InputError unless every file is as it was written."""

        def check(name: str) -> None:
            try:
                fault = "" if digest_file(storage.join(self.path, name)) == self.files[name] else "was changed"
            except FileNotFoundError:
                fault = "is missing"
            if fault:
                raise InputError(f"{self.path} is not as it was written: {name} {fault}; run the step again")

        storage.for_each(self.files, check, self.path)


def check_names(names: Mapping[str, object] | list[str]) -> None:
    """Files are replaced and removed by these names, so none may lead out of the folder."""
    for name in names:
        if {"", ".", ".."} & set(name.split("/")):
            raise ValueError(f'"{name}" is not a name inside the artifact')
