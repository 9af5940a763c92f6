"""All randomness comes from (seed, purpose, index), never from a worker or an order of arrival."""

import secrets
from hashlib import blake2b

import numpy as np

from rayising.core.errors import InputError, check_count


def resolve_seed(seed: int | None) -> int:
    """The seed to use and to record: a fresh one for None, small enough for any JSON reader."""
    if seed is None:
        return secrets.randbits(53)
    if (checked := check_count("seed", seed, least=0)) >= 2**63:
        raise InputError(f"seed must be below 2**63, not {seed}.")
    return checked


def derive(seed: int, purpose: str, *index: int) -> int:
    """A 63-bit key for one purpose. It serves as a seed in its turn."""
    text = "/".join([str(int(seed)), purpose, *(str(int(i)) for i in index)])
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest()) >> 1


def numpy_generator(seed: int, purpose: str, *index: int) -> np.random.Generator:
    return np.random.Generator(np.random.PCG64(derive(seed, purpose, *index)))
