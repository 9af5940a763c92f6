"""Looking up the short texts that most cells of a binary table hold."""

import numpy as np

from rayising.arrays import Array, Integers
from rayising.kernels.jit import kernel

UNSEEN = 255


@kernel
def look_up(text: Array, offsets: Array, starts: Integers, columns: Integers, table: Array, codes: Array) -> bool:
    """Fill codes[i, j] from cell starts[i] + columns[j] of an Arrow string array; False if one is not in `table`.

    A cell of up to two bytes is its own index into the table. Two bytes are always loaded and then masked, so that
    -1 and 1 take no branch; `text` must have two bytes after the start of every cell.
    """
    for i in range(len(starts)):
        longest, highest = np.uint64(0), np.uint8(0)
        for j in range(len(columns)):
            cell = np.uint64(starts[i] + columns[j])
            at = np.uint64(offsets[cell])
            length = np.uint64(offsets[cell + np.uint64(1)]) - at
            pair = np.uint64(text[at]) | np.uint64(text[at + np.uint64(1)]) << np.uint64(8)
            code = table[pair & ((np.uint64(1) << ((length & np.uint64(3)) << np.uint64(3))) - np.uint64(1))]
            codes[i, j] = code
            longest, highest = max(longest, length), max(highest, code)
        if longest > 2 or highest == UNSEEN:
            return False
    return True
