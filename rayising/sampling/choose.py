"""Choosing a sampler, component by component. Each route takes the components that it can vouch for."""

import copy
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from rayising.arrays import Integers
from rayising.core.errors import MixingError
from rayising.core.model import IsingModel
from rayising.sampling.certified import certified_part
from rayising.sampling.diagnosed import clustered_part, tempered_part, unchecked
from rayising.sampling.elimination import eliminated_part, out_of_reach
from rayising.sampling.from_the_past import coalesced_part
from rayising.sampling.glauber import Sampler
from rayising.sampling.parts import Part, described, joined
from rayising.sampling.pruned import pruned_part
from rayising.sampling.structure import cached, clip_fields, restricted

Route: TypeAlias = Callable[[IsingModel], Part | None]

METHODS = ("auto", "exact", "elimination", "cftp", "glauber", "diagnosed", "swendsen-wang", "tempering")
CHAINS = ("glauber", "swendsen-wang", "tempering")
"""The methods that can run for a given number of sweeps."""
BUDGET = 120.0
"""The nominal seconds that each diagnosed method gets for its trials, unless the user says otherwise."""
_COMPARABLE = 1.25
"""How much more an exact row may cost than a certified one, and still be preferred."""
_FEW_ENTRIES = 2**21
_MOST_ENTRIES = 2**27
"""Table entries that take no time to speak of, and that are worth it where no other route is as sure."""
_OBSTACLES = {
    "exact": f"{out_of_reach(_MOST_ENTRIES)}, and coupling from the past does not coalesce",
    "elimination": out_of_reach(_MOST_ENTRIES),
    "cftp": "coupling from the past does not coalesce",
    "glauber": "Dobrushin's condition fails, so no number of Glauber sweeps is known to be enough",
}


class _Cover(NamedTuple):
    """The parts found so far, the spins that are left, and why routes gave those up."""

    parts: tuple[Part, ...]
    left: Integers
    failures: tuple[str, ...] = ()


def _warm_part(model: IsingModel) -> Part | None:
    """Certified Glauber, or coupling from the past on the same spins where that costs little more."""
    certified = certified_part(model)
    if certified is None:
        return None
    exact = coalesced_part(restricted(model, certified.spins), max_cost=_COMPARABLE * certified.sampler.cost)
    if exact and len(exact.spins) == len(certified.spins):
        return exact._replace(spins=certified.spins)
    return certified


def _pruned_part(model: IsingModel) -> Part | None:
    """A sampler that prunes the model first, where that pays.

    Pruning makes equal couplings unequal, so the bit-sliced kernel on the whole model may be faster still.
    """

    def whole_core(core: IsingModel) -> Part | None:
        cover = _cover(core, [route for route in _TRUSTED if route is not _pruned_part])
        return None if len(cover.left) else cover.parts[0]

    if (part := pruned_part(model, whole_core)) and np.ptp(abs(model.couplings.data)) == 0:
        rival = certified_part(model)
        if rival and len(rival.spins) == model.n_spins and _COMPARABLE * rival.sampler.cost < part.sampler.cost:
            return rival
    return part


_small_part, _narrow_part = (partial(eliminated_part, budget=entries) for entries in (_FEW_ENTRIES, _MOST_ENTRIES))
_TRUSTED: tuple[Route, ...] = (
    _small_part,
    _pruned_part,
    _warm_part,
    partial(coalesced_part, max_sweeps=128),
    _narrow_part,
    coalesced_part,
)
"""In rising order of what it costs to set them up and to draw from them."""


def _routes(method: str, budget: float) -> Iterable[Route]:
    """The routes that a method may take, in order. For "auto", these follow the exact and certified ones."""
    clustered, tempered = (partial(route, budget=budget * 1e9) for route in (clustered_part, tempered_part))
    routes: dict[str, Iterable[Route]] = {
        "exact": (_narrow_part, coalesced_part),
        "elimination": (_narrow_part,),
        "cftp": (coalesced_part,),
        "glauber": (certified_part,),
        "swendsen-wang": (partial(clustered, frustrated_too=True),),
        "tempering": (tempered,),
    }
    return routes.get(method, (clustered, tempered))


def _cover(model: IsingModel, routes: Iterable[Route], so_far: _Cover | None = None) -> _Cover:
    """Offer each route in turn the spins that have no sampler yet. Once none is left, the parts are joined."""
    parts, left, failures = so_far or _Cover((), np.arange(model.n_spins))
    if len(left):
        model = clip_fields(model)
    for route in routes:
        try:
            if len(left) and (part := route(restricted(model, left))):
                parts = (*parts, part._replace(spins=left[part.spins]))
                left = np.delete(left, part.spins)
        except MixingError as failure:
            failures += (str(failure),)
    if not len(left):
        parts = (joined(list(parts)),)
    return _Cover(parts, left, failures)


def _trusted(model: IsingModel) -> _Cover:
    return cached(model, "trusted", lambda: _cover(model, _TRUSTED))


def _handed_out(cover: _Cover) -> tuple[Sampler, dict[str, Any]]:
    return cover.parts[0].sampler, copy.deepcopy(cover.parts[0].info)


def trusted_sampler(model: IsingModel) -> tuple[Sampler, dict[str, Any]] | None:
    """An exact or certified sampler and its info, or None if some component has neither."""
    cover = _trusted(model)
    return None if len(cover.left) else _handed_out(cover)


def checked_sampler(model: IsingModel, method: str, budget: float) -> tuple[Sampler, dict[str, Any]]:
    """A sampler that can vouch for its draws. Each diagnosed chain gets `budget` nominal seconds for its trials."""

    def work() -> _Cover:
        return _cover(model, _routes(method, budget), _trusted(model) if method == "auto" else None)

    cover = cached(model, (method, budget), work)
    if not len(cover.left):
        return _handed_out(cover)
    advice = 'Use method="auto"' if method in _OBSTACLES else f"Raise budget= from {budget:g} or warm the model"
    forced = method if method in CHAINS else "tempering"
    raise MixingError(
        f"No trustworthy draws for {len(cover.left):,} of the model's {model.n_spins:,} spins: "
        f"{'; '.join(cover.failures) or _OBSTACLES[method]}. "
        f'{advice}, or take unchecked draws with method="{forced}" and sweeps=.'
    )


def unchecked_sampler(model: IsingModel, method: str, sweeps: int) -> tuple[Sampler, dict[str, Any]]:
    """One of CHAINS, run for exactly `sweeps` sweeps from a random start."""
    sampler = cached(model, (method, "sweeps", sweeps), lambda: unchecked(clip_fields(model), method, sweeps))
    return sampler, described(method, "unchecked", sweeps)
