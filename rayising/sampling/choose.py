"""Choosing a sampler, component by component."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from rayising.arrays import Words
from rayising.sampling.certified import certified_part
from rayising.sampling.elimination import eliminated_part
from rayising.sampling.glauber import Sampler
from rayising.sampling.structure import Part, remembered, restricted, tamed
from rayising.values.keys import derive
from rayising.values.model import IsingModel

Route: TypeAlias = Callable[[IsingModel], Part | None]
"""Takes the components that it can vouch for."""

GUARANTEES = ("exact", "certified", "diagnosed", "unchecked")
_TRUSTED: tuple[Route, ...] = (
    partial(eliminated_part, budget=2**21),
    certified_part,
    partial(eliminated_part, budget=2**27),
)


@dataclass(frozen=True)
class Joined:
    """Samplers for disjoint sets of components, side by side."""

    parts: tuple[Part, ...]

    @property
    def cost(self) -> float:
        return sum(part.sampler.cost for part in self.parts)

    def draw(self, key: int, words: range) -> Words:
        out = np.empty((sum(len(part.spins) for part in self.parts), len(words)), np.uint64)
        for index, part in enumerate(self.parts):
            out[part.spins] = part.sampler.draw(derive(key, "part", index), words)
        return out


def _cover(model: IsingModel) -> tuple[Sampler, dict[str, Any]] | None:
    model = tamed(model)
    left, parts = np.arange(model.n_spins), []
    for route in _TRUSTED:
        if len(left) and (part := route(restricted(model, left))):
            parts.append(part._replace(spins=left[part.spins]))
            left = np.delete(left, part.spins)
    return None if len(left) else _joined(parts)


def _joined(parts: list[Part]) -> tuple[Sampler, dict[str, Any]]:
    if len(parts) == 1:
        return parts[0].sampler, parts[0].info
    return Joined(tuple(parts)), {
        "method": "+".join(dict.fromkeys(part.info["method"] for part in parts)),
        "guarantee": max((part.info["guarantee"] for part in parts), key=GUARANTEES.index),
        "sweeps": max(part.info["sweeps"] or 0 for part in parts) or None,
        "diagnostics": {"parts": [{"n_spins": len(part.spins), **part.info} for part in parts]},
    }


def trusted_sampler(model: IsingModel) -> tuple[Sampler, dict[str, Any]] | None:
    """An exact or certified sampler and its info, or None if some component has neither."""
    found = remembered(model, "trusted", lambda: _cover(model))
    return found and (found[0], dict(found[1]))
