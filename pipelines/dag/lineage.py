"""Which data, config and baseline blessed a pushed model, read back from the manifests."""

import os
from dataclasses import dataclass
from typing import Any

from ...core import storage
from ...core.artifacts import Artifact
from ...core.artifacts.versions import holds_graph, list_versions
from ...core.errors import InputError


@dataclass(frozen=True)
class Blessing:
    """A validation or an evaluation as it was at the push. Its folder may since have been rewritten or removed."""

    type: str
    path: str
    created: str
    content_hash: str
    properties: dict[str, Any]
    inputs: dict[str, str]  # the hashes of the model, the baseline and the config, and the data's fingerprint
    baseline_version: int | None  # the pushed version that was the baseline, if it is still there


@dataclass(frozen=True)
class Lineage:
    version: int
    path: str
    pushed: str
    model_hash: str
    model: dict[str, Any]  # its path; for a Model artifact, its manifest's properties and inputs too
    blessings: tuple[Blessing, ...]


def read_lineage(path: str | os.PathLike[str]) -> Lineage:
    """Of one pushed version, or of the version now serving in a destination."""
    folder = storage.absolute(os.fspath(path))
    if not holds_graph(folder):
        if not (versions := list_versions(folder)):
            raise InputError(f"nothing has been pushed to {folder}")
        folder = versions[-1].path
    push = Artifact.find(folder)
    if push is None or push.type != "Push":
        raise InputError(f"{folder} was not pushed by graphgate, so nothing records where it came from")
    push.verify()  # or this would be the lineage of some other model

    def version_of(model_hash: str | None) -> int | None:
        for version in reversed(list_versions(folder.rpartition("/")[0])) if model_hash else ():
            earlier = Artifact.find(version.path) if version.number < push.properties["version"] else None
            if earlier and earlier.content_hash == model_hash:
                return version.number
        return None

    blessings = tuple(
        Blessing(**blessing, baseline_version=version_of(blessing["inputs"].get("baseline")))
        for blessing in push.properties["blessings"]
    )
    return Lineage(
        push.properties["version"], folder, push.created, push.content_hash, push.properties["model"], blessings
    )
