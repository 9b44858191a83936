"""Checks InputOptions, and reads the types that they declare."""

import codecs
from typing import Any

from google.protobuf import text_format

from .. import storage
from ..config.input_pb2 import InputOptions
from ..errors import InputError, suggest
from .column import Kind
from .features import FeatureType

RECORD_FORMATS = ("tf_example", "tf_sequence_example", "raw_records")
CSV_FORMATS = ("csv", "tsv")
FORMATS = (*RECORD_FORMATS, "parquet", *CSV_FORMATS, "jsonl", "text")
DEFAULT_MAX_RECORD_BYTES = 64 << 20
SEQUENCE_STRUCT = "##SEQUENCE##"  # where TFMD and tfx-bsl keep a SequenceExample's feature lists

_LARGEST_MAX_RECORD_BYTES = 1 << 30
_KINDS: dict[str, Kind] = {"int": "int", "float": "float", "text": "bytes"}
_FORMATS_OF_OPTION = {
    "delimiter": CSV_FORMATS,
    "decimal_mark": CSV_FORMATS,
    "header_row": CSV_FORMATS,
    "column_names": CSV_FORMATS,
    "encoding": (*CSV_FORMATS, "jsonl", "text"),
    "record_column": ("parquet", "table"),
}


def check_options(options: InputOptions) -> None:
    """Refuses options that are wrong whatever the data."""
    if options.format and options.format not in FORMATS:
        raise InputError(f'unknown format "{options.format}"; {suggest(options.format, FORMATS)} (input.format)')
    for name, kind in options.column_types.items():
        if kind not in _KINDS:
            raise InputError(f'unknown type "{kind}" for "{name}"; {suggest(kind, _KINDS)} (input.column_types)')
    if not 0 <= options.max_record_bytes <= _LARGEST_MAX_RECORD_BYTES:
        raise InputError(f"input.max_record_bytes must be between 1 and {_LARGEST_MAX_RECORD_BYTES}")
    if len(options.delimiter.encode()) > 1 or options.delimiter in ('"', "\n", "\r"):
        raise InputError("input.delimiter must be one ASCII character, and not a quote or a line end")
    if options.decimal_mark not in ("", ".", ","):
        raise InputError('input.decimal_mark must be "." or ","')
    if options.header_row < 0:
        raise InputError("input.header_row counts from 1")
    try:
        codecs.lookup(options.encoding or "utf-8")
    except LookupError:
        raise InputError(
            f'unknown encoding "{options.encoding}"; give a name such as cp1252 (input.encoding)'
        ) from None


def refuse_ignored_options(options: InputOptions, data_format: str) -> None:
    for name, formats in _FORMATS_OF_OPTION.items():
        if getattr(options, name) and data_format not in formats:
            raise InputError(f"input.{name} means nothing for {data_format} data; remove it")


def record_limit(options: InputOptions) -> int:
    return options.max_record_bytes or DEFAULT_MAX_RECORD_BYTES


def oversized(place: str, limit: int) -> InputError:
    return InputError(
        f"{place}: the row is longer than the limit of {limit:,} bytes; if that is meant, raise input.max_record_bytes"
    )


def declared_types(options: InputOptions) -> dict[str, FeatureType]:
    types = schema_types(_read_schema(options.schema)) if options.schema else {}
    return types | {name: FeatureType(_KINDS[kind], declared=True) for name, kind in options.column_types.items()}


def schema_types(schema: Any, prefix: str = "") -> dict[str, FeatureType]:
    """The features of a TFMD schema, or of a struct in one."""
    from tensorflow_metadata.proto.v0 import schema_pb2

    kinds: dict[int, Kind] = {schema_pb2.INT: "int", schema_pb2.FLOAT: "float", schema_pb2.BYTES: "bytes"}
    types: dict[str, FeatureType] = {}
    for feature in schema.feature:
        if feature.type == schema_pb2.STRUCT:
            inner = prefix if feature.name == SEQUENCE_STRUCT else f"{prefix}{feature.name}."
            types |= schema_types(feature.struct_domain, inner)
        elif feature.type in kinds:
            is_list = feature.value_count.max > 1 or any(dimension.size > 1 for dimension in feature.shape.dim)
            types[prefix + feature.name] = FeatureType(kinds[feature.type], is_list, declared=True)
    return types


def _read_schema(path: str) -> Any:
    from tensorflow_metadata.proto.v0 import schema_pb2

    if storage.is_folder(path):
        path = storage.join(path, "schema.pbtxt")
    if not storage.exists(path):
        raise InputError(f"the schema {path} does not exist (input.schema)")
    try:
        return text_format.Parse(storage.read_bytes(path).decode("utf-8-sig"), schema_pb2.Schema())
    except (text_format.ParseError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not a TFMD schema in text form: {error} (input.schema)") from None
