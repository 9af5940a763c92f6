"""A model's means and pair moments, tile by tile: exact where they can be, and otherwise from fresh draws.

In a tile on the diagonal, cell (u, u) holds the mean of spin u. Cells below it may hold rubbish.
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import TypeAlias

import numpy as np

from rayising.arrays import Array, Floats, Integers
from rayising.core.errors import Refusal
from rayising.core.model import IsingModel
from rayising.core.seeds import derive
from rayising.data.rereadable import MAX_STREAMED_SPINS, make_rereadable
from rayising.data.source import Source
from rayising.kernels.elimination.path_products import meeting_depths, walk
from rayising.sampling.choose import trusted_sampler
from rayising.sampling.exact import exact_moments
from rayising.sampling.glauber import Sampler
from rayising.sampling.stream import Stream
from rayising.sampling.structure import adjacency, cached, components
from rayising.scan.tiles import Tables, Tile, whole_tile
from rayising.theory.detection import DRAWS_PER_ROW

Moments: TypeAlias = Callable[[range, range], Floats]
"""The moments of some rows and columns of spins. Up to MAX_STREAMED_SPINS spins, ask for all at once."""


class Expected:
    """What a model leads one to expect. `draws_per_row` is 0 if its moments are known exactly."""

    def __init__(self, model: IsingModel, seed: int) -> None:
        self._model = model
        self._seed = seed
        self._exact = known_moments(model)
        self.draws_per_row = 0 if self._exact else DRAWS_PER_ROW

    def moments(self, n_rows: int, purpose: str) -> Moments:
        """The moments to compare so many rows with."""
        return self._exact or partial(_estimated, self.draws(self.draws_per_row * n_rows, purpose))

    def draws(self, n_rows: int, purpose: str) -> Source:
        """Fresh rows from the model. Those of few spins are drawn when they are read."""
        stream = Stream(self._sampler, derive(self._seed, purpose), range(self._model.n_spins), n_rows, {})
        return stream if stream.n_spins <= MAX_STREAMED_SPINS else make_rereadable(stream)

    @cached_property
    def _sampler(self) -> Sampler:
        if (trusted := trusted_sampler(self._model)) is None:
            raise Refusal(
                "This method needs the model's moments, but they can be neither computed nor estimated from "
                'draws that are known to be right. Use method="auto", which needs none.'
            )
        return trusted[0]

    @property
    def notes(self) -> tuple[str, ...]:
        drawn = f"The model's moments were estimated from {self.draws_per_row} draws a row; the p-value allows for it."
        return (drawn,) * bool(self.draws_per_row)


def is_forest(model: IsingModel) -> bool:
    return model.n_edges == model.n_spins - int(components(model).max()) - 1


def cell_sums(tables: Tables, diagonal: bool) -> Array:
    """The sums of x_u x_v over complete rows, and on the diagonal those of x_u."""
    both, row_ones, column_ones, total = tables
    sums: Array = 4 * both - (2 * row_ones - total) - 2 * column_ones
    if diagonal:
        np.fill_diagonal(sums, 2 * row_ones - total)
    return sums


def tile_moments(tile: Tile) -> Floats:
    return cell_sums(tile.tables, tile.rows == tile.columns) / tile.source.n_samples


def _estimated(draws: Source, rows: range, columns: range) -> Floats:
    return tile_moments(Tile(draws, rows, columns) if draws.stored else whole_tile(draws))


def known_moments(model: IsingModel) -> Moments | None:
    """The exact moments, if they are within reach."""
    return cached(model, "all moments", lambda: _exact(model))


def _exact(model: IsingModel) -> Moments | None:
    if not model.fields.any() and is_forest(model):
        return partial(_along_paths, *walk(*adjacency(model), np.tanh(model.couplings.data)))
    if model.n_spins > MAX_STREAMED_SPINS:
        return None
    u, v = np.triu_indices(model.n_spins)
    if (moments := exact_moments(model, u, np.where(u == v, -1, v))) is None:
        return None
    matrix = np.zeros((model.n_spins, model.n_spins))
    matrix[u, v] = moments
    return partial(_whole, matrix)


def _whole(matrix: Floats, rows: range, columns: range) -> Floats:
    return matrix


def _along_paths(places: Integers, depths: Floats, signs: Floats, forks: Floats, rows: range, columns: range) -> Floats:
    u, v = slice(rows.start, rows.stop), slice(columns.start, columns.stop)
    listed = np.union1d(places[u], places[v])
    between = np.minimum.reduceat(forks[: listed[-1] + 1], listed[:-1] + 1)
    meeting = meeting_depths(between, np.searchsorted(listed, places[u]), np.searchsorted(listed, places[v]))
    moments: Floats = np.exp((meeting - depths[u, None]) + (meeting - depths[v])) * np.outer(signs[u], signs[v])
    if rows == columns:
        np.fill_diagonal(moments, 0.0)
    return moments
