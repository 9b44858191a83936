"""Uncompressed TFRecord files of results, written and read without TensorFlow."""

import struct
from collections.abc import Iterator
from itertools import chain

import google_crc32c
import numpy as np

from .. import storage
from ..arrays import Array
from ..errors import InputError

_HEADER = np.dtype([("length", "<u8"), ("checksum", "<u4")])


def frame_records(records: list[bytes]) -> bytes:
    headers = np.empty(len(records), _HEADER)
    headers["length"] = list(map(len, records))
    headers["checksum"] = _checksums(headers["length"].copy().view("V8").tolist())
    footers = _checksums(records).view("V4").tolist()
    return b"".join(chain.from_iterable(zip(headers.view("V12").tolist(), records, footers, strict=True)))


def read_records(path: str) -> Iterator[bytes]:
    with storage.open_read(path) as file:
        while header := file.read(12):
            if len(header) == 12 and header[8:] == _checksum(header[:8]):
                record = file.read(struct.unpack("<Q", header[:8])[0])
                if file.read(4) == _checksum(record):
                    yield record
                    continue
            raise InputError(f"{path} is cut short or damaged; run the evaluation again")


def _checksums(contents: list[bytes]) -> Array:
    crc = np.fromiter(map(google_crc32c.value, contents), np.uint32, len(contents))
    masked: Array = ((crc >> 15 | crc << 17) + np.uint32(0xA282EAD8)).astype("<u4")
    return masked


def _checksum(content: bytes) -> bytes:
    return _checksums([content]).tobytes()
