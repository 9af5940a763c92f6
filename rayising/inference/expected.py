"""A model's means and pair moments, tile by tile: exact where they can be, and otherwise from fresh draws.

In a tile on the diagonal, cell (u, u) holds the mean of spin u. Cells below it may hold rubbish.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np

from rayising.arrays import Floats, Integers
from rayising.errors import Refusal
from rayising.kernels.path_products import meeting_depths, walk
from rayising.sampling.choose import trusted_sampler
from rayising.sampling.exact import exact_moments
from rayising.sampling.stream import Stream, gather
from rayising.sampling.structure import adjacency, components, remembered
from rayising.scan.tiles import FEW_SPINS, Tile, whole_tile
from rayising.theory.detection import DRAWS_PER_ROW
from rayising.values.keys import derive
from rayising.values.model import IsingModel
from rayising.values.source import Source

Moments: TypeAlias = Callable[[range, range], Floats]
"""The moments of some rows and columns of spins. Up to FEW_SPINS spins, ask for all at once."""


class Expected:
    """What a model leads one to expect. `draws_per_row` is 0 if that is known exactly."""

    def __init__(self, model: IsingModel, seed: int) -> None:
        self._moments = remembered(model, "all moments", lambda: _exact(model))
        self._seed, self.draws_per_row = seed, 0 if self._moments else DRAWS_PER_ROW
        if self._moments is None:
            if (trusted := trusted_sampler(model)) is None:
                raise Refusal(
                    "This method needs the model's moments, but they can be neither computed nor estimated from "
                    'draws that are known to be right. Use method="auto", which needs none.'
                )
            self._stream = Stream(trusted[0], 0, range(model.n_spins), None, {})

    def beside(self, data: Source, *purpose: int) -> Moments:
        """The moments to compare these data with. Each purpose has draws of its own."""
        if self._moments is not None:
            return self._moments
        stream = replace(
            self._stream, key=derive(self._seed, "expected", *purpose), length=self.draws_per_row * data.n_samples
        )
        return partial(_estimated, stream if data.n_spins <= FEW_SPINS else gather(stream))

    @property
    def notes(self) -> tuple[str, ...]:
        drawn = f"The model's moments were estimated from {self.draws_per_row} draws a row; the p-value allows for it."
        return (drawn,) * bool(self.draws_per_row)


def is_forest(model: IsingModel) -> bool:
    return model.n_edges == model.n_spins - int(components(model).max()) - 1


def tile_moments(tile: Tile) -> Floats:
    """The moments of complete data."""
    moments = tile.tables.pair_moments()
    if tile.rows == tile.columns:
        np.fill_diagonal(moments, 2 * (tile.tables.both.diagonal() / tile.source.n_samples) - 1)
    return moments


def _estimated(draws: Source, rows: range, columns: range) -> Floats:
    return tile_moments(Tile(draws, rows, columns) if draws.stored else whole_tile(draws))


def _exact(model: IsingModel) -> Moments | None:
    if not model.fields.any() and is_forest(model):
        return partial(_along_paths, *walk(*adjacency(model), np.tanh(model.couplings.data)))
    if model.n_spins > FEW_SPINS:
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
