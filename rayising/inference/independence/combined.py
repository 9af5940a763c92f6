"""The default independence test: the largest pair, the sum of squares, the plain sum and the top eigenvalue."""

import math

import numpy as np

from rayising.data.loading import load
from rayising.data.source import Source
from rayising.inference.independence.localization import screen_pairs
from rayising.inference.independence.permutation import (
    check_spins,
    permutation_test,
    route_for,
)
from rayising.inference.independence.stratified import one_pass_within_strata
from rayising.inference.question import Question
from rayising.scan.margins import Scannable
from rayising.stats.cumulants import Shape, squares_shape, sum_shape
from rayising.stats.evidence import Component, Evidence, combine_components
from rayising.stats.routes import SETTLED


def combined_test(data: Source, question: Question) -> Evidence:
    """Resample while that is cheap, and take one pass over the pairs beyond."""
    route = route_for(question.method.name, data, question)
    if route.name == "one-pass":
        return one_pass_test(data) if data.strata is None else one_pass_within_strata(data)
    if data.strata is not None:
        return permutation_test(data, question, route=route)
    check_spins(data)
    data = load(data)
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
    # With missing cells the variances are added up pair by pair, and the skewness is that of a typical pair's rows.
    k = round(float(np.mean(total)) ** 2 / source.n_samples) if len(total) > 1 else 0
    if k < 6:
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
