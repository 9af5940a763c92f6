"""Maximum likelihood by moment matching: Newton steps, with the model's moments taken from persistent chains.

The model moves from independent spins in steps so short that the chains, reweighted and resampled at each one, stay
near equilibrium. Once the gradient is mostly noise, the parameters of further steps are averaged. Missing cells are
drawn by chains with the observed cells clamped, which gives the gradient of the likelihood under MAR.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from rayising.arrays import Floats, Integers
from rayising.core.seeds import derive, numpy_generator
from rayising.data.source import Source
from rayising.fitting.estimate import RIDGE, Estimate
from rayising.fitting.missing import Filled, completed, worst_missing_share
from rayising.fitting.newton import newton_direction
from rayising.fitting.population import Population
from rayising.fitting.precision import matched_rows
from rayising.fitting.terms import Rows, Terms, observed_rates, strata_of
from rayising.kernels.bits.reorder import take_samples

_MOST_STEPS = 300
_AVERAGED_STEPS = 12
_AVERAGING_ROUNDS = 3
_GOOD_GRADIENT = 0.6
"""In standard errors of the data, root mean square."""
_APPROACH_RATE, _AVERAGING_RATE = 0.7, 0.4
"""The share of a Newton step that is taken."""
_FEWEST_CHAINS, _MOST_CHAINS = 2**13, 2**15
_DRAWS_PER_ROW, _DRAWS_PER_EDGE = 2, 16


class _Step(NamedTuple):
    gradient: Floats
    change: Floats
    shortened: bool


class MomentMatcher:
    """The state of one fit: the parameters, the model's chains, and the data with their missing cells drawn.

    The weights on `edges` bear the penalty ridge / 2 * W^2. Each stratum's log odds have a normal prior about the
    pooled ones, with standard deviation 4, so that a spin may be constant in a stratum. `effort` multiplies the draws.
    """

    def __init__(
        self, source: Source, edges: tuple[Integers, Integers], ridge: float, seed: int, effort: int = 1
    ) -> None:
        self.source = source
        data = matched_rows(source, seed)
        self.sample = data
        self.n_samples = data.n_samples
        self.seed = seed
        self.n_steps = 0
        strata = strata_of(data)
        self.stratum_shares = np.bincount(strata) / data.n_samples
        pooled, centres = observed_rates(source)
        self.terms = Terms(*edges, centres)
        no_weights = np.zeros(len(edges[0]))
        self.parameters = self.terms.joined(logit(centres), no_weights)
        self.prior_means = self.terms.joined(np.tile(logit(pooled), len(centres)), no_weights)
        field_ridges = np.full(centres.shape, RIDGE if len(centres) > 1 else 0.0)
        self.ridges = self.terms.joined(field_ridges, no_weights + ridge) / source.n_samples

        order = np.argsort(strata, kind="stable")
        n_chains = min(max(4 * data.n_samples, _FEWEST_CHAINS), _MOST_CHAINS)
        copies = -(-n_chains // data.n_samples)
        # Strata must keep their shares exactly, so each row then gets as many chains as any other.
        starts = np.repeat(order, copies) if len(centres) > 1 else np.arange(n_chains) * len(order) // n_chains
        self.chains = Population(Rows(take_samples(data.bits, starts), strata[starts]))
        wanted = max(_DRAWS_PER_ROW * data.n_samples, _DRAWS_PER_EDGE * len(no_weights), _MOST_CHAINS)
        self.n_draws = effort * max(2, math.ceil(wanted / len(starts)))

        rows = np.repeat(order, min(copies, 4)) if data.has_missing else order
        clamped = None if data.observed is None else take_samples(data.observed, rows)
        self.data = Population(Rows(take_samples(data.bits, rows), strata[rows]), clamped)
        self.target = self.terms.counts(self.data.rows) / len(rows)
        self.shift = np.zeros(self.terms.size)
        """What all the rows' moments have more than those of the rows that are held."""
        # Drawn cells agree with the model so far, so the steps are too short by about the share that is drawn.
        observed_together = max((1 - worst_missing_share(data)) ** 2, 0.35)
        self.patience = round(2 / observed_together**2)
        self.boost = min(1 / observed_together, 1.7)

    def approach(self) -> None:
        """Get near the estimate."""
        if self.n_samples < self.source.n_samples:
            if self.source.has_missing:
                self._descend()  # Drawing the missing cells of all rows is dear, so it waits for a good model.
            self._aim_at_all_rows()
        self._descend()

    def _aim_at_all_rows(self) -> None:
        """Missing cells are drawn from one model on both sides, so its error leaves their difference nearly alone."""
        glauber = self.terms.glauber(self.parameters)
        everything = Filled(self.source, glauber, derive(self.seed, "all rows"))
        held = completed(self.sample, glauber, self.seed)
        self.shift = self.terms.shares(everything, self.stratum_shares) - self.terms.shares(held, self.stratum_shares)

    def _descend(self) -> None:
        """Step until full steps have been followed by gradients that point back, which is how noise behaves."""
        previous = self._step(_APPROACH_RATE)
        reversals = 0
        while self.n_steps < _MOST_STEPS and reversals < self.patience:
            step = self._step(_APPROACH_RATE)
            reversals += int(not step.shortened and step.gradient @ previous.change < 0)
            previous = step

    def average(self) -> Estimate:
        """The mean of the parameters over further steps. While its gradient is large, steps get shorter and more."""
        for round_ in range(_AVERAGING_ROUNDS):
            estimate = self._averaged(_AVERAGED_STEPS * 2**round_, _AVERAGING_RATE / 2**round_)
            if estimate.gradient <= _GOOD_GRADIENT:
                break
        return estimate

    def _averaged(self, n_steps: int, rate: float) -> Estimate:
        terms = self.terms
        parameters = np.zeros(terms.size)
        gradient = np.zeros(terms.size)
        # A Hessian from the current chains would shorten just those steps that answer a burst, and so bias the mean.
        fixed = self.chains.rows
        for _ in range(n_steps):
            gradient += self._step(rate, fixed).gradient / n_steps
            parameters += self.parameters / n_steps
        variances = (
            terms.variances(self.target + self.shift, self.stratum_shares) + 1 / self.n_samples
        ) / self.n_samples
        # The rates feel a collective shift the most, and are too few to show among the pairs.
        parts = np.split(gradient**2 / variances, [terms.centres.size])
        size = math.sqrt(max(part.mean() for part in parts if len(part)))
        edges = terms.u, terms.v, parameters[terms.centres.size :]
        return Estimate(edges, terms.thresholds(parameters), self.n_steps, size)

    def _step(self, rate: float, hessian_rows: Rows | None = None) -> _Step:
        self.n_steps += 1
        rate *= self.boost
        terms = self.terms
        glauber = terms.glauber(self.parameters)
        key = derive(self.seed, "moment matching", self.n_steps)
        self.chains, moments = self.chains.advanced(terms, glauber, self.n_draws, key)
        if self.data.clamped is not None:
            self.data, self.target = self.data.advanced(terms, glauber, 2, derive(key, "missing cells"))
        gradient = terms.centred(self.target + self.shift - moments) - self.ridges * (
            self.parameters - self.prior_means
        )
        variances = terms.variances((self.target + self.shift + moments) / 2, self.stratum_shares)
        # One more row's worth of curvature keeps a term that no row shows from taking a long step.
        ridges = self.ridges + 1 / self.n_samples
        rng = numpy_generator(key, "rows")
        sides = hessian_rows or self.chains.rows, self.data.rows
        direction = newton_direction(terms, sides, gradient, variances, ridges, rng)
        change = min(rate, direction.limit) * direction.change
        self.parameters = self.parameters + change
        self.chains = self.chains.resampled(terms.exponents(self.chains.rows, change), rng)
        return _Step(gradient, change, direction.limit < rate)
