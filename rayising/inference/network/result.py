"""What `network` returns."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from rayising.arrays import Array, Floats, Integers
from rayising.core.columns import float_column, number_column, text_column
from rayising.core.display import html_summary
from rayising.core.errors import InputError
from rayising.core.labels import Labels, label_column, pair_positions
from rayising.data.distinct import Distinct
from rayising.inference.network.communities import communities
from rayising.inference.network.family import Family
from rayising.inference.network.nodes import EdgeSums, fields, symmetric
from rayising.inference.network.regressions import UNINFORMED, Findings
from rayising.inference.network.text import EDGE_NAMES, describe, heading
from rayising.scan.strongest import MAX_PAIRS
from rayising.stats.wald import half_width

ORIGINS = {"spin": 0.0, "0/1": -0.5}
"""By form, where the other spins stand, in the regressions' coding, when a spin's logit is its field or threshold."""
_COUPLING_UNITS = {"spin": 1 / 4, "0/1": 1.0}
_FIELD_UNITS = {"spin": 1 / 2, "0/1": 1.0}
"""By form, what a logit is multiplied by."""


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Network:
    """The edges that the data show, each given all other spins; or, against something, the edges that differ.

    It keeps a reference to the data, from which `pairs`, `nodes` and `overall` are worked out when they are asked for.

    Attributes
    ----------
    labels
        The spins' names.
    alpha, error
        The level, and whether it bounds the false discovery rate ("fdr") or the family-wise error ("fwer").
        Intervals cover with probability 1 - alpha, each on its own.
    form
        "spin" for couplings and fields, or "0/1" for log odds ratios and thresholds, in the same columns.
    against
        None, "model" or "group". Against something, couplings and fields are the data's less the other side's.
    notes
        What was assumed, and which columns were merged or left out.
    """

    labels: Labels
    n_samples: int
    alpha: float
    error: str
    form: str
    against: Literal["model", "group"] | None
    seed: int
    notes: tuple[str, ...]
    _distinct: Distinct
    _family: Family

    @property
    def n_spins(self) -> int:
        return len(self.labels)

    @cached_property
    def edges(self) -> pa.Table:
        """(u, v, coupling, se, low, high, pvalue, adjusted) for the pairs with `adjusted <= alpha`, clearest first."""
        family = self._family
        found = self._found
        free = self._distinct.free
        ends = free[family.u[found]], free[family.v[found]]
        return self._pair_table(*ends, self._estimates, family.pvalues[found], family.adjusted[found])

    def pairs(self, pairs: Iterable[tuple[Any, Any]] | None = None) -> pa.Table:
        """The columns of `edges` for any pairs, found or not.

        Parameters
        ----------
        pairs
            Pairs of labels. By default, every pair.

        Returns
        -------
        pyarrow.Table
            One row a pair, in the order given. A pair that the data say nothing about, such as one that is never
            observed together or that holds a constant or merged column, has a null coupling and a p-value of 1.

        Examples
        --------
        >>> import rayising as ri
        >>> net = ri.network(ri.sample(ri.models.chain(3, 0.5), 5000, seed=0))
        >>> [row["low"] < 0 < row["high"] for row in net.pairs([(0, 1), (0, 2)]).to_pylist()]
        [False, True]
        """
        if pairs is not None:
            u, v = pair_positions(self.labels, pairs)
        elif (n_pairs := self.n_spins * (self.n_spins - 1) // 2) > MAX_PAIRS:
            raise InputError(
                f"{n_pairs:,} pairs are past the limit of {MAX_PAIRS:,} in one table. Name those you want."
            )
        else:
            u, v = np.triu_indices(self.n_spins, 1)
        if (u == v).any():
            raise InputError(f"A pair needs two spins, but one names {self.labels[u[np.argmax(u == v)]]!r} twice.")
        places = self._by_spin(np.arange(self._family.n_spins), -1)
        low, high = np.sort([places[u], places[v]], axis=0)
        known = low >= 0
        found = np.full((len(Findings._fields), len(u)), np.nan)
        found[:, known] = self._family.conditioning.estimates(low[known], high[known])
        tests = np.ones((2, len(u)))
        tests[:, known] = self._family.lookup(low[known], high[known])
        return self._pair_table(u, v, Findings(*found), *tests)

    @cached_property
    def nodes(self) -> pa.Table:
        """One row a spin: its `field`, and its `degree` among the `edges`.

        A plain network adds `strength` and `expected_influence`, the sums of its edges' sizes and of its edges, its
        `community`, and for a duplicate column the one that it was `merged_into`. Against something, it adds the
        field's `pvalue` and `adjusted`. Each estimate has its interval in the columns that end in `_low` and `_high`.
        """
        family = self._family
        spins = np.arange(self.n_spins)
        columns = {"spin": label_column(self.labels, spins)}
        degree = number_column(np.diff(self.to_scipy().indptr).astype(np.int64))
        if self.against is not None:
            found = family.fields or Findings(*np.full((len(Findings._fields), self.n_spins), np.nan))
            pvalues = np.where(np.isnan(found.z), np.nan, family.conditioning.regressor.pvalues(found.z, found.freedom))
            columns |= self._node_columns("field", found, _FIELD_UNITS)
            columns["pvalue"] = float_column(pvalues)
            columns["adjusted"] = float_column(pvalues if family.fields is None else family.fields_adjusted)
            return pa.table(columns | {"degree": degree})
        found = fields(family.conditioning, np.arange(family.n_spins), origin=ORIGINS[self.form], tested=False)
        columns |= self._node_columns("field", found, _FIELD_UNITS) | {"degree": degree}
        logits = symmetric(family.n_spins, family.u[self._found], family.v[self._found], self._logits)
        strength, influence = EdgeSums(family.conditioning, logits.sign()).by_spin()
        columns |= self._node_columns("strength", strength._replace(estimate=abs(logits).sum(axis=1)), _COUPLING_UNITS)
        influence = influence._replace(estimate=logits.sum(axis=1))
        columns |= self._node_columns("expected_influence", influence, _COUPLING_UNITS)
        originals = self._distinct.originals
        # A coupling over its error is nearly a partial correlation. Alone, it would give rare spins too much say.
        sizes = abs(self._logits) / np.sqrt(self._estimates.variance)
        weights = symmetric(family.n_spins, family.u[self._found], family.v[self._found], sizes)
        community = self._by_spin(communities(weights, self.seed), -1)[originals]
        columns["community"] = number_column(community, originals < 0)
        columns["merged_into"] = label_column(self.labels, np.where(originals == spins, -1, originals))
        return pa.table(columns)

    @cached_property
    def overall(self) -> pa.Table | None:
        """Between two groups, (name, first, second, difference, se, pvalue) for the network as a whole; else None.

        "strength" is the sum of the couplings' sizes, over the edges that the two groups show together. "largest
        difference" is that of the pair which differs most clearly, with a p-value that allows for all pairs.
        """
        if self.against != "group":
            return None
        rows = np.array([self._family.strength(self.alpha), self._family.largest_difference()])
        rows[:, :4] *= _COUPLING_UNITS[self.form]
        names = ("first", "second", "difference", "se", "pvalue")
        columns = {name: float_column(column) for name, column in zip(names, rows.T, strict=True)}
        return pa.table({"name": text_column(["strength", "largest difference"])} | columns)

    def to_scipy(self) -> "sp.csr_array[np.float64]":
        """The couplings of the `edges` as a matrix.

        Returns
        -------
        scipy.sparse.csr_array
            Symmetric, with the spins in the order of `labels`.

        Examples
        --------
        >>> import rayising as ri
        >>> ri.network(ri.sample(ri.models.matching(4, 0.5), 5000, seed=0)).to_scipy().toarray()[0].round(1)
        array([0. , 0.5, 0. , 0. ])
        """
        free = self._distinct.free
        ends = free[self._family.u[self._found]], free[self._family.v[self._found]]
        return symmetric(self.n_spins, *ends, self._logits * _COUPLING_UNITS[self.form])

    def to_networkx(self) -> Any:
        """The `edges` as a graph on the labels.

        Returns
        -------
        networkx.Graph
            Its attributes are the columns of `nodes` and `edges`, and `weight`, which is the signed coupling.

        Examples
        --------
        >>> import rayising as ri
        >>> sorted(ri.network(ri.sample(ri.models.matching(4, 0.5), 5000, seed=0)).to_networkx().edges)
        [(0, 1), (2, 3)]
        """
        import networkx as nx

        graph = nx.Graph()
        graph.add_nodes_from((row.pop("spin"), row) for row in self.nodes.to_pylist())
        for row in self.edges.to_pylist():
            graph.add_edge(row.pop("u"), row.pop("v"), weight=row["coupling"], **row)
        return graph

    def to_dict(self) -> dict[str, Any]:
        """Everything but the data, as plain Python values.

        Returns
        -------
        dict
            The attributes, with `edges`, `nodes` and `overall` as lists of rows.

        Examples
        --------
        >>> import rayising as ri
        >>> len(ri.network(ri.sample(ri.models.matching(4, 0.5), 5000, seed=0)).to_dict()["edges"])
        2
        """
        names = ("n_samples", "n_spins", "alpha", "error", "form", "against", "seed")
        tables = {"edges": self.edges, "nodes": self.nodes, "overall": self.overall}
        rows = {name: None if table is None else table.to_pylist() for name, table in tables.items()}
        return {name: getattr(self, name) for name in names} | {"notes": list(self.notes)} | rows

    def _repr_html_(self) -> str:
        kind = f"{EDGE_NAMES[self.form]}s" if self.against is None else f"differences in {EDGE_NAMES[self.form]}s"
        tables = {f"Edges: {kind}, with {100 * (1 - self.alpha):g}% intervals": self.edges}
        if self.against is not None:
            tables["Differences in fields, clearest first"] = self.nodes.sort_by("pvalue")
            tables["The networks as a whole"] = self.overall
        return html_summary(heading(self), tables, self.notes)

    def __repr__(self) -> str:
        return describe(self)

    @cached_property
    def _found(self) -> Integers:
        """The edges, as places in the family."""
        ranked = self._family.ranked()
        return ranked[self._family.adjusted[ranked] <= self.alpha]

    @cached_property
    def _estimates(self) -> Findings:
        return self._family.conditioning.estimates(self._family.u[self._found], self._family.v[self._found])

    @property
    def _logits(self) -> Floats:
        return np.nan_to_num(self._estimates.estimate)

    def _by_spin(self, by_free_spin: Array, otherwise: float) -> Array:
        values = np.full(self.n_spins, otherwise, by_free_spin.dtype)
        values[self._distinct.free] = by_free_spin
        return values

    def _node_columns(self, name: str, found: Findings, units: dict[str, float]) -> dict[str, pa.Array]:
        estimate = self._by_spin(found.estimate, np.nan) * units[self.form]
        margin = self._by_spin(half_width(found.variance, found.freedom, self.alpha), np.nan) * units[self.form]
        values = {name: estimate, f"{name}_low": estimate - margin, f"{name}_high": estimate + margin}
        return {title: float_column(column) for title, column in values.items()}

    def _pair_table(self, u: Array, v: Array, found: Findings, pvalues: Floats, adjusted: Floats) -> pa.Table:
        unit = np.where(found.variance < UNINFORMED, _COUPLING_UNITS[self.form], np.nan)
        coupling = found.estimate * unit
        margin = half_width(found.variance, found.freedom, self.alpha) * unit
        floats = {
            "coupling": coupling,
            "se": np.sqrt(found.variance) * unit,
            "low": coupling - margin,
            "high": coupling + margin,
            "pvalue": pvalues,
            "adjusted": adjusted,
        }
        ends = {"u": label_column(self.labels, u), "v": label_column(self.labels, v)}
        return pa.table(ends | {name: float_column(column) for name, column in floats.items()})
