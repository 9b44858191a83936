"""The Pusher: copies a blessed model to a new version where a server will find it."""

import contextlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..core import storage
from ..core.artifacts import BLESSING_TYPES, MANIFEST, Artifact, Draft, hash_folder
from ..core.artifacts.draft import explain_unwritable
from ..core.artifacts.hashing import FileDigest, digest_folder, hash_digests
from ..core.artifacts.locking import locked
from ..core.artifacts.names import MARKERS, VERDICT
from ..core.artifacts.versions import clear_unfinished, holds_graph, list_versions, next_version, publish_version
from ..core.errors import InputError
from ..core.models.locating import find_saved_model
from ..core.storage import Location
from ..core.wording import with_article
from .running import prepare

_WAY_OUT = "give the folder that holds the numbered versions"


@dataclass(frozen=True)
class Pusher:
    """Pushes `model` only if every blessing is positive and was issued for exactly its content.

    `replaces` guards against a push that came in between: it is the hash of the model that is expected to be serving
    ("" for none), normally the baseline that this one was compared with.
    """

    model: Location
    blessings: Sequence[Location]
    destination: Location
    replaces: str | None = None

    def run(self, output: Location | None = None, beam_args: Sequence[str] = ()) -> Artifact:
        """Returns a Push artifact, which is also written to `output` if given.

        Its properties: `blessed`; `reason`; `pushed` (a new version was made); and, if blessed, `version` and `path`.
        """
        prepare(beam_args)
        source = storage.absolute(find_saved_model(self.model))
        destination = self.checked_destination()
        if destination.startswith(source + "/"):
            raise InputError(f"the destination {destination} is inside the model; {_WAY_OUT}")
        if output is not None and storage.absolute(os.fspath(output)) == destination:
            raise InputError(f"the output and the destination are both {destination}; give two folders")
        with contextlib.nullcontext() if output is None else Draft.begin(output, "Push") as draft:
            blessings = self._open_blessings()
            files = digest_folder(source)
            inputs = {"model": hash_digests(files)}
            inputs |= {f"blessings[{index}]": blessing.content_hash for index, blessing in enumerate(blessings)}
            if objections := [text for blessing in blessings if (text := _objection(blessing, inputs["model"]))]:
                properties = _refusal("; ".join(objections))
            else:
                properties = self._push(source, destination, files, inputs, blessings)
            if draft:
                return draft.commit([], properties, inputs)
        return Artifact.describe(properties.get("path", destination), "Push", {}, properties, inputs)

    def _push(
        self,
        source: str,
        destination: str,
        files: Mapping[str, FileDigest],
        inputs: Mapping[str, str],
        blessings: Sequence[Artifact],
    ) -> dict[str, Any]:
        with explain_unwritable(destination), locked(destination) as check_held:
            # Numbered first, so as not to reuse the number of a partial version that a server has given up on.
            version = next_version(destination)
            clear_unfinished(destination)
            serving = next(reversed(list_versions(destination)), None)
            serving_hash = hash_folder(serving.path) if serving else ""
            if serving and serving_hash == inputs["model"]:
                reason = f"this model is already the latest version, {serving.number}"
                return {
                    "blessed": True,
                    "pushed": False,
                    "reason": reason,
                    "version": serving.number,
                    "path": serving.path,
                }
            if self.replaces not in (None, serving_hash):
                return _refusal(f"the latest version in {destination} changed after this model was compared; run again")
            reason = f"pushed as version {version.number}"
            properties = {
                "blessed": True,
                "pushed": True,
                "reason": reason,
                "version": version.number,
                "path": version.path,
            }
            # The version carries its own lineage, because the blessings' folders may be rewritten or removed.
            lineage = {"model": self._describe_model(source), "blessings": [_describe(each) for each in blessings]}
            record = Artifact.describe(version.path, "Push", files, properties | lineage, inputs)
            publish_version(source, record, check_held)
            return properties

    def checked_destination(self) -> str:
        if not os.fspath(self.destination):
            raise InputError("the destination is empty; give the folder that the server polls")
        destination = storage.absolute(os.fspath(self.destination))
        if storage.file_info(destination):
            raise InputError(f"the destination {destination} is a file; {_WAY_OUT}")
        if holds_graph(destination) or storage.file_info(storage.join(destination, MANIFEST)):
            raise InputError(f"the destination {destination} is itself a model or an artifact; {_WAY_OUT}")
        return destination

    def _open_blessings(self) -> list[Artifact]:
        paths = [self.blessings] if isinstance(self.blessings, str | os.PathLike) else self.blessings
        if not paths:
            raise InputError("a push needs at least one blessing: the output of a validation or of an evaluation")
        blessings = [Artifact.open(path) for path in paths]
        for blessing in blessings:
            if blessing.type not in BLESSING_TYPES:
                raise InputError(
                    f"the blessing {blessing} is {with_article(blessing.type)} artifact; "
                    "give the output of a validation or of an evaluation"
                )
            # The metrics may be gigabytes, and have no say here.
            verdict = {name: digest for name, digest in blessing.files.items() if name in (*MARKERS, VERDICT)}
            replace(blessing, files=verdict).verify()
        return blessings

    def _describe_model(self, source: str) -> dict[str, Any]:
        for folder in (storage.absolute(os.fspath(self.model)), source.rpartition("/")[0]):
            with contextlib.suppress(InputError):  # a model need not be an artifact
                return _describe(Artifact.open(folder, "Model"))
        return {"path": source}


def _objection(blessing: Artifact, model_hash: str) -> str:
    name = f"the {blessing.type.lower()} {blessing}"
    if not blessing.blessed:
        return f"{name} did not bless the model: {blessing.reason}"
    if any("NOT" in marker and storage.file_info(storage.join(blessing.path, marker)) for marker in MARKERS):
        return f"{name} is marked as not blessed"
    if not blessing.inputs.get("model"):
        return f"{name} was not issued for a model, so it cannot bless one"
    if blessing.inputs["model"] != model_hash:
        return (
            f"{name} was issued for another model (content hash {blessing.inputs['model'][:12]}; "
            f"this one's is {model_hash[:12]}), so run it on this one"
        )
    return ""


def _refusal(reason: str) -> dict[str, Any]:
    return {"blessed": False, "pushed": False, "reason": reason}


def _describe(artifact: Artifact) -> dict[str, Any]:
    return {
        name: getattr(artifact, name) for name in ("path", "type", "created", "content_hash", "properties", "inputs")
    }
