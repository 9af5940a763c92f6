"""The Ising model."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import scipy  # It loads scipy.sparse on first use, which spares the commands that have no model.
from numpy.typing import ArrayLike

from rayising.arrays import Array, Floats, Integers
from rayising.core.errors import InputError
from rayising.core.labels import check_labels

FIT, FITTED_TO = "fit", "fitted_to"
"""The keys in a fitted model's `info` of the fit's summary, and of the fingerprint of its rows."""


class IsingModel:
    """P(x) proportional to exp(sum over u < v of J[u, v] x[u] x[v] + sum of h[u] x[u]), for x in {-1, +1}^n.

    Parameters
    ----------
    couplings
        J: a symmetric matrix with a zero diagonal, dense or scipy.sparse. It is copied.
    fields
        h: one number for each spin, or one for all. Zero by default.
    labels
        The spins' names; 0 to n - 1 by default.

    Examples
    --------
    >>> IsingModel([[0, 0.5], [0.5, 0]], fields=[0.1, 0], labels=["a", "b"])
    IsingModel(2 spins, 1 edges)
    """

    def __init__(self, couplings: Any, fields: ArrayLike | None = None, labels: Iterable[object] | None = None) -> None:
        self.couplings = _check_couplings(couplings)
        self.n_spins: int = self.couplings.shape[0]
        self.fields = _check_fields(fields, self.n_spins)
        self.labels = check_labels(labels, self.n_spins)
        self.info: dict[str, Any] = {}
        """Where the model came from. It is JSON, and is saved with the model."""

    @classmethod
    def from_edges(
        cls,
        n_spins: int,
        u: ArrayLike,
        v: ArrayLike,
        couplings: ArrayLike,
        fields: ArrayLike | None = None,
        labels: Iterable[object] | None = None,
    ) -> Self:
        """Build a model from a list of edges.

        Parameters
        ----------
        n_spins
            The number of spins.
        u, v
            The two ends of each edge, by position from 0. Give each edge once, in either direction; repeats add up.
        couplings
            J: one number for each edge, or one for all.
        fields
            h: one number for each spin, or one for all. Zero by default.
        labels
            The spins' names; 0 to n - 1 by default.

        Returns
        -------
        IsingModel
            The model with those edges and no others.

        Examples
        --------
        >>> IsingModel.from_edges(3, u=[0, 1], v=[1, 2], couplings=[0.5, -0.2]).edges
        (array([0, 1]), array([1, 2]), array([ 0.5, -0.2]))
        """
        ends = np.asarray(u, np.int64), np.asarray(v, np.int64)
        try:
            weights = np.broadcast_to(np.asarray(couplings, float), ends[0].shape)
            half = scipy.sparse.coo_array((weights, ends), shape=(n_spins, n_spins)).tocsr()
        except ValueError as error:
            raise InputError(f"The edges do not fit {n_spins:,} spins: {error}") from None
        return cls(half + half.T, fields, labels)

    @property
    def n_edges(self) -> int:
        return self.couplings.nnz // 2

    @property
    def edges(self) -> tuple[Integers, Integers, Floats]:
        """(u, v, coupling) by position, with u < v, sorted."""
        u = np.repeat(np.arange(self.n_spins), np.diff(self.couplings.indptr))
        upper = u < self.couplings.indices
        return u[upper], self.couplings.indices[upper].astype(np.int64), self.couplings.data[upper]

    def energy(self, spins: Any) -> Floats:
        """Minus the exponent, for each row of the data.

        Parameters
        ----------
        spins
            Samples, a stream, an array or a data frame, coded in any way that the tests take, or a single state.
            Spins are matched by label.

        Returns
        -------
        numpy.ndarray
            One energy for each row; NaN for a row with a missing cell.

        Examples
        --------
        >>> IsingModel([[0, 0.5], [0.5, 0]]).energy([[0, 0], [0, 1]])
        array([-0.5,  0.5])
        """
        from rayising.api.energy import energy  # Only the API knows every form that data can take.

        return energy(self, spins)

    def spin_energy(self, spins: Array) -> Floats:
        """`energy` without its checks and conversions, for inner loops.

        Parameters
        ----------
        spins
            An array (..., n) that is known to hold -1 and +1, with the spins in the model's own order.

        Returns
        -------
        numpy.ndarray
            Minus the exponent, for each row.

        Examples
        --------
        >>> IsingModel([[0, 0.5], [0.5, 0]]).spin_energy(np.array([[1, 1], [1, -1]]))
        array([-0.5,  0.5])
        """
        x = np.asarray(spins, float)
        return np.asarray(-(x * (0.5 * (x @ self.couplings) + self.fields)).sum(axis=-1))

    def scaled(self, factor: float) -> "IsingModel":
        """The same model at another temperature.

        Parameters
        ----------
        factor
            What to multiply the couplings and fields by. The temperature is divided by it.

        Returns
        -------
        IsingModel
            A new model with the same labels, and with an empty `info`.

        Examples
        --------
        >>> IsingModel([[0, 0.5], [0.5, 0]], fields=0.1).scaled(2).fields
        array([0.2, 0.2])
        """
        return IsingModel(self.couplings * factor, self.fields * factor, self.labels)

    def subset(self, spins: Integers) -> "IsingModel":
        """The model on some of the spins, without their edges to the others.

        This is not their marginal distribution, unless no edge is dropped.

        Parameters
        ----------
        spins
            Positions from 0, in the order wanted.

        Returns
        -------
        IsingModel
            A new model. Names are kept; spins without names are numbered from 0 again.

        Examples
        --------
        >>> model = IsingModel.from_edges(3, [0, 1], [1, 2], 0.5, labels=["a", "b", "c"])
        >>> part = model.subset(np.array([2, 1]))
        >>> part, part.labels
        (IsingModel(2 spins, 1 edges), ('c', 'b'))
        """
        labels = None if isinstance(self.labels, range) else [self.labels[u] for u in spins]
        return IsingModel(self.couplings[spins][:, spins], self.fields[spins], labels)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, IsingModel)
            and self.labels == other.labels
            and np.array_equal(self.fields, other.fields)
            and all(map(np.array_equal, self.edges, other.edges))
        )

    def __repr__(self) -> str:
        return f"IsingModel({self.n_spins:,} spins, {self.n_edges:,} edges)"


def _check_couplings(given: Any) -> "scipy.sparse.csr_array[np.float64]":
    try:
        array: Any = given if scipy.sparse.issparse(given) else np.asarray(given)
        matrix = scipy.sparse.csr_array(array.astype(np.float64, casting="same_kind"), copy=True)
    except (TypeError, ValueError) as error:
        raise InputError(f"couplings must be a square matrix of real numbers: {error}") from None
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.shape[0]:
        raise InputError(f"couplings must be a square matrix with at least one spin, not of shape {matrix.shape}.")
    matrix.sum_duplicates()
    if not np.isfinite(matrix.data).all():
        cells = matrix.tocoo()
        at = np.argmin(np.isfinite(cells.data))
        raise InputError(f"couplings must be finite, but [{cells.row[at]}, {cells.col[at]}] is {cells.data[at]}.")
    if (diagonal := matrix.diagonal()).any():
        u = np.flatnonzero(diagonal)[0]
        raise InputError(f"couplings must have a zero diagonal, but [{u}, {u}] is {diagonal[u]:g}. Use fields= for h.")
    asymmetry = (matrix - matrix.T).tocoo()
    if asymmetry.nnz:
        at = np.argmax(abs(asymmetry.data))
        u, v = asymmetry.row[at], asymmetry.col[at]
        if abs(asymmetry.data[at]) > 1e-12 * abs(matrix.data).max():
            raise InputError(
                f"couplings must be symmetric, but [{u}, {v}] is {matrix[u, v]} and [{v}, {u}] is {matrix[v, u]}. "
                "If J holds one triangle, pass J + J.T."
            )
        matrix = ((matrix + matrix.T) / 2).tocsr()
    matrix.eliminate_zeros()
    matrix.sort_indices()
    return matrix


def _check_fields(given: ArrayLike | None, n_spins: int) -> Floats:
    try:
        fields = np.asarray(0.0 if given is None else given).astype(np.float64, casting="same_kind")
    except (TypeError, ValueError) as error:
        raise InputError(f"fields must be real numbers: {error}") from None
    if fields.shape not in ((), (n_spins,)):
        raise InputError(f"fields must hold one number for each of the {n_spins:,} spins, not shape {fields.shape}.")
    if not np.isfinite(fields).all():
        raise InputError(f"fields must be finite, but that of spin {np.argmin(np.isfinite(fields))} is not.")
    return np.full(n_spins, fields)
