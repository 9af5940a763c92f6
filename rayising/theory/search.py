"""The least number of samples at which a guarantee holds."""

from collections.abc import Callable

from rayising.core.errors import InputError


def least(suffices: Callable[[int], bool], tried: range, advice: str) -> int:
    """The first of `tried` that suffices, for a condition that then holds for good. `bisect` stops at 2**63."""
    low = tried.start - 1
    high = tried.stop
    if not suffices(high):
        raise InputError(f"This guarantee needs more than {high:.0e} samples. {advice}")
    while high - low > 1:
        middle = (low + high) // 2
        if suffices(middle):
            high = middle
        else:
            low = middle
    return high
