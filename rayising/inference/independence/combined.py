"""The default independence test: the largest pair, the sum of squares, the plain sum and the top eigenvalue."""

import math
from dataclasses import replace

import numpy as np

from rayising.core.errors import some
from rayising.data.rereadable import held_if_small
from rayising.data.source import Source
from rayising.data.views import take_spins
from rayising.inference.independence.localization import screen_pairs
from rayising.inference.independence.permutation import (
    permutation_test,
    resampled_rows,
    route_for,
)
from rayising.inference.independence.selection import selected_spins
from rayising.inference.independence.stratified import one_pass_within_strata, screen_within_strata
from rayising.inference.question import Question
from rayising.kernels.pairs.top_k import FEWEST_ROWS
from rayising.scan.margins import Scannable
from rayising.stats.cumulants import Shape, squares_shape, sum_shape
from rayising.stats.evidence import Component, Evidence, combine_components, combine_tests
from rayising.stats.routes import SETTLED

_SELECTED = (
    "Who has a value for {} depends on other spins. The two sets of spins were tested apart, and the pairs between "
    "them one by one."
)


def combined_test(data: Source, question: Question) -> Evidence:
    """Test all spins together, unless some are observed only in rows that others select."""
    data = held_if_small(data)
    selected = selected_spins(data)
    if not selected.any():
        return _by_route(data, question, question.method.name)
    if selected.all():
        return _by_route(data, question, "one-pass")
    strongest, _ = screen_pairs(Scannable(data)) if data.strata is None else screen_within_strata(data)
    parts = []
    for ending, spins in ((" of the selected spins", selected), (" of the other spins", ~selected)):
        if spins.sum() > 2:
            own = take_spins(data, np.flatnonzero(spins))
            method = "one-pass" if selected_spins(own).any() else question.method.name
            parts.append(_by_route(own, question, method).renamed(ending))
    grounds = {name: getattr(strongest, name) for name in ("witnesses", "effect", "effect_name")}
    evidence = combine_tests([strongest, *parts], **grounds)
    route = "resampling" if evidence.n_resamples else "one-pass"
    note = _SELECTED.format(some(data.labels[u] for u in np.flatnonzero(selected)))
    return replace(evidence, route=route, calibration="approximate").noting(note)


def _by_route(data: Source, question: Question, method: str) -> Evidence:
    """Resample while that is cheap, and take one pass over the pairs beyond."""
    route = route_for(method, data, question)
    if route.name == "one-pass":
        return one_pass_test(data) if data.strata is None else one_pass_within_strata(data)
    if data.strata is not None:
        return permutation_test(data, question, route=route)
    data = resampled_rows(data)
    strongest, _ = screen_pairs(Scannable(data))
    if route.is_settled_by(strongest.pvalue, question.alpha):
        return strongest.noting(SETTLED)
    # Exact tails name a pair more sharply than the resamples' maxima, whose p-values stop at 1 / draws.
    return permutation_test(data, question, screened=strongest).sharpened(strongest.pvalue)


def one_pass_test(source: Source) -> Evidence:
    """Exact tails for the largest pair, and three exact cumulants for each sum."""
    data = Scannable(source)
    strongest, sums = screen_pairs(data)
    live = data.margins.rarer > 0
    ones, total = (counts[live] for counts in data.margins)
    k = source.n_samples if len(total) > 1 else 0
    if source.has_missing:
        # The variances are added up pair by pair. The skewness goes as 1 / rows, so it is that of their harmonic mean.
        k = round(sums.square_variance / sums.variance_by_rows) if sums.variance_by_rows > 0 else 0
    if k < FEWEST_ROWS:
        return strongest
    rates = np.clip(ones / total, 1 / k, 1 - 1 / k)
    squares = squares_shape(rates, data.margins.weights[live], k)
    plain = sum_shape(rates, k, math.copysign(1, sums.deviations))
    if source.has_missing:
        # Where missing cells leave fewer pairs than there would be, their sum is more skewed.
        fewer = math.sqrt(max(1.0, squares.variance / max(sums.square_variance, 1e-12)))
        squares = Shape(sums.square_variance, squares.skewness * fewer)
        plain = Shape(sums.variance, plain.skewness * fewer)
    components = [
        *strongest.components,
        Component("squares", sums.squares, squares.tail(sums.squares)),
        # Overlaps are whole numbers, hence the half.
        Component("sum", sums.deviations, min(1.0, 2 * plain.tail(abs(sums.deviations) - 0.5))),
    ]
    grounds = {name: getattr(strongest, name) for name in ("witnesses", "effect", "effect_name")}
    return combine_components(components, calibration="approximate", route="one-pass", **grounds)
