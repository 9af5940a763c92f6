"""Maximum likelihood by summing over all states."""

import math

import numpy as np

from rayising.arrays import Floats, Integers
from rayising.data.samples import Samples
from rayising.fitting.estimate import RIDGE, RUNAWAY, Estimate, NotConverged
from rayising.kernels.bits.packing import unpack
from rayising.kernels.regression import likelihood

MAX_EXACT_SPINS = 20
_CHUNK = 2**20


def state_counts(data: Samples) -> Floats:
    """How many rows are in each state, with spin u in bit u."""
    table = np.zeros(max(2**data.n_spins, likelihood.SMALLEST_TABLE))
    for start in range(0, data.n_samples, _CHUNK):
        bits, _, n_rows = data.block(range(data.n_spins), range(start, min(start + _CHUNK, data.n_samples)))
        states = np.einsum("ku,u->k", unpack(bits, n_rows), 1 << np.arange(data.n_spins))
        table += np.bincount(states, minlength=len(table))
    return table


def model_terms(n_spins: int) -> Integers:
    """The sets of spins that have a parameter, in the order of `kernels.regression.likelihood`."""
    return np.array([1 << u | 1 << v for u in range(n_spins) for v in (u, *range(u))])


def independent_start(counts: Floats, terms: Integers) -> Floats:
    """The parameters of independent spins with the right means, from the data's superset sums."""
    return np.where(np.bitwise_count(terms) == 1, np.log((counts[terms] + 0.5) / (counts[0] - counts[terms] + 0.5)), 0)


def firth_counts(table: Floats, terms: Integers, probabilities: Floats) -> Floats:
    """The table with half of each state's leverage added. Fitting that removes the first-order bias (Firth 1993)."""
    sets = np.concatenate([[0], terms])
    unions = sets[:, None] | sets
    information = likelihood.superset_sums(probabilities)[unions] + np.diag(RIDGE * (sets > 0) / table.sum())
    # x' I^-1 x is a polynomial in the spins, so summing its coefficients over subsets gives it at every state.
    coefficients = np.bincount(unions.ravel(), np.linalg.inv(information).ravel(), len(table))
    return table + 0.5 * probabilities * likelihood.superset_sums(coefficients[::-1].astype(float))[::-1]


def exact_fit(data: Samples) -> Estimate:
    """The maximum of the likelihood, or where that is at infinity, of the likelihood with the ridge."""
    counts, terms = likelihood.superset_sums(state_counts(data)), model_terms(data.n_spins)
    weights, factor = np.zeros(len(counts)), np.empty((len(terms), len(terms)))
    for ridge in (0.0, RIDGE):
        parameters = independent_start(counts, terms)
        sums, n_steps, next_step, gain = likelihood.maximise(counts, terms, ridge, 1e-11, parameters, weights, factor)
        if n_steps >= 0 and next_step < RUNAWAY:
            break
    else:
        raise NotConverged('The exact fit did not converge. Leave out nearly constant columns, or use method="l1".')
    single, (u, v) = np.bitwise_count(terms) == 1, np.tril_indices(data.n_spins, -1)
    fitness = float(parameters @ counts[terms]) - data.n_samples * math.log(sums[0])
    ridged = np.arange(data.n_spins if ridge else 0)
    return Estimate((u, v, parameters[~single]), parameters[single], n_steps, math.sqrt(2 * abs(gain)), ridged, fitness)
