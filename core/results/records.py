"""Uncompressed TFRecord files of results, written and read without TensorFlow."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from .. import storage
from ..data.checksums import FOOTER_BYTES, HEADER_BYTES, checksums_of, record_length
from ..errors import InputError

_HEADER = np.dtype([("length", "<u8"), ("checksum", "<u4")])


def frame_records(records: list[bytes]) -> bytes:
    headers = np.empty(len(records), _HEADER)
    headers["length"] = list(map(len, records))
    headers["checksum"] = checksums_of(headers["length"].copy().view("V8").tolist())
    footers = checksums_of(records).view("V4").tolist()
    return b"".join(chain.from_iterable(zip(headers.view("V12").tolist(), records, footers, strict=True)))


def read_records(path: str) -> Iterator[bytes]:
    with storage.open_read(path) as file:
        while header := file.read(HEADER_BYTES):
            length = record_length(header)
            record = file.read(length or 0)
            if length is None or file.read(FOOTER_BYTES) != checksums_of([record]).tobytes():
                raise InputError(f"{path} is cut short or damaged; run the evaluation again")
            yield record
