"""Reads that were sorted by their energy, as samplers often save them. They look like a series with long memory."""

from dataclasses import replace

import numpy as np

from rayising.core.labels import match
from rayising.core.model import IsingModel
from rayising.data.source import Source
from rayising.data.views import pick_rows, with_design
from rayising.inference.discriminants import energies
from rayising.inference.methods import Method
from rayising.inference.prepare import Prepared, prepare

_CHECKED_ROWS = 4096
_FEWEST_LEVELS = 8
"""A chain does not pass through so many energies in order by chance."""
_SORTED = "The rows are sorted by their energy, so they were read as independent draws."


def prepare_against(given: Source, method: Method, model: IsingModel, seed: int) -> Prepared:
    """`prepare`, for data that are to be compared with this model."""
    prepared = prepare(given, method, seed)
    has_memory = prepared.batches is not None or prepared.thinned
    if not has_memory or prepared.is_declared or given.has_missing or not _is_sorted_by_energy(given, model):
        return prepared
    independent = prepare(with_design(given, replace(given.design, order="independent")), method, seed)
    return replace(independent, given=given, order_notes=(_SORTED,))


def _is_sorted_by_energy(data: Source, model: IsingModel) -> bool:
    order = match(model.labels, data.labels, "the model", "the data")
    rows = pick_rows(data, np.unique(np.linspace(0, data.n_samples - 1, _CHECKED_ROWS).astype(np.int64)))
    found = energies(model, rows.bits[order], len(rows))
    steps = np.diff(found)
    steps = steps[abs(steps) > 1e-5 * np.ptp(found)]
    return len(steps) + 1 >= _FEWEST_LEVELS and bool((steps > 0).all() or (steps < 0).all())
