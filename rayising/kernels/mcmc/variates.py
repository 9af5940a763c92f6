"""Logistic and exponential random numbers in base 2, from IEEE float32 arithmetic alone."""

from rayising.kernels.base.rng import Generator, odd_below_2_31
from rayising.kernels.base.simd import F32, I32, Code, Memory, Value, vector, vectorised

LANES = 16
_INTEGERS = vector(I32, LANES)
_SERIES = tuple(2.8853900817779268 / power for power in (9, 7, 5, 3, 1))  # 2 atanh(z) / ln 2


def _log2_ratio(top: Value, bottom: Value) -> Value:
    """log2(top / bottom) for top >= bottom > 0, by a short series once a power of two has brought them close."""
    doublings = (top.view(_INTEGERS) - bottom.view(_INTEGERS) + 2**22) >> 23
    near = (bottom.view(_INTEGERS) + (doublings << 23)).view(top.kind)
    z = (top - near) / (top + near)
    square = z * z
    series = z.like(_SERIES[0])
    for coefficient in _SERIES[1:]:
        series = series * square + coefficient
    return series * z + doublings.convert("sitofp", F32)


def logistic(source: Generator) -> Value:
    """LANES numbers, each below t with probability 1 / (1 + 2**-t)."""
    random = source.next().view(_INTEGERS)
    rarer = odd_below_2_31(random)
    size = _log2_ratio(rarer.like(2.0**32) - rarer, rarer)
    return (size.view(_INTEGERS) ^ (random << 31)).view(size.kind)


@vectorised
def fill_logistic(code: Code, state: Memory, out: Memory, size: Value) -> None:
    """`out` is float32, with room for `size` rounded up to LANES."""
    source = Generator(state)
    with code.loop(0, size, LANES) as at:
        out.store(logistic(source), at)
    source.save()


@vectorised
def fill_exponential(code: Code, state: Memory, out: Memory, size: Value) -> None:
    """As `fill_logistic`, with numbers that are above t with probability 2**-t."""
    source = Generator(state)
    with code.loop(0, size, LANES) as at:
        uniform = odd_below_2_31(source.next().view(_INTEGERS))
        out.store(_log2_ratio(uniform.like(2.0**31), uniform), at)
    source.save()
