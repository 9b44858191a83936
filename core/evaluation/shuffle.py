"""How finely the work after scoring is divided. It moves no result but an area, within its bound."""

import math
from dataclasses import dataclass

import numpy as np

from ..slicing.membership import Membership

_SLICES_PER_BLOCK = 16_384
_DATA_BYTES_PER_BLOCK = 2 << 30
_DATA_BYTES_PER_QUERY_PARTITION = 32 << 20
_TELLING_BLOCK = 1000  # slices; chance never deals a block this large twice its share


@dataclass(frozen=True)
class Shuffle:
    blocks: int  # slices are merged and finished in this many groups
    salts: int  # each block is first merged in this many parts, since every worker feeds the overall slice
    query_partitions: int

    @classmethod
    def sized(cls, slices: int, data_bytes: int, workers: int) -> "Shuffle":
        wanted = max(math.ceil(slices / _SLICES_PER_BLOCK), math.ceil(data_bytes / _DATA_BYTES_PER_BLOCK), workers)
        return cls(
            # A floor, as the first rows of sorted data show few of its slices. Empty blocks cost nothing.
            blocks=min(wanted, max(slices, 64), 1024),
            salts=math.isqrt(workers),
            query_partitions=min(max(math.ceil(data_bytes / _DATA_BYTES_PER_QUERY_PARTITION), workers), 4096),
        )

    def fewest_slices(self, in_one_block: int) -> int:
        """How many there must be in all blocks, so that a job past the limit stops before it writes them."""
        return in_one_block * max(self.blocks // 2, 1) if in_one_block > _TELLING_BLOCK else in_one_block


def estimate_slices(sample: Membership) -> int:
    """Chao's estimate: slices seen once, against those seen twice, tell how many were not seen."""
    sizes = np.bincount(sample.slices)
    once, twice = int((sizes == 1).sum()), int((sizes == 2).sum())
    return sample.count + once * (once - 1) // (2 * twice + 2)
