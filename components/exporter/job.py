"""An export as it travels to a worker. Models do not pickle, so a worker opens the source again if it must."""

import hashlib
import os
import tempfile
import uuid
from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from weakref import WeakValueDictionary

from ...core import storage
from ...core.artifacts import Artifact, Draft
from ...core.data.batch import Batch
from ...core.errors import InputError
from ...core.export.export import Export
from ...core.export.opening import open_source
from ...core.export.sampling import ExampleFacts
from ...core.export.settings import ExportSettings, SourceSettings
from ...core.export.source import Source
from ...core.graph.modes import eager_execution

# The sources that this process has open, for as long as the launcher's job lives.
_open_sources: WeakValueDictionary[str, Source] = WeakValueDictionary()


class ExportJob:
    def __init__(self, source: Any, source_settings: SourceSettings, settings: ExportSettings) -> None:
        self.settings = settings
        self._path = source if isinstance(source, str) else None
        # A live source's settings may hold tensors.
        self._source_settings = source_settings if self._path else replace(source_settings, inputs=None, outputs=None)
        self._key = uuid.uuid4().hex
        with eager_execution():
            self._source: Source | None = open_source(source, source_settings)
        _open_sources[self._key] = self._source

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_source": None}

    def export(self, examples: ExampleFacts | None) -> Export:
        return Export(self._opened(), self.settings, examples)

    def finish(self, draft: Draft, examples: ExampleFacts | None, sample: Sequence[Batch]) -> Artifact:
        """Writes and commits the artifact. Safe to replay."""
        if artifact := draft.committed():
            return artifact
        is_remote = storage.is_remote(draft.folder)
        # Within the draft, what a killed run leaves is swept up by the next.
        with tempfile.TemporaryDirectory(dir=None if is_remote else draft.folder) as scratch:
            properties = self.export(examples).write(scratch, sample)
            names = [storage.relative(file.path, scratch) for file in storage.list_files(scratch)]
            for name in names:
                place = storage.copy_file if is_remote else storage.move_file
                place(os.path.join(scratch, name), storage.join(draft.folder, name))
        inputs = {"source": self._opened().content_hash, "examples": examples.fingerprint if examples else ""}
        if self.settings.preprocessing is not None:
            inputs["preprocessing"] = hashlib.sha256(self.settings.preprocessing).hexdigest()
        return draft.commit(names, properties, {role: digest for role, digest in inputs.items() if digest})

    def _opened(self) -> Source:
        self._source = self._source or _open_sources.get(self._key)
        if self._source is None:
            if self._path is None:
                raise InputError(
                    "a live model cannot be sent to another process; run the pipeline in this one, "
                    "or save the model and export it by its path"
                )
            self._source = open_source(self._path, self._source_settings)
        return self._source
