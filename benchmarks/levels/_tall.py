"""Lower limits, under which a few thousand rows take the routes of many millions."""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch


@contextmanager
def as_if_tall(part=2**11, cells=2**14):
    """Regressions whose tables would have more `cells` run on parts of at most so many rows."""
    limits = {
        "data.ranges.SMALL_BYTES": 0,
        "data.ranges.MAX_STRIP_ROWS": 2**11,
        "inference.network.groups.MOST_HELD_ROWS": 2**10,
        "inference.network.groups.SAMPLED_ROWS": 2**9,
        "inference.network.saturated._MAX_TABLE_CELLS": 2**14,
        "inference.network.fits.MOST_CELLS": cells,
        "inference.network.fits.LONGEST_PART": part,
    }
    with ExitStack() as stack:
        for name, value in limits.items():
            stack.enter_context(patch(f"rayising.{name}", value))
        yield


def when_tall(errors, seed, **limits):
    with as_if_tall(**limits):
        return errors(seed)
