"""What stands in a folder in place of its manifest, while an artifact is being written there.

A claim names the one run that may commit, which is the last to have begun, and the files that are ours to replace; so
what a killed run left is told from a user's files.
"""

import json
from dataclasses import asdict, dataclass

from .. import storage
from .artifact import check_names

CLAIM = storage.WORK_PREFIX + "claim.json"


@dataclass(frozen=True)
class Claim:
    type: str
    run: str  # empty once that run has given up
    files: list[str]
    placing: bool = False  # `files` are now this run's own, and some may have left its staging folder

    @classmethod
    def read(cls, folder: str) -> "Claim | None":
        try:
            saved = json.loads(storage.read_bytes(storage.join(folder, CLAIM)))
            is_withdrawn_manifest = "format_version" in saved
            claim = cls(saved["type"], "", list(saved["files"])) if is_withdrawn_manifest else cls(**saved)
            check_names(claim.files)
        except (FileNotFoundError, ValueError, TypeError, KeyError):  # a damaged claim gives no right to any file
            return None
        return claim

    def write(self, folder: str) -> None:
        storage.write_atomically(storage.join(folder, CLAIM), json.dumps(asdict(self)).encode())
