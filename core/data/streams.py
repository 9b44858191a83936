"""A file's content, decompressed."""

import bz2
import codecs
import json
import lzma
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import pyarrow as pa
from isal import igzip, isal_zlib

from .. import storage
from ..errors import InputError
from .checksums import HEADER_BYTES, record_length

COMPRESSION_SUFFIX = re.compile(r"\.(gz|gzip|bz2|xz|zst|zstd|lz4|zz|zlib|deflate)$", re.IGNORECASE)


def _arrow(codec: str) -> Callable[[BinaryIO], Any]:
    return lambda file: pa.CompressedInputStream(pa.PythonFile(file, "r"), codec)


# Each of these notices a stream that is cut short, which TensorFlow's and Beam's readers do not always.
_DECOMPRESSORS: dict[bytes, Callable[[BinaryIO], Any]] = {
    rb"\x1f\x8b": igzip.open,
    rb"BZh[1-9](1AY|\x17rE)": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": _arrow("zstd"),
    rb"\x04\x22\x4d\x18": _arrow("lz4"),
    rb"\x78[\x01\x9c\xda]": _arrow("gzip"),  # zlib, which this codec also reads
}
_DAMAGE: tuple[Any, ...] = (OSError, EOFError, isal_zlib.error, lzma.LZMAError, pa.ArrowInvalid)


class Content:
    """Read from start to end. Damage is an InputError that names the file."""

    def __init__(self, path: str, file: BinaryIO) -> None:
        self.path = path
        self.file = file
        head = file.read(HEADER_BYTES)
        file.seek(0)
        self._stream: Any = file
        if record_length(head) is None:  # a TFRecord file can start with any bytes, a compressor's included
            for magic, decompress in _DECOMPRESSORS.items():
                if re.match(magic, head):
                    self._stream = decompress(file)
        self.is_compressed = self._stream is not file
        if not self.is_compressed and len(head) < HEADER_BYTES and COMPRESSION_SUFFIX.search(path):
            raise InputError(f"{path} is cut short: it has only {len(head)} bytes; write or copy it again")

    def transcode(self, encoding: str) -> None:
        """Gives UTF-8 from here on."""
        if codecs.lookup(encoding).name not in ("utf-8", "utf-8-sig"):  # left alone, as values need not be valid
            self._stream = pa.transcoding_input_stream(pa.PythonFile(self._stream, "r"), encoding, "utf-8")

    def read(self, size: int) -> bytes:
        """Fewer than `size` bytes only at the end."""
        try:
            data: bytes = self._stream.read(size)
            while len(data) < size and (more := self._stream.read(size - len(data))):
                data += more
        except UnicodeError as error:
            raise InputError(f"{self.path} cannot be decoded: {error}; set input.encoding") from None
        except _DAMAGE as error:
            raise InputError(f"{self.path} is cut short or damaged ({error}); write or copy it again") from None
        return data


@contextmanager
def open_content(path: str) -> Iterator[Content]:
    try:
        file = storage.open_read(path)
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"{path} cannot be opened: {error.strerror or error}") from None
    with file:
        yield Content(path, file)


def read_head(path: str, size: int) -> bytes:
    with open_content(path) as content:
        return content.read(size)


@contextmanager
def open_text(path: str, encoding: str) -> Iterator[Content]:
    """The content as UTF-8, past any byte-order mark."""
    head = read_head(path, 4)
    with open_content(path) as content:
        if head.startswith(codecs.BOM_UTF8):
            content.read(len(codecs.BOM_UTF8))
        else:
            content.transcode(encoding or json.detect_encoding(head))
        yield content
