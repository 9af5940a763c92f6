"""The two-sample test's witnesses: the means that differ, and the couplings that do given the other differences."""

from dataclasses import replace

import numpy as np

from rayising.core.errors import some
from rayising.core.labels import Labels
from rayising.data.rereadable import stored
from rayising.inference.network.blame import blame
from rayising.inference.network.run import Side, two_groups
from rayising.inference.prepare import Prepared
from rayising.inference.two_sample.combined import one_family
from rayising.stats.evidence import Evidence, Witnesses
from rayising.stats.multiplicity import bonferroni


def with_blame(evidence: Evidence, first: Prepared, second: Prepared, labels: Labels, alpha: float) -> Evidence:
    """The evidence comes with the means that differ, and with pairs that are only suspects."""
    found = evidence.witnesses
    if evidence.pvalue > alpha:
        return evidence
    spins = found.take(found.v < 0)
    evidence = evidence.noting(*_as_proportions(spins.take(spins.pvalue <= alpha), labels))
    details = dict(evidence.details)
    pairs = None
    # Where the test of the couplings could not run, pairs are suspects only if no mean differs.
    if len(labels) > 1 and (details["dependence_pvalue"] is not None or (found.v >= 0).any()):
        regressor = two_groups(Side(first), stored(first.data), Side(second))
        pairs = blame(regressor, found.take(found.v >= 0), with_fields=False)
    pairs = pairs or Witnesses.none()
    if details["dependence_pvalue"] is not None:
        least = min(details["dependence_pvalue"], pairs.pvalue.min(initial=1.0))
        details["dependence_pvalue"] = float(bonferroni(least, 2))
        details["differs"] = [kind for kind in ("means", "dependence") if details[f"{kind}_pvalue"] <= alpha]
    # `one_family` has doubled the spins' p-values once already.
    witnesses = one_family(spins._replace(pvalue=np.where(spins.pvalue < 1, spins.pvalue / 2, 1.0)), pairs)
    witnesses = witnesses._replace(pvalue=np.maximum(witnesses.pvalue, evidence.pvalue))
    return replace(evidence, witnesses=witnesses, details=details)


def _as_proportions(spins: Witnesses, labels: Labels) -> list[str]:
    """A difference in the mean of a spin is twice that in its share of +1."""
    shares = some(f"{labels[u]!r} {50 * effect:+.1f}" for u, effect in zip(spins.u, spins.effect, strict=True))
    return [f"In percentage points, the first group's share of +1 less the second's: {shares}."] if shares else []
