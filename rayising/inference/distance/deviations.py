"""The data's moments less the model's, which are exact or come from other rows."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from rayising.arrays import Array, Integers
from rayising.core.model import IsingModel
from rayising.core.seeds import derive
from rayising.data.folding import fold_rows
from rayising.data.rereadable import copied
from rayising.engine.run import Summary
from rayising.inference.distance.terms import Terms
from rayising.inference.identity.expected import known_moments
from rayising.inference.identity.residuals import Conditionals
from rayising.kernels.statistics.distance import fold_disagreements, tile_disagreements
from rayising.sampling.best_effort import Draws
from rayising.stats.folds import RowFolds
from rayising.stats.quadratic import Folded

_DRAWS_PER_ROW = 4
_CHEAP_NANOSECONDS = 3e7
"""There are as many draws as rows, and up to _DRAWS_PER_ROW times as many while they cost no more than this."""
_MAX_EXACT_SPINS = 256
_LOCAL_SWEEPS = 8


@dataclass(frozen=True)
class Deviations:
    """The model's side is `exact`, with the means on its diagonal, or is estimated from the `others`."""

    rows: RowFolds
    exact: Array | None = None
    others: RowFolds | None = None

    @classmethod
    def of(cls, rows: RowFolds, model: IsingModel, draws: Draws | None) -> Self:
        """Without `draws` each row takes some sweeps under the model, which shows the deviations within its mode."""
        spins = range(model.n_spins)
        if model.n_spins <= _MAX_EXACT_SPINS and (moments := known_moments(model)):
            return cls(rows, exact=np.asarray(moments(spins, spins)))
        if draws is None:
            legs = _LOCAL_SWEEPS, _LOCAL_SWEEPS
            moved = Conditionals.of(model).moved(rows.source, legs, derive(rows.seed, "partners"))
            return cls(rows, others=rows.beside(copied(moved)))
        wanted = np.clip(_CHEAP_NANOSECONDS / draws.sampler.cost, rows.n_samples, _DRAWS_PER_ROW * rows.n_samples)
        fresh = copied(draws.stream(int(wanted), derive(rows.seed, "moments")))
        return cls(rows, others=RowFolds.of(fresh, rows.n_folds, None, derive(rows.seed, "folds of draws")))

    def of_terms(self, terms: Terms) -> Folded:
        """For `terms.once`."""
        u = terms.owners[terms.once]
        v = terms.partners[terms.once]
        return self._less_model(partial(_count_terms, u, v), u, np.where(v == terms.n_spins, u, v))

    def of_tile(self, left: Integers, right: Integers) -> Folded:
        """For the pairs of a tile, flattened. Those of a spin with itself hold rubbish."""
        return self._less_model(partial(_count_tile, left, right), *np.ix_(left, right))

    def _less_model(self, count: "partial[Summary]", u: Integers, v: Integers) -> Folded:
        """A moment is 1 less twice the share of rows in which its two spins differ."""

        def differing(rows: RowFolds) -> Folded:
            counts = fold_rows(partial(count, rows), rows.starts, "moments")["counts"]
            return Folded.of_parts(counts.reshape(rows.n_folds, -1) * np.float32(-2 / rows.n_samples), rows.shares)

        seen = differing(self.rows)
        if self.others is not None:
            return seen.minus(differing(self.others))
        assert self.exact is not None
        model = self.exact[np.minimum(u, v), np.maximum(u, v)].ravel()
        return seen._replace(value=(1 + seen.value - model).astype(seen.value.dtype))


def _count_terms(u: Integers, v: Array, rows: RowFolds, strip: range) -> Summary:
    return {"counts": fold_disagreements(u, v, *rows.strip(strip))}


def _count_tile(left: Integers, right: Integers, rows: RowFolds, strip: range) -> Summary:
    bits, folds = rows.strip(strip)
    counts = tile_disagreements(bits[left], bits[right], folds)
    return {"counts": counts if rows.n_samples < 2**24 else counts.astype(float)}
