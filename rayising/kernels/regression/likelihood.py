"""The exact likelihood of a small pairwise model in 0/1 form.

A state, and a set of spins, is an integer with spin u in bit u. `terms` lists the model's sets: for each spin u,
{u} and then {u, v} for v < u. Summing the states' probabilities over supersets gives the probability that any set
is all 1, which is every moment and the whole Hessian at once.
"""

import math

import numpy as np

from rayising.arrays import Floats, Integers
from rayising.kernels.base.jit import helper, kernel
from rayising.kernels.base.simd import F64, Code, Memory, Value, popcount, vector, vectorised
from rayising.kernels.regression.lapack import factorise, solve

MAX_STEPS = 200
SMALLEST_TABLE = 8


@vectorised
def _sum_supersets(code: Code, source: Memory, size: Value, out: Memory) -> None:
    kind = vector(F64, SMALLEST_TABLE)
    with code.loop(0, size, SMALLEST_TABLE) as start:
        sums = source.load(kind, start)
        for bit in (1, 2, 4):
            sums = sums + sums.shuffle([8 if lane & bit else lane | bit for lane in range(8)], sums.like(0.0))
        out.store(sums, start)
    half = code.zero(size.kind)
    half.value += SMALLEST_TABLE
    with code.while_(lambda: half.value < size):
        with code.loop(0, size >> 1, SMALLEST_TABLE) as place:
            low = place + (place & ~(half.value - 1))
            out.add(out.load(kind, low + half.value), low)
        half.value = half.value << 1


@kernel
def superset_sums(table: Floats) -> Floats:
    """For each set, the sum of `table` over the states that hold it. Tables are padded to SMALLEST_TABLE."""
    out = np.empty(len(table))
    _sum_supersets(table, len(table), out)
    return out


@kernel
def fill_weights(parameters: Floats, weights: Floats) -> None:
    """Each state's unnormalised probability, built by doubling the table for each spin."""
    weights[0] = 1.0
    half = 1
    at = 0
    while at < len(parameters):
        upper = weights[half : 2 * half]
        size = 1
        upper[0] = math.exp(parameters[at])
        at = at + 1
        while size < half:
            factor = math.exp(parameters[at])
            more = upper[size : 2 * size]
            for state in range(size):
                more[state] = upper[state] * factor
            size = 2 * size
            at = at + 1
        for state in range(half):
            upper[state] *= weights[state]
        half *= 2


@helper
def _stiffness(term: int, ridge: float) -> float:
    """Couplings bear the ridge. Thresholds bear a trace of it, for a resample in which a spin is constant."""
    return ridge if term & (term - 1) else 1e-4 * ridge


@kernel
def maximise(
    counts: Floats, terms: Integers, ridge: float, tolerance: float, parameters: Floats, weights: Floats, factor: Floats
) -> tuple[Floats, int, float, float]:
    """Newton's method from `parameters`, in place, on the superset sums `counts` of the data.

    It ends when a step promises less than `tolerance` in log-likelihood, with the states' `weights` and the
    Hessian's Cholesky `factor` filled. Returns the weights' superset sums, the steps taken (-1 if it failed), the
    length of the next step and the gain that it promises.
    """
    size = len(terms)
    n_rows = counts[0]
    ceiling = math.inf
    length = 0.0
    longest = 0.0
    step = np.zeros(size)
    gradient = np.empty(size)
    sums = weights
    for n_steps in range(MAX_STEPS):
        fill_weights(parameters, weights)
        sums = superset_sums(weights)
        loss = n_rows * math.log(sums[0])
        for i in range(size):
            loss += parameters[i] * (0.5 * _stiffness(terms[i], ridge) * parameters[i] - counts[terms[i]])
        if not loss <= ceiling:
            length /= 2
            for i in range(size):
                parameters[i] -= length * step[i]
            continue
        ceiling = loss + 1e-11 * (n_rows + abs(loss))
        scale = n_rows / sums[0]
        for i in range(size):
            mean = sums[terms[i]] / sums[0]
            stiffness = _stiffness(terms[i], ridge)
            step[i] = gradient[i] = counts[terms[i]] - n_rows * mean - stiffness * parameters[i]
            for j in range(i + 1):
                factor[i, j] = scale * (sums[np.uint64(terms[i] | terms[j])] - mean * sums[np.uint64(terms[j])])
            factor[i, i] += stiffness
        if not factorise(factor):
            break
        solve(factor, step)
        gain = longest = 0.0
        for i in range(size):
            gain = gain + 0.5 * step[i] * gradient[i]
            longest = max(longest, abs(step[i]))
        if gain < tolerance:
            return sums, n_steps, longest, gain
        length = min(1.0, 3 / longest)
        for i in range(size):
            parameters[i] += length * step[i]
    return sums, -1, longest, math.inf


@kernel
def spread_rows(states: Integers, unseen: Integers, repeats: Integers, weights: Floats, table: Floats) -> float:
    """The E step: share out each row among the states that agree with its observed spins, by their `weights`.

    A row is its state, with 0 in the set `unseen` of its missing spins, and occurs `repeats` times. `table` gets the
    expected counts. Returns the sum over the rows of the log of the total weight of their states.
    """
    table[:] = 0.0
    log_weight = 0.0
    for row in range(len(states)):
        n_completions = 1 << popcount(unseen[row])
        total = 0.0
        filling = 0
        for _ in range(n_completions):
            total += weights[states[row] | filling]
            filling = (filling - 1) & unseen[row]  # The subsets of `unseen`, in a cycle.
        for _ in range(n_completions):
            table[states[row] | filling] += repeats[row] * weights[states[row] | filling] / total
            filling = (filling - 1) & unseen[row]
        log_weight += repeats[row] * math.log(total)
    return log_weight
