"""Bits from lists of cells, as long tables and sparse matrices hold them."""

from typing import NamedTuple

import numpy as np

from rayising.arrays import Array, Integers, Words
from rayising.data.samples import Samples
from rayising.io.samples.coding import OBSERVED, UP
from rayising.kernels.bits.packing import trimmed
from rayising.kernels.bits.scatter import set_bits


class ListedCells(NamedTuple):
    """Cell i is in row `rows[i]` and belongs to spin `spins[i]`. Both are within `shape`, which is (rows, spins)."""

    rows: Array
    spins: Array
    shape: tuple[int, int]

    def plane(self, chosen: Array) -> Words:
        """The bits of the chosen cells."""
        bits = np.zeros((self.shape[1], -(-self.shape[0] // 64)), np.uint64)
        set_bits(np.ascontiguousarray(self.rows, np.int32), np.ascontiguousarray(self.spins, np.int32), chosen, bits)
        return bits

    def count_by_spin(self) -> Integers:
        """The number of each spin's cells that are listed, once or more."""
        return np.asarray(np.bitwise_count(self.plane(np.ones(len(self.rows), bool))).sum(axis=1, dtype=np.int64))

    def has_repeats(self) -> bool:
        return bool(self.count_by_spin().sum() < len(self.rows))

    def samples(self, codes: Array, absent: Array) -> Samples:
        """The samples whose listed cells have these codes, and whose other cells have their spin's in `absent`."""

        def flagged(flag: int) -> Words:
            by_default = absent & flag != 0
            is_set = codes & flag != 0
            if not by_default.any():
                return self.plane(is_set)
            bits = self.plane(is_set != by_default[self.spins])
            return trimmed(np.invert(bits, out=bits, where=by_default[:, None]), self.shape[0])

        is_complete = np.bitwise_and.reduce(codes) & np.bitwise_and.reduce(absent) & OBSERVED
        return Samples(flagged(UP), self.shape[0], observed=None if is_complete else flagged(OBSERVED))
