"""What the paper's methods assume of the model, checked against the data. Each check errs less than once in 3,000."""

import math

import numpy as np

from rayising.arrays import Array
from rayising.core.errors import Refusal
from rayising.data.source import Source
from rayising.inference.graph.cycles import any_field_cycle
from rayising.kernels.pairs.edge_scores import MAGNITUDE
from rayising.scan.edges import Edges, TopEdges
from rayising.stats.evidence import Evidence
from rayising.stats.zero_field import binomial_tail
from rayising.theory.graph_class import GraphClass
from rayising.theory.graph_correlations import edge_bound

RISK = 3e-4


def exceeds(data: Source, moments: Array | float, bound: float) -> Array:
    """Whether these sample moments are too large for pairs whose |moment| is at most `bound`."""
    counts = np.floor(data.n_samples * (1 + np.asarray(moments)) / 2 + 1e-3)
    return np.asarray(2 * math.comb(data.n_spins, 2) * binomial_tail(counts, data.n_samples, bound) <= RISK)


def require_caps(data: Source, stated: GraphClass, largest: float) -> None:
    """Under both caps no pair's moment can pass `edge_bound`. `largest` is the largest in size."""
    if stated.max_coupling is None or stated.max_degree is None:
        return
    if exceeds(data, largest, bound := edge_bound(stated.max_degree, stated.max_coupling)):
        raise Refusal(
            f"{strongest_pair(data)}, but max_coupling={stated.max_coupling:g} and max_degree={stated.max_degree} "
            f"allow at most {bound:.3g}. Raise the caps."
        )


def require_degrees(data: Source, stated: GraphClass, edges: Edges) -> None:
    """A pair whose moment is clearly past the no-edge bound is an edge, so no spin has too many of them."""
    sure = edges.take(exceeds(data, edges.score, stated.null_moment()))
    degrees = np.bincount(np.concatenate([sure.u, sure.v]), minlength=1)
    if degrees.max() > stated.need("max_degree", "screening"):
        raise Refusal(
            f"Under these caps spin {data.labels[int(degrees.argmax())]!r} must have at least {degrees.max():,} "
            f"neighbours, but max_degree is {stated.max_degree}. Raise max_degree or max_coupling."
        )


def strongest_pair(data: Source) -> str:
    (u, v, size), _ = TopEdges(data.n_spins, MAGNITUDE, 0.0, 1).run(data)
    return f"Spins {data.labels[u[0]]!r} and {data.labels[v[0]]!r} have a moment of size {size[0]:.3g}"


def confirmed(evidence: Evidence, data: Source, alpha: float, finding: str, advice: str) -> Evidence:
    """For a cycle found in data that no forest within the limits could give: the cause may be a wrong limit.

    So the test that needs no limits must agree, and the larger p-value stands.
    """
    other = any_field_cycle(data, alpha)
    finding += ", which no forest within the stated couplings gives"
    if other.pvalue > alpha:
        raise Refusal(
            f'{finding}. Either the limits are wrong, or there is a cycle that method="auto" does not find '
            f"(p = {other.pvalue:.3g}). {advice}"
        )
    return max(evidence, other, key=lambda each: each.pvalue).noting(
        f'{finding}. The larger of this method\'s p-value and that of method="auto" is reported.'
    )
