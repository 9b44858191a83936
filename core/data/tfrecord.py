"""Finds the records of a TFRecord file, and hands them to TensorFlow a run at a time.

tf.data's reader loads a record before its size can be refused, cannot bound a batch in bytes, takes some truncated
files in silence and cannot read every store. So the records' bounds are found here, as arrays, and TensorFlow cuts them
out of the block: no record becomes a Python object.
"""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..arrays import Array
from ..errors import InputError
from .checksums import FOOTER_BYTES, HEADER_BYTES, first_damaged, lengths_match, record_length, words_of
from .options import oversized
from .request import ReadRequest, Share
from .runs import Run, read_runs
from .streams import open_content

_FRAME_BYTES = HEADER_BYTES + FOOTER_BYTES
_SEARCH_BYTES = 256 << 10  # at a time, to stay in the processor's cache


def read_records(path: str, request: ReadRequest, share: Share, limit: int) -> Iterator[tuple[Run, Any]]:
    """Each run, with its records as a string tensor."""
    with open_content(path) as content:
        for run in read_runs(content, functools.partial(find_records, path, limit), request, share):
            if (row := first_damaged(run.data, run.splits)) is not None:
                raise _damaged(path, run.first_row + row, "the record does not match its checksum")
            yield run, cut_strings(run.data, run.splits[:-1] + HEADER_BYTES, np.diff(run.splits) - _FRAME_BYTES)


def cut_strings(data: memoryview, starts: Array, lengths: Array) -> Any:
    import tensorflow as tf

    block = tf.constant([bytes(data)], tf.string)  # in a list, since bare bytes are inspected as a sequence
    return tf.strings.substr(block, starts.astype(np.int64), lengths.astype(np.int64))


def find_records(path: str, limit: int, data: bytes, at_end: bool, first_row: int) -> Array:
    starts, lengths = _find_headers(data)
    whole = (starts + lengths + _FRAME_BYTES <= len(data)) & (lengths <= limit)
    starts, ends = starts[whole], (starts + lengths + _FRAME_BYTES)[whole]
    # Each record leads to the next. A header off that chain lies inside a record, as where one holds a TFRecord file.
    breaks = np.flatnonzero(ends != np.append(starts[1:], -1))
    chain, end, position = [np.zeros(1, np.int64)], 0, first_row
    while len(data) - end >= HEADER_BYTES:
        first = np.searchsorted(starts, end)
        if first < len(starts) and starts[first] == end:
            chain.append(ends[first : breaks[np.searchsorted(breaks, first)] + 1])
        elif (length := record_length(data[end : end + HEADER_BYTES])) is None:
            raise _damaged(path, position, "no TFRecord header is where one should be")
        elif length > limit:
            raise oversized(f"{path}, row {position + 1}", limit)
        elif end + length + _FRAME_BYTES > len(data):
            break
        else:  # the search misses the one length whose checksum is zero
            chain.append(np.array([end + length + _FRAME_BYTES]))
        end, position = int(chain[-1][-1]), position + len(chain[-1])
    if at_end and end < len(data):
        raise _damaged(path, position, "the file ends inside this record")
    return np.concatenate(chain)


def _find_headers(data: bytes) -> tuple[Array, Array]:
    """The start and length of everything that could be a header."""
    # A length's upper four bytes are zero, and its checksum is not.
    octets, found = np.frombuffer(data, np.uint8), []
    for offset in range(0, len(data) + 1, _SEARCH_BYTES):
        zero = octets[offset : offset + _SEARCH_BYTES + HEADER_BYTES - 1] == 0
        two_zeros = zero[:-1] & zero[1:]
        four_zeros = two_zeros[:-2] & two_zeros[2:]
        found.append(offset + np.flatnonzero(four_zeros[4:-4] > four_zeros[8:]))
    starts = np.concatenate(found)
    words = words_of(data)
    lengths = words[starts]
    valid = lengths_match(lengths, words[starts + 8])
    return starts[valid], lengths[valid].astype(np.int64)


def _damaged(path: str, position: int, problem: str) -> InputError:
    return InputError(f"{path}, row {position + 1}: {problem}; it is cut short or damaged, so write or copy it again")
