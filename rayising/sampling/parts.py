"""Samplers for some of a model's components, and how they are put side by side."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rayising.arrays import Integers, Words
from rayising.core.seeds import derive
from rayising.sampling.glauber import Sampler, rows_at_once

_GUARANTEES = ("exact", "certified", "diagnosed")


class Part(NamedTuple):
    """A sampler for some whole components of a model, with their spins in rising order."""

    spins: Integers
    sampler: Sampler
    info: dict[str, Any]


def described(method: str, guarantee: str, sweeps: int | None, **diagnostics: Any) -> dict[str, Any]:
    """What `Samples.info` says of a sampler."""
    return {"method": method, "guarantee": guarantee, "sweeps": sweeps, "diagnostics": diagnostics}


@dataclass(frozen=True)
class _Joined:
    parts: tuple[Part, ...]

    @property
    def cost(self) -> float:
        return sum(part.sampler.cost for part in self.parts)

    @property
    def alignment(self) -> int:
        return rows_at_once(max((part.sampler for part in self.parts), key=lambda sampler: sampler.cost))

    def draw(self, key: int, words: range) -> Words:
        out = np.empty((sum(len(part.spins) for part in self.parts), len(words)), np.uint64)
        for index, part in enumerate(self.parts):
            out[part.spins] = part.sampler.draw(derive(key, "part", index), words)
        return out


def joined(parts: list[Part]) -> Part:
    """Parts that cover a model, as one with the weakest of their guarantees."""
    if len(parts) == 1:
        return parts[0]
    info = described(
        "+".join(dict.fromkeys(method for part in parts for method in part.info["method"].split("+"))),
        max((part.info["guarantee"] for part in parts), key=_GUARANTEES.index),
        max(part.info["sweeps"] or 0 for part in parts) or None,
        parts=[{"n_spins": len(part.spins), **part.info} for part in parts],
    )
    return Part(np.arange(sum(len(part.spins) for part in parts)), _Joined(tuple(parts)), info)
