"""The symmetric KL divergence between two Ising models is (errors in the parameters) . (deviations in the moments).

Regressions give the errors on the model's own terms, and the `remainder` those of all other pairs. A pair that stands
out there joins the regressions, since they also hold where an error is large.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from rayising.arrays import Array, Floats, Integers
from rayising.core.errors import InputError, Refusal
from rayising.core.model import IsingModel
from rayising.core.seeds import derive
from rayising.data.rereadable import stored
from rayising.inference.distance.deviations import Deviations
from rayising.inference.distance.rare import RareTerms
from rayising.inference.distance.regressions import Regressions
from rayising.inference.distance.remainder import SIDE, Tiles, remainder
from rayising.inference.distance.terms import Terms
from rayising.inference.identity.residuals import Conditionals
from rayising.inference.identity.strongest import strongest_scores
from rayising.stats.folds import RowFolds
from rayising.stats.quadratic import Folded, Quadratic, products

MAX_INFORMATION = 2**25
"""The most entries that the spins' information matrices may have together: 320 spins with all their pairs."""
ROWS_PER_TERM = 5
"""The fewest rows for each term of a spin's regression."""
_ROWS_PER_ADDED_TERM = 10
_MAX_SATURATED_SPINS = 128
_MOST_ROUNDS = 4
_SCREENED = 0.05
_WRONGLY_NAMED = 0.01
"""About the probabilities that any pair is fitted, and that any is named as lacking, by chance alone."""
SHOWN = 1e-3
"""The p-value at which the remainder counts as shown to be there."""


class Scaling(NamedTuple):
    """For a fitted temperature: the model as it was given, and the variance of its energy in the data."""

    model: IsingModel
    energy_variance: float


@dataclass(frozen=True)
class Estimates:
    regressed: Quadratic
    """The part of the distance that lies in the regressions' terms."""
    remainder: Quadratic
    total: Quadratic
    share_of_pairs: float
    """Of the pairs outside the regressions, the share that was visited."""
    rare: RareTerms
    field_squares: Quadratic
    coupling_squares: Quadratic | None
    """The mean squared errors in the model's fields, and on its edges."""
    lacking: tuple[Integers, Integers, Floats]
    """The couplings that the model clearly lacks."""
    factor_change: float
    """With a `Scaling`, what to add to the factor on the model to reach the least distance."""


def n_folds_for(model: IsingModel, n_samples: int) -> int:
    """More folds tell the errors better, and cost more for each pair."""
    most = 64 if model.n_spins <= SIDE // 2 else 16
    return int(np.clip(2 ** int(math.log2(max(n_samples / 8, 1))), 8, most))


def checked_terms(model: IsingModel, n_samples: int) -> Terms:
    terms = Terms.of(model.n_spins, *model.edges[:2])
    if terms.blocks[-1] > MAX_INFORMATION:
        raise InputError(
            f"The model is too dense for a distance: the squares of its spins' degrees add up to {terms.blocks[-1]:,}, "
            f"past the limit of {MAX_INFORMATION:,}. The identity test without a tolerance takes it."
        )
    if n_samples < (needed := ROWS_PER_TERM * max(int(terms.sizes.max()), 8)):
        raise Refusal(f"A distance from this model needs {needed:,} rows, but the data have {n_samples:,}.")
    return terms


def estimate(
    deviations: Deviations, model: IsingModel, own: Terms, scaling: Scaling | None, nanoseconds: float
) -> Estimates:
    """`own` are the model's terms. The pairs outside them may take `nanoseconds`, or as long as a few scans."""
    rows = deviations.rows
    tiles = Tiles.within(nanoseconds, own.n_spins, rows.n_samples, rows.seed)
    fits, moments, others, clear = _with_lacking_pairs(deviations, model, own, tiles)
    terms = fits.terms
    joining = fits.joining
    by_spin = fits.folded(rows)
    errors = Folded(joining @ by_spin.value, (joining @ by_spin.influences.T).T)
    factor_change = 0.0
    if scaling is not None:
        errors, factor_change = _at_best_factor(errors, moments, terms.values(scaling.model)[terms.once], scaling)

    inner = products(errors, moments)
    keys = _keys(terms)
    is_field = ~terms.is_pair[terms.once]
    on_edges = np.isin(keys, _keys(own)) & ~is_field
    rest = _summed(others, rows)
    overfit = _overfit(rest, terms, rows.n_samples)
    rare = RareTerms.of(fits, moments, rows.n_samples)
    regressed = _summed(inner, rows)
    # A rare term varies as much as any other, though its folds may all agree.
    unseen = 2 * rare.faint.sum() / rows.n_samples**2 + rare.prior_variance
    if rows.batches is not None:
        # What the corrections leave is of the order of the plain product's bias times a spin's leverage.
        unseen += (4 * regressed.bias**2 / terms.n_spins) ** 2
    total = _corrected(_summed(inner + others, rows), overfit, tiles.share)
    return Estimates(
        regressed=regressed.widened(unseen),
        remainder=_corrected(rest, overfit, tiles.share),
        total=total.widened(unseen),
        share_of_pairs=tiles.share,
        rare=rare,
        field_squares=_mean_square(errors, is_field, rare, rows),
        coupling_squares=_mean_square(errors, on_edges, rare, rows) if on_edges.any() else None,
        lacking=_still_clear(errors, keys, clear, terms.n_spins),
        factor_change=factor_change,
    )


class _Fitted(NamedTuple):
    fits: Regressions
    moments: Folded
    others: Floats
    """The remainder's `products`."""
    clear: Integers
    """(2, pairs): those that stood out."""


def _with_lacking_pairs(deviations: Deviations, model: IsingModel, terms: Terms, tiles: Tiles) -> _Fitted:
    """Fit, and fit again with the pairs that then stand out. If much is lacking, few spins get all their pairs."""
    rows = deviations.rows
    clear = np.empty((2, 0), np.int64)
    for rounds_left in reversed(range(_MOST_ROUNDS)):
        fits = Regressions.fitted(rows, terms, terms.values(model))
        if tiles.share < 1 and rounds_left:
            added = _affordable(terms, _screened(fits, rows), rows.n_samples)
            if added.size:
                clear = np.hstack([clear, added])
                terms = terms.with_pairs(*added)
                continue
        moments = deviations.of_terms(terms)
        if len(terms) == terms.n_spins**2:
            return _Fitted(fits, moments, np.zeros((rows.n_folds + 1,) * 2), clear)
        others, u, v, _ = remainder(fits, deviations, fits.joining.T @ moments.value, tiles)
        added = _affordable(terms, np.array([u, v]), rows.n_samples)
        clear = np.hstack([clear, added])
        widespread = added.shape[1] > terms.n_spins // 2 or (not added.size and _summed(others, rows).above(0) < SHOWN)
        if widespread and _can_saturate(terms.n_spins, rows.n_samples):
            terms = Terms.of(terms.n_spins, *np.triu_indices(terms.n_spins, 1))
        elif added.size:
            terms = terms.with_pairs(*added)
        else:
            break
    return _Fitted(fits, moments, others, clear)


def _screened(fits: Regressions, rows: RowFolds) -> Integers:
    """(2, pairs): those outside the regressions that the identity test's scan of all pairs holds against their fit."""
    fitted = fits.model()
    conditionals = Conditionals.of(fitted)
    moved = conditionals.moved(rows.source, (1, 1), derive(rows.seed, "screen"))
    found, _, _ = strongest_scores(conditionals, fitted, rows.source, partial(stored, moved))
    found = found.take((found.v >= 0) & (found.pvalue < _SCREENED))
    return np.array(found[:2])[:, ~np.isin(found.u * (fitted.n_spins + 1) + found.v, _keys(fits.terms))]


def _keys(terms: Terms) -> Integers:
    return terms.owners[terms.once] * (terms.n_spins + 1) + terms.partners[terms.once]


def _summed(inner: Floats, rows: RowFolds) -> Quadratic:
    return Quadratic.of(inner, rows.shares, ordered=rows.ordered)


def _mean_square(errors: Folded, among: Array, rare: RareTerms, rows: RowFolds) -> Quadratic:
    """Over those of the terms that the rows can tell."""
    told = among & ~rare.faint
    if not told.any():
        return Quadratic(0.0, math.inf, 0.0)
    some = Folded(errors.value[told], errors.influences[:, told])
    return _summed(products(some, some) / len(some.value), rows)


def _can_saturate(n_spins: int, n_samples: int) -> bool:
    return n_spins <= _MAX_SATURATED_SPINS and n_samples >= _ROWS_PER_ADDED_TERM * n_spins


def _affordable(terms: Terms, pairs: Integers, n_samples: int) -> Integers:
    """The first of the pairs (2, pairs) that leave each regression enough rows, and no more than double its terms."""
    most = min(n_samples // _ROWS_PER_ADDED_TERM, math.isqrt(MAX_INFORMATION // terms.n_spins))
    room = np.minimum(most - terms.sizes, np.maximum(terms.sizes, 4)).tolist()
    taken = []
    for u, v in pairs.T.tolist():
        if room[u] > 0 and room[v] > 0:
            room[u] -= 1
            room[v] -= 1
            taken.append((u, v))
    return np.array(taken, np.int64).reshape(-1, 2).T


def _at_best_factor(errors: Folded, moments: Folded, direction: Floats, scaling: Scaling) -> tuple[Folded, float]:
    """The errors without their part along the model itself: one Newton step in the temperature."""
    variance = max(scaling.energy_variance, 1e-12)
    change = Folded(np.array([moments.value @ direction]), moments.influences @ direction[:, None]).times(1 / variance)
    return errors.minus(change.times(direction)), float(change.value[0])


def _overfit(rest: Quadratic, terms: Terms, n_samples: int) -> float:
    """Residuals of one fit carry a little of every fold, so each pair is too large by its own bias squared.

    That counts once for the intercepts, and again for what two spins' partners have in common by chance.
    """
    n_pairs = (terms.n_spins**2 - len(terms)) / 2
    return rest.bias**2 / max(n_pairs, 1) * float(1 + (terms.sizes.mean() - 1) ** 2 / n_samples)


def _corrected(found: Quadratic, overfit: float, share_of_pairs: float) -> Quadratic:
    """The correction is rough, so a quarter of it also counts as an error.

    Visiting a share of the pairs adds a variance that no fold shows. Pairs with a z of 3 would triple the `unit`.
    """
    unit = found.unit * (3 - 2 * share_of_pairs)
    return replace(found, estimate=found.estimate - overfit, noise=found.noise + (overfit / 4) ** 2, unit=unit)


def _still_clear(errors: Folded, keys: Integers, pairs: Integers, n_spins: int) -> tuple[Integers, Integers, Floats]:
    """Of the pairs that once stood out, those that still do given all the others, largest first."""
    places = np.flatnonzero(np.isin(keys, pairs[0] * (n_spins + 1) + pairs[1]))
    variances = (errors.influences[:, places] ** 2).sum(axis=0)
    places = places[errors.value[places] ** 2 > ndtri(_WRONGLY_NAMED / n_spins**2) ** 2 * variances]
    places = places[np.argsort(-abs(errors.value[places]), kind="stable")]
    u, v = np.divmod(keys[places], n_spins + 1)
    return u, v, errors.value[places]
