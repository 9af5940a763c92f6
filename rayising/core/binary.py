"""A model in 0/1 form: P(y) is proportional to exp(sum over u < v of W[u, v] y[u] y[v] + sum of t[u] y[u]), W = 4 J."""

import numpy as np

from rayising.arrays import Floats
from rayising.core.model import IsingModel


def thresholds(model: IsingModel) -> Floats:
    """t: each spin's log odds of +1 while its neighbours are all -1."""
    return np.asarray(2 * (model.fields - model.couplings.sum(axis=1)))


def from_binary(numbers: IsingModel) -> IsingModel:
    """The model whose W and t are held as the couplings and fields of `numbers`. `log_offset` is the constant left."""
    weights = numbers.couplings
    fields = numbers.fields
    model = IsingModel(weights / 4, fields / 2 + weights.sum(axis=1) / 4, numbers.labels)
    model.info["log_offset"] = float(fields.sum() / 2 + weights.sum() / 8) + 0.0
    return model
