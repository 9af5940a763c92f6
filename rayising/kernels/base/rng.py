"""Random bits for kernels: xoshiro256++ (Blackman and Vigna), seeded by SplitMix64 from a key and an index."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rayising.arrays import Words
from rayising.kernels.base.jit import cpu_has, helper
from rayising.kernels.base.simd import F32, I64, Code, Memory, Value, Variable, vector, vectorised

STREAMS = 8
"""Generators that a vector kernel advances side by side."""
_SURE_DIGITS = 11
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@helper
def _mix(word: np.uint64) -> np.uint64:
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@helper
def reseed(state: Words, key: int, index: int) -> None:
    """Fill `state` (4 words a stream) with the start of generator `index` under `key`."""
    start = _mix(_mix(np.uint64(key)) + np.uint64(index) * _GOLDEN)
    for i in range(len(state)):
        state[i] = _mix(start + np.uint64(i + 1) * _GOLDEN)


@helper
def generator(key: int, index: int) -> Words:
    """The state of one scalar generator, for `random_word`, `uniform` and `below`."""
    state = np.empty(4, np.uint64)
    reseed(state, key, index)
    return state


class Generator:
    """The generator inside vector code: loaded into registers, stepped there, and saved at the end."""

    def __init__(self, state: Memory, streams: int = STREAMS) -> None:
        self._state, self._streams = state, streams
        kind = vector(I64, streams) if streams > 1 else I64
        self._words = [Variable(state.load(kind, i * streams)) for i in range(4)]

    def next(self) -> Value:
        s0, s1, s2, s3 = (word.value for word in self._words)
        s2, s3 = s2 ^ s0, s3 ^ s1
        for word, value in zip(self._words, (s0 ^ s3, s1 ^ s2, s2 ^ (s1 << 17), s3.rotate(45)), strict=True):
            word.value = value
        return (s0 + (s3 ^ s1)).rotate(23) + s0

    def save(self) -> None:
        for i, word in enumerate(self._words):
            self._state.store(word.value, i * self._streams)


def bernoulli(code: Code, rng: Generator, digit_of: Callable[[Value], Value], n_digits: int, kind: Any) -> Value:
    """A vector of independent bits. `digit_of(d)` gives, in every bit, binary digit d of that bit's chance of 1.

    Each bit compares its own uniform number with its chance one digit at a time, which settles all 512 after about
    11 digits. A random bit says whether the two digits differ; if so, the chance's digit decides.
    """
    up, undecided, digit = code.zero(kind), Variable(code.constant(kind, -1)), code.zero(I64)

    def draw() -> Value:
        differs, before = rng.next().view(kind), undecided.value
        undecided.value &= ~differs
        return before & differs

    def settle(decided: Value) -> None:
        up.value |= decided & digit_of(digit.value)
        digit.value += 1

    def unsettled() -> Value:
        some = undecided.value.view(vector(I64, STREAMS)).reduce("or").popcount()
        return (some.like(0) < some) & (digit.value < n_digits)

    if cpu_has("avx512f"):
        with code.loop(0, _SURE_DIGITS):
            settle(draw())
    else:  # Sixteen registers hold the generator or what makes the digits, but not both.
        drawn = code.scratch(kind, _SURE_DIGITS)
        with code.loop(0, _SURE_DIGITS) as place:
            drawn.store(draw(), place * kind.count)
        with code.loop(0, _SURE_DIGITS) as place:
            settle(drawn.load(kind, place * kind.count))
    with code.while_(unsettled):
        settle(draw())
    return up.value


@vectorised
def _step(code: Code, state: Memory) -> Value:
    source = Generator(state, 1)
    word = source.next()
    source.save()
    return word


@helper
def random_word(state: Words) -> np.uint64:
    return np.uint64(_step(state))


@helper
def uniform(state: Words) -> float:
    """A uniform number in [0, 1) with 53 random bits."""
    return float(np.int64(random_word(state) >> np.uint64(11))) * 2.0**-53


@helper
def below(state: Words, stop: int) -> int:
    """A uniform integer in [0, stop), with a relative bias under stop / 2**53."""
    return int(uniform(state) * stop)


def odd_below_2_31(random: Value) -> Value:
    """A uniform float32 from each 32 random bits. It is never 0."""
    return ((random >> 1) | 1).convert("sitofp", F32)
