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
    """Convert a dimod model with energy E to the model P(x) proportional to exp(-E(x) / temperature).

    The sign turns: dimod's J = +1 is antiferromagnetic.

    Parameters
    ----------
    bqm
        A `dimod.BinaryQuadraticModel`. For a BINARY one, 0 becomes -1.
    temperature
        In the units of E. It must be given, as dimod does not carry one.

    Returns
    -------
    IsingModel
        The model, for which E(x) = temperature * (model.energy(x) - model.info["log_offset"]).

    Examples
    --------
    >>> import dimod
    >>> bqm = dimod.BinaryQuadraticModel.from_ising({}, {("a", "b"): 1.0})
    >>> from_dimod(bqm, temperature=2).edges[2]
    array([-0.5])
    """
    return from_bqm(bqm, temperature)


def to_dimod(model: IsingModel, temperature: float = 1.0) -> Any:
    """Convert a model to dimod's form: the inverse of `from_dimod`.

    Parameters
    ----------
    model
        The model to convert.
    temperature
        The temperature at which the energy is to give this model.

    Returns
    -------
    dimod.BinaryQuadraticModel
        A SPIN model whose variables are the labels.

    Examples
    --------
    >>> bqm = to_dimod(IsingModel([[0, 0.5], [0.5, 0]], labels=["a", "b"]), temperature=2)
    >>> float(bqm.quadratic["a", "b"])
    -1.0
    """
    return to_bqm(check_model(model), temperature)


def from_isingfit(weights: Any, thresholds: Any, labels: Iterable[object] | None = None) -> IsingModel:
    """Convert a model of variables that are 0 or 1, as IsingFit and IsingSampler write it.

    That is P(y) proportional to exp(sum over u < v of W[u, v] y[u] y[v] + sum of t[u] y[u]), for y in {0, 1}^n.

    Parameters
    ----------
    weights
        W: a symmetric matrix with a zero diagonal. A data frame or an xarray matrix gives the labels too.
    thresholds
        t: one number for each variable, or one for all. Thresholds that carry labels, such as a pandas Series, are
        matched by them.
    labels
        The variables' names; by default the frame's columns, or 0 to n - 1.

    Returns
    -------
    IsingModel
        The same distribution, with -1 in place of 0.

    Examples
    --------
    >>> from_isingfit([[0, 2], [2, 0]], [-1, 0]).fields
    array([0. , 0.5])
    """
    weights, thresholds = (given.to_pandas() if hasattr(given, "dims") else given for given in (weights, thresholds))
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
    """Convert a model to variables that are 0 or 1: the inverse of `from_isingfit`.

    Parameters
    ----------
    model
        The model to convert, of at most 20,000 spins.

    Returns
    -------
    weights : numpy.ndarray
        W, a dense symmetric matrix. Each weight is 4 J, the log odds ratio of a pair given the other spins.
    thresholds : numpy.ndarray
        t, the log odds of a 1 when all other variables are 0.

    Examples
    --------
    >>> weights, thresholds = to_isingfit(IsingModel([[0, 0.5], [0.5, 0]]))
    >>> weights[0], thresholds
    (array([0., 2.]), array([-1., -1.]))
    """
    numbers = to_convention(check_model(model), "0/1")
    return dense_couplings(numbers), numbers.fields
