"""Models to and from other libraries' conventions."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from rayising.api.data import check_model
from rayising.arrays import Floats
from rayising.core.binary import from_binary
from rayising.core.errors import InputError
from rayising.core.model import IsingModel
from rayising.io.models.conventions import dense_couplings, from_bqm, to_bqm, to_convention


def from_dimod(bqm: Any, temperature: float | None = None) -> IsingModel:
    """The model P(x) proportional to exp(-E(x) / temperature), for a dimod BinaryQuadraticModel with energy E.

    The temperature must be given, as dimod does not carry one. The sign turns: dimod's J = +1 is antiferromagnetic.
    For a BINARY model, 0 becomes -1. E(x) = temperature * (model.energy(x) - model.info["log_offset"]).
    """
    return from_bqm(bqm, temperature)


def to_dimod(model: IsingModel, temperature: float = 1.0) -> Any:
    """The SPIN BinaryQuadraticModel that gives this model at this temperature: the inverse of `from_dimod`."""
    return to_bqm(check_model(model), temperature)


def from_isingfit(weights: Any, thresholds: Any, labels: Iterable[object] | None = None) -> IsingModel:
    """The model P(y) proportional to exp(sum over u < v of W[u, v] y[u] y[v] + sum of t[u] y[u]), for y in {0, 1}^n.

    This is how IsingFit and IsingSampler write it. 0 becomes -1. A data frame of weights gives the labels, and
    thresholds that carry labels, such as a pandas Series, are matched by them.

    Examples
    --------
    >>> from_isingfit([[0, 2], [2, 0]], [-1, 0]).fields
    array([0. , 0.5])
    """
    labels = getattr(weights, "columns", None) if labels is None else labels
    if labels is not None and hasattr(thresholds, "keys"):
        labels, named = list(labels), dict(thresholds)
        if named.keys() == set(labels):
            thresholds = np.array([named[label] for label in labels])
        elif list(named) != list(range(len(named))):
            raise InputError("The thresholds and the weights have different labels.")
    if thresholds is None:
        raise InputError("Give the thresholds too, or 0 if there are none.")
    return from_binary(IsingModel(weights, thresholds, labels))


def to_isingfit(model: IsingModel) -> tuple[Floats, Floats]:
    """(weights, thresholds) for variables of 0 and 1, as dense arrays: the inverse of `from_isingfit`."""
    numbers = to_convention(check_model(model), "0/1")
    return dense_couplings(numbers), numbers.fields
