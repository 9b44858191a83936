"""The way in: any source of rows as a Dataset."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from .. import storage
from ..artifacts import fingerprint_files
from ..config.input_pb2 import InputOptions
from ..errors import InputError, suggest
from .batch import Batch, Origin
from .decoder import Decoder, as_records
from .features import RECORD_FEATURE, FeatureType, find_column
from .foreign import files_of_tfxio, is_instance, table_of_frame
from .locating import TFRECORD, find_files, find_format
from .options import RECORD_FORMATS, check_options, declared_types, record_limit, refuse_ignored_options
from .parts import File, InMemory, Part
from .request import ReadRequest
from .splits import Split
from .survey import settle_columns, settle_features, survey

__all__ = ["Dataset", "ReadRequest", "open_dataset"]

_SMALLEST_SHARE = 32 << 10  # bytes; less is not worth another reader
_SAMPLE_BATCHES = 64
_RAW_RECORD_COLUMN = "__raw_record__"  # as TFMA has TFXIO attach it


@dataclass(frozen=True, eq=False)
class Dataset:
    """Picklable. Made by `open_dataset`."""

    description: str
    format: str
    feature_types: Mapping[str, FeatureType]  # every feature that is declared or that the sample shows
    options: InputOptions
    parts: Sequence[Part]
    files: Sequence[storage.FileInfo] = ()

    @property
    def size_bytes(self) -> int:
        return sum(part.size for part in self.parts)

    @property
    def is_table(self) -> bool:
        return self.parts[0].is_table

    def fingerprint(self) -> str:
        """Of the files' paths, sizes and times, or of the content of data in memory."""
        part = self.parts[0]
        return part.fingerprint() if isinstance(part, InMemory) else fingerprint_files(self.files)

    def resolve(self, name: str) -> str | None:
        """The feature that a name means. In a table, case and spacing need not match; requests may use either name."""
        if self.is_table:
            return find_column(name, self.feature_types)
        return name if name in self.feature_types else None

    def settle(self, names: Iterable[str]) -> "Dataset":
        """Reads ahead to fix the types of features whose values are names, such as slice features.

        In a table, one late `02134` makes a column of numbers text, and one late `2.5` makes it floats, in the rows
        before it too. In records, only a feature that the sample lacks is looked for.
        """
        resolved = sorted({self.resolve(name) or name for name in names})
        if self.is_table:
            types = settle_columns(self.parts, self.feature_types, resolved)
        else:
            types = settle_features(self.parts, self.decoder(ReadRequest(tuple(resolved))))
        return replace(self, feature_types={**self.feature_types, **types})

    def decoder(self, request: ReadRequest) -> Decoder:
        """Reads more rows like these, with the same types."""
        column = self.options.record_column or (RECORD_FEATURE if self.format == "text" else _RAW_RECORD_COLUMN)
        return Decoder(request, self.feature_types, self.format, self.resolve(column), record_limit(self.options))

    def splits(self, workers: int) -> list[Split]:
        """A split for each file, and several for one that would keep a worker busy for longer than its share."""
        decoder = self.decoder(ReadRequest(()))
        share = max(self.size_bytes / max(workers, 1), _SMALLEST_SHARE)
        return [Split(piece, decoder) for part in self.parts for piece in part.divide(max(round(part.size / share), 1))]

    def sample(self, request: ReadRequest, rows: int = 1000) -> Batch:
        """The first rows; fewer if they are large, or spread over very many files."""
        request = replace(request, batch_rows=rows)
        decoder = self.decoder(request)
        batches: list[Batch] = []
        found = size = 0
        for batch in (batch for part in self.parts for batch in Split(part, decoder).read_in_turn(request)):
            batches.append(batch)
            found, size = found + len(batch), size + batch.nbytes
            if found >= rows or size >= request.batch_bytes // 2 or len(batches) >= _SAMPLE_BATCHES:
                break
        if not batches:
            raise _no_rows(self.description)
        sample = Batch.concatenate(batches)
        if not len(sample):
            raise InputError(f"{sample.bad_rows[0].place}: {sample.bad_rows[0].problem}")
        return sample.take(np.arange(rows)) if len(sample) > rows else sample


def open_dataset(source: Any, options: InputOptions | None = None) -> Dataset:
    """Finds the data, and the types of its features from the first rows.

    The source is a file, pattern, folder or TFX Examples artifact, or a list of them; a pandas DataFrame, Arrow Table
    or RecordBatch; a list of serialized records; or a tfx-bsl TFXIO.
    """
    options = options or InputOptions()
    check_options(options)
    declared = declared_types(options)
    if is_instance(source, "tfx_bsl.tfxio.tfxio", "TFXIO"):
        source, options, schema = files_of_tfxio(source, options)
        declared = schema | declared
    if is_instance(source, "pandas", "DataFrame"):
        dataset = _in_memory("the DataFrame", table_of_frame(source), "table", options)
    elif isinstance(source, pa.Table | pa.RecordBatch):
        dataset = _in_memory("the table", pa.table(source), "table", options)
    elif isinstance(source, list | tuple) and source and isinstance(source[0], bytes):
        dataset = _in_memory("the records", pa.table({RECORD_FEATURE: as_records(source)}), TFRECORD, options)
    else:
        dataset = _of_files(source if isinstance(source, list | tuple) else [source], options)
    refuse_ignored_options(options, dataset.format)

    found = survey(dataset.parts, "" if dataset.format == TFRECORD else dataset.format)
    if found is None:
        raise _no_rows(dataset.description)
    dataset = replace(dataset, format=found[0], feature_types=found[1])
    _check_column_names(dataset)
    types = dict(dataset.feature_types)
    for name, given in declared.items():
        name = dataset.resolve(name) or name
        types[name] = replace(given, is_list=given.is_list or (name in types and types[name].is_list))
    return replace(dataset, feature_types=types)


def _check_column_names(dataset: Dataset) -> None:
    options = dataset.options
    named = {options.record_column: "record_column"} if options.record_column else {}
    if dataset.format in ("table", "parquet", "csv", "tsv"):  # in the others, a feature may just be rare
        named |= dict.fromkeys(options.column_types, "column_types")
    for name, field in named.items():
        if dataset.resolve(name) is None:
            nearest = suggest(name, dataset.feature_types)
            raise InputError(f'{dataset.description} has no column "{name}"; {nearest} (input.{field})')


def _in_memory(name: str, table: pa.Table, data_format: str, options: InputOptions) -> Dataset:
    if options.split or (options.format and (data_format == "table" or options.format not in RECORD_FORMATS)):
        raise InputError(f"input.{'split' if options.split else 'format'} means nothing for {name}; remove it")
    # Older releases of pyarrow cannot measure these, which Polars makes.
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    for index, field in enumerate(table.schema):
        if pa.types.is_string_view(field.type) or pa.types.is_binary_view(field.type):
            table = table.set_column(index, field.name, table.column(index).cast(plain[field.type]))
    part = InMemory(Origin(name, 0), table, is_table=data_format == "table")
    return Dataset(name, options.format or data_format, {}, options, [part])


def _of_files(sources: Sequence[Any], options: InputOptions) -> Dataset:
    if not sources:
        raise InputError("no examples are given; give a file, a pattern or a folder")
    locations = [_location(source) for source in sources]
    files = find_files(locations, options.split)
    data_format = find_format(files, options)
    parts = [
        File(Origin(file.path, rank), storage.absolute(file.path), file.size, data_format, options)
        for rank, file in enumerate(files)
    ]
    description = ", ".join(locations[:3]) + (f" and {len(locations) - 3} more" if locations[3:] else "")
    return Dataset(description, data_format, {}, options, parts, files)


def _location(source: Any) -> str:
    location = getattr(source, "uri", source)  # a TFX or Kubeflow artifact
    if not isinstance(location, str | os.PathLike):
        raise InputError(
            f"examples cannot be read from a {type(source).__name__}; give a path, a pandas DataFrame, an Arrow table, "
            "serialized records or a TFXIO"
        )
    return os.fsdecode(location)


def _no_rows(description: str) -> InputError:
    return InputError(f"{description} has no rows; check that the step that writes it has finished")
