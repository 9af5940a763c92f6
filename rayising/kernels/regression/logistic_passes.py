"""A logistic regression's passes over packed rows. A spin's bits are the mask of a vector instruction.

`design` is (n + 1, words): the spins as 0/1 predictors, then a row of ones for the intercept. Arrays with one
number a row are padded to whole words.
"""

import math
import operator

import numpy as np

from rayising.arrays import Floats, Integers, Words
from rayising.kernels.base.jit import kernel
from rayising.kernels.base.simd import BIT, F64, I16, I32, I64, Code, Memory, Value, Variable, vector, vectorised


@vectorised
def _predict(
    code: Code,
    design: Memory,
    target: Memory,
    active: Memory,
    factors: Memory,
    size: Value,
    words: Value,
    residuals: Memory,
    weights: Memory,
    probabilities: Memory,
) -> None:
    kind = vector(F64, 32)
    flags = vector(BIT, 32)
    with code.loop(0, words * 2) as part:
        odds = Variable(code.constant(kind, 1.0))
        with code.loop(0, size) as j:
            on = design.row(active.load(I64, j)).load(I32, part).view(flags)
            odds.value = on.select(odds.value * factors.load(F64, j), odds.value)
        down = code.constant(kind, 1.0) / (odds.value + 1.0)
        up = odds.value * down
        seen = target.load(I32, part).view(flags)
        residuals.store(seen.select(down, up * -1.0), part * 32)
        weights.store(up * down, part * 32)
        real = design.row(active.load(I64)).load(I32, part).view(flags)
        probabilities.store(real.select(seen.select(up, down), 1.0).halved(2, operator.mul), part * 2)


@kernel
def predict(
    design: Words, target: Words, active: Integers, coefficients: Floats, residuals: Floats, weights: Floats
) -> float:
    """Fill in each row's residual y - p and weight p (1 - p), and return minus the log-likelihood.

    `active` lists rows of the design, the intercept first. A row's odds are a product of factors and 16 rows
    share a logarithm, so there is no exponential for each row. Overflow gives a loss that is not finite.
    """
    factors = np.empty(len(active))
    probabilities = np.empty(4 * len(target))
    for j in range(len(active)):
        factors[j] = math.exp(coefficients[j])
    _predict(design, target, active, factors, len(active), len(target), residuals, weights, probabilities)
    loss = 0.0
    for probability in probabilities:
        loss -= math.log(probability)
    return loss


@vectorised
def _four_sums(
    code: Code, design: Memory, spins: Memory, first: Value, last: Value, within: Value, values: Memory, out: Memory
) -> None:
    kind = vector(F64, 16)
    places = [(first + i < last).select(first + i, last) for i in range(4)]
    columns = [design.row(spins.load(I64, place)) for place in places]
    totals = [code.zero(kind) for _ in places]
    with code.loop(0, design.strides[0] >> 1) as part:
        shared = design.row(within).load(I16, part).view(vector(BIT, 16)).select(values.load(kind, part * 16), 0.0)
        for column, total in zip(columns, totals, strict=True):
            total.value = column.load(I16, part).view(vector(BIT, 16)).select(total.value + shared, total.value)
    for place, total in zip(places, totals, strict=True):
        out.store(total.value.halved(1), place)


@kernel
def masked_sums(design: Words, spins: Integers, within: int, values: Floats, out: Floats) -> None:
    """out[j] is the sum of `values` over the rows where both spins[j] and `within` are 1."""
    for first in range(0, len(spins), 4):
        _four_sums(design, spins, first, len(spins) - 1, within, values, out)
