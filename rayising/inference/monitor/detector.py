"""A Shiryaev–Roberts e-detector (Shin, Ramdas and Rinaldo 2024) whose bets learn from the batches before them.

Each batch opens an account of 1, shared among the strategies, for the supposition that a change begins with it. An
account's bets pay at most 1 on average while the model holds, so the total less the number of batches is a
supermartingale. By optional stopping, it takes at least R batches on average for the total to reach R. Moving money
between accounts before a batch, or throwing it away, keeps that true.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import logsumexp

from rayising.arrays import Floats, Integers
from rayising.inference.monitor.bets import Features, Table
from rayising.inference.monitor.strategies import STRATEGIES, History, next_bets, usable_strategies

N_ROUNDS = 12
MOST_ACCOUNTS = 6
_NEWEST_KEPT = 2
_MOST_EXCESS = 10.0
"""An alarm's total is halved at each batch, and cut to this many times its limit, so that it ends with its cause."""
_NOTHING = -1000.0
_TEST_SHARE = 0.1
"""The share of a new account that goes to the identity test's p-value. It is lost where that test is not run."""


@dataclass(frozen=True)
class Detector:
    """All that a monitor remembers. The first four arrays have a row for each account, oldest first."""

    beginnings: Integers
    """The batch that opened each account, from 1."""
    log_wealth: Floats
    """(accounts, strategies)."""
    deviations: Floats
    account_rows: Floats
    variance_sums: Floats
    spin_sums: Floats
    log_tested: float = _NOTHING
    """The wealth of one more account, which bets on the identity test."""
    n_rows: int = 0
    n_batches: int = 0

    @classmethod
    def new(cls, n_spins: int, n_features: int) -> Self:
        return cls(
            beginnings=np.empty(0, np.int64),
            log_wealth=np.empty((0, len(STRATEGIES))),
            deviations=np.empty((0, n_features)),
            account_rows=np.empty(0),
            variance_sums=np.zeros(n_features),
            spin_sums=np.zeros(n_spins),
        )

    @property
    def log_total(self) -> float:
        return float(logsumexp(np.append(self.log_wealth, self.log_tested)))

    @property
    def history(self) -> History:
        return History(self.deviations, self.account_rows, self.variance_sums / max(self.n_rows, 1))

    def opened(self, limit: float, features: Features) -> Self:
        """Ready for a new batch: with its account, and no more than MOST_ACCOUNTS."""
        cut = 0.0
        if self.log_total >= math.log(limit):
            cut = max(self.log_total - math.log(_MOST_EXCESS * limit), math.log(2))
        log_wealth = self.log_wealth - cut
        kept = np.arange(len(log_wealth))
        if len(kept) == MOST_ACCOUNTS:
            totals = logsumexp(log_wealth, axis=1)
            closed = int(np.argmin(totals[:-_NEWEST_KEPT] + self._promise()[:-_NEWEST_KEPT]))
            log_wealth[closed + 1] = np.logaddexp(log_wealth[closed + 1], log_wealth[closed])
            kept = np.delete(kept, closed)
        usable = usable_strategies(features)
        stakes = np.where(usable, math.log((1 - _TEST_SHARE) / usable.sum()), _NOTHING)
        return replace(
            self,
            beginnings=np.append(self.beginnings[kept], self.n_batches + 1),
            log_wealth=np.vstack([log_wealth[kept], stakes]),
            log_tested=float(np.logaddexp(self.log_tested - cut, math.log(_TEST_SHARE))),
            deviations=np.vstack([self.deviations[kept], np.zeros(len(self.variance_sums))]),
            account_rows=np.append(self.account_rows[kept], 0),
            n_batches=self.n_batches + 1,
        )

    def _promise(self) -> Floats:
        """Only an old account can see a faint drift, and it has paid for what it learnt. So age counts for it."""
        return 2 * np.log(self.n_batches + 1 - self.beginnings)

    def played(self, table: Table, features: Features) -> Self:
        state = self
        for round_ in range(table.n_rounds):
            centres = state.spin_sums / max(state.n_rows, 1)
            outcome = table.play(round_, next_bets(state.history, features, centres, table.data.n_samples), centres)
            state = replace(
                state,
                log_wealth=state.log_wealth + outcome.log_payoffs.reshape(state.log_wealth.shape),
                deviations=state.deviations + outcome.deviations,
                account_rows=state.account_rows + outcome.n_rows,
                variance_sums=state.variance_sums + outcome.variances,
                spin_sums=state.spin_sums + outcome.spins,
                n_rows=state.n_rows + int(outcome.n_rows),
            )
        return state

    def with_pvalue(self, pvalue: float | None) -> Self:
        """1 / sqrt(p) - 1 has a mean of at most 1."""
        payoff = 0.0 if pvalue is None else pvalue**-0.5 - 1
        return replace(self, log_tested=self.log_tested + math.log(payoff) if payoff > 0 else _NOTHING)
