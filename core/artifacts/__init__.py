"""Artifacts: folders that are whole or absent, with a manifest that says what they hold and what they came from."""

from .artifact import BLESSING_TYPES, FORMAT_VERSION, Artifact
from .draft import Draft, JobDeferred
from .hashing import MANIFEST, fingerprint_files, hash_folder

__all__ = [
    "BLESSING_TYPES",
    "FORMAT_VERSION",
    "MANIFEST",
    "Artifact",
    "Draft",
    "JobDeferred",
    "fingerprint_files",
    "hash_folder",
]
