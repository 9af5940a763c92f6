"""The errors in a model's fields and couplings: each spin's logistic regression, with the model as its offset."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np
import scipy.sparse as sp

from rayising.arrays import Array, Floats, Integers
from rayising.core.errors import Refusal
from rayising.core.model import IsingModel
from rayising.core.seeds import numpy_generator
from rayising.data.folding import fold_rows
from rayising.engine.run import Summary
from rayising.inference.distance.terms import Terms
from rayising.kernels.statistics.distance import fold_scores, newton_sums
from rayising.stats.folds import RowFolds
from rayising.stats.quadratic import Folded

PRIOR_PRECISION = 1.0
"""Each error has a standard normal prior, which bounds it where a pattern never occurs."""
_MOST_STEPS = 100
_LONGEST_STEP = 1.0
_SETTLED = 0.05
"""A fit ends once a spin's next step would gain about this much deviance."""
_MOST_BIAS = 0.5
_NEGLIGIBLE = 0.05
"""A bias of under this many standard errors is not worth a pass over the rows."""


@dataclass(frozen=True)
class Inverses:
    """The inverse of each spin's information. Spins with equally many terms are in one stack."""

    places: list[Integers]
    stacks: list[Floats]

    @classmethod
    def of(cls, terms: Terms, information: Floats) -> Self:
        places = []
        stacks: list[Array] = []
        for size in np.unique(terms.sizes):
            spins = np.flatnonzero(terms.sizes == size)
            matrices = information[terms.blocks[spins, None] + np.arange(size**2)].reshape(-1, size, size)
            places.append(terms.starts[spins, None] + np.arange(size))
            stacks.append(np.linalg.inv(matrices + PRIOR_PRECISION * np.eye(size)))
        return cls(places, stacks)

    def times(self, vectors: Floats) -> Floats:
        """For one vector over the terms, or one for each fold."""
        columns = np.atleast_2d(vectors).T
        out = np.empty(columns.shape)
        for places, stack in zip(self.places, self.stacks, strict=True):
            out[places] = stack @ columns[places]
        return out.T.reshape(vectors.shape)

    def diagonal(self) -> Floats:
        out = np.empty(sum(places.size for places in self.places))
        for places, stack in zip(self.places, self.stacks, strict=True):
            out[places] = stack.diagonal(axis1=1, axis2=2)
        return out


@dataclass(frozen=True)
class Regressions:
    """`offsets` are the model's parameters. `errors` are the data's less those, by each spin's own regression."""

    terms: Terms
    offsets: Floats
    errors: Floats
    inverses: Inverses
    centres: Floats
    """The mean of each term's partner, over the rows in which its spin is free to change."""

    @classmethod
    def fitted(cls, rows: RowFolds, terms: Terms, offsets: Floats, start: Floats | None = None) -> Self:
        """By Newton's method. A spin whose step overshot goes half of it back."""
        errors = np.zeros(len(terms)) if start is None else start
        step = np.zeros(len(terms))
        promised = np.zeros(terms.n_spins)
        for _ in range(_MOST_STEPS):
            count = partial(_newton_sums, rows, terms, terms.weights(offsets + errors))
            sums = fold_rows(count, rows.starts, "regressions")
            gradient = sums["scores"] - PRIOR_PRECISION * errors
            inverses = Inverses.of(terms, sums["information"])
            newton = inverses.times(gradient)
            gains = terms.by_spin(gradient * newton)
            if gains.mean() < _SETTLED and gains.max() < 20 * _SETTLED:
                first_rows = terms.blocks[terms.owners] + np.arange(len(terms)) - terms.fields[terms.owners]
                centres = sums["information"][first_rows] / (sums["information"][terms.blocks[terms.owners]] + 1e-9)
                return cls(terms, offsets, errors + newton, inverses, centres)
            overshot = terms.by_spin(gradient * step) < -promised / 2 - _SETTLED
            newton /= np.maximum(np.sqrt(terms.by_spin(newton**2)) / _LONGEST_STEP, 1)[terms.owners]
            errors = errors + np.where(overshot[terms.owners], -step / 2, newton)
            step = np.where(overshot[terms.owners], step / 2, newton)
            promised = np.where(overshot, promised / 2, terms.by_spin(gradient * newton))
        raise Refusal("The data are so far from the model that their couplings could not be estimated.")

    def weights(self, change: Floats | float = 0.0) -> Array:
        return self.terms.weights(self.offsets + self.errors + change)

    def folded(self, rows: RowFolds) -> Folded:
        """The errors, free of their first-order bias, and each fold's influence on them.

        Fitted residuals are too small by their leverage. Taking the bias away shrinks the errors by as much.
        """
        scores = Folded.of_parts(self._scores(rows, 0.0), rows.shares).influences
        influences = self.inverses.times(scores)
        if rows.batches is not None:
            influences = self._held_out(rows, scores, influences)
        return Folded(self.errors - self._bias(rows, influences), influences)

    def _scores(self, rows: RowFolds, change: Floats | float) -> Floats:
        count = partial(_fold_scores, rows, self.terms, self.weights(change))
        return fold_rows(count, rows.starts, "scores")["scores"]

    def _held_out(self, rows: RowFolds, scores: Floats, influences: Floats) -> Floats:
        """Rows that depend on each other have more leverage than that. So each fold is scored at the fit without it."""
        shifts = influences / (1 - rows.shares[:, None] + 1e-9)
        count = partial(_held_out_scores, rows, self.terms, [self.weights(-shift) for shift in shifts])
        held_out = fold_rows(count, rows.starts, "scores")["scores"] * (1 - rows.shares[:, None])
        shrinkage = self.terms.by_spin((scores * influences).sum(axis=0)) / rows.n_samples
        return self.inverses.times(Folded.of_parts(held_out, rows.shares).influences) / (
            1 + shrinkage[self.terms.owners]
        )

    def _bias(self, rows: RowFolds, influences: Floats) -> Floats | float:
        """A regression is too extreme by the score's curvature over its own noise, of which the folds give a draw."""
        if self.terms.sizes.max() * math.sqrt(self.terms.n_spins / rows.n_samples) < 3 * _NEGLIGIBLE:
            return 0.0
        noise = numpy_generator(rows.seed, "signs").choice([-1.0, 1.0], len(influences)) @ influences
        mean_score = (self._scores(rows, noise) + self._scores(rows, -noise)).sum(axis=0) / 2
        bias = self.inverses.times(mean_score - PRIOR_PRECISION * self.errors)
        # The expansion fails for a spin that changes in a handful of rows, and then gives more than the noise.
        holds = self.terms.by_spin(bias**2) < np.minimum(self.terms.by_spin((influences**2).sum(axis=0)), _MOST_BIAS**2)
        return np.asarray(bias * holds[self.terms.owners])

    def model(self) -> IsingModel:
        terms = self.terms
        values = self.offsets[terms.once] + self.joining @ self.errors
        is_pair = terms.is_pair[terms.once]
        return IsingModel.from_edges(terms.n_spins, *terms.pairs, values[is_pair], values[~is_pair])

    @cached_property
    def joining(self) -> "sp.csr_array[np.float64]":
        """The matrix that makes one model of the regressions, with a row for each of `terms.once`.

        A coupling is the mean of its two estimates, weighted by their precision. A field then moves so that its spin's
        mean log odds stay as they were fitted.
        """
        terms = self.terms
        precision = 1 / self.inverses.diagonal()
        own = precision / (precision + precision[terms.mirrors])
        each = np.arange(len(terms))
        fields = terms.fields[terms.owners]
        moved = self.centres * (1 - own) * terms.is_pair
        entries = np.concatenate([own, 1 - own, moved, -moved])
        places = np.concatenate([each, each, fields, fields]), np.tile(np.append(each, terms.mirrors), 2)
        return sp.csr_array((entries, places), (len(terms),) * 2)[terms.once]


def _newton_sums(rows: RowFolds, terms: Terms, weights: Array, strip: range) -> Summary:
    scores, information = newton_sums(terms.starts, terms.partners, weights, rows.strip(strip).bits, terms.blocks)
    return {"scores": scores, "information": information}


def _fold_scores(rows: RowFolds, terms: Terms, weights: Array, strip: range) -> Summary:
    return {"scores": fold_scores(terms.starts, terms.partners, weights, *rows.strip(strip))}


def _held_out_scores(rows: RowFolds, terms: Terms, weights: list[Array], strip: range) -> Summary:
    bits, folds = rows.strip(strip)
    by_fold = [fold_scores(terms.starts, terms.partners, own, bits, folds[j : j + 2]) for j, own in enumerate(weights)]
    return {"scores": np.vstack(by_fold)}
