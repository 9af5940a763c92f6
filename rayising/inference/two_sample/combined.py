"""Do two groups of rows have one law? Test that, and then say what differs.

"The means are equal" and "the couplings are equal" together make the laws equal. So once the first test has
rejected, each of the two can be tested at the full level (closed testing).
"""

from dataclasses import replace

import numpy as np

from rayising.arrays import Integers
from rayising.core.errors import InputError
from rayising.data.samples import Samples
from rayising.inference.question import Question
from rayising.inference.two_sample.means import Comparison
from rayising.inference.two_sample.permutation import MAX_RELABELLED_SPINS, permutation_test, resample_nanoseconds
from rayising.stats.evidence import Evidence, Witnesses
from rayising.stats.multiplicity import bonferroni
from rayising.stats.routes import SETTLED, choose_route

_UNTOLD = (
    "The groups, or their strata, are too small for this many spins to tell a change of couplings from one of means."
)
_TOO_WIDE = "A change of couplings is told from one of means only up to {:,} spins."


def combined_test(pooled: Samples, sizes: Integers, question: Question) -> Evidence:
    """`pooled` is complete and sorted by stratum, then group. `sizes` (strata, 2) has no zeros."""
    alpha = question.alpha
    evidence, spins, tables = _compare(pooled, sizes, question)
    pvalues: dict[str, float | None] = {"means": min(1.0, float(spins.pvalue.min())), "dependence": None}
    pairs = Witnesses.none()
    rejected = evidence.pvalue <= alpha
    if rejected and pooled.n_spins > 1:
        from rayising.inference.two_sample import coupling_shift

        if shift := coupling_shift.coupling_shift(pooled, sizes, question.seed):
            pvalues["dependence"], pairs = shift
        else:
            most = coupling_shift.MAX_REGRESSED_SPINS
            evidence = evidence.noting(_UNTOLD if pooled.n_spins <= most else _TOO_WIDE.format(most))
            pairs = tables if spins.pvalue.min() > alpha else pairs
    differs = [kind for kind, own in pvalues.items() if rejected and own is not None and own <= alpha]
    details = {f"{kind}_pvalue": own for kind, own in pvalues.items()}
    witnesses = one_family(spins, pairs)
    if rejected:
        evidence = evidence.sharpened(float(witnesses.pvalue[0]))
    return replace(evidence, witnesses=witnesses, details={**details, "differs": differs})


def _compare(pooled: Samples, sizes: Integers, question: Question) -> Comparison:
    """Permute rows while that is cheap, and always within strata; take one pass over the pairs beyond."""
    can_pass_once = len(sizes) == 1
    route = choose_route(
        question.method.name,
        question.draws * resample_nanoseconds(pooled, sizes),
        can_resample=pooled.n_spins <= MAX_RELABELLED_SPINS,
        can_pass_once=can_pass_once,
    )
    if route.name == "one-pass" or (route.bound_first and can_pass_once):
        from rayising.inference.two_sample.block_permutation import block_permutation_test

        found = block_permutation_test(pooled, sizes, alpha=question.alpha, seed=question.seed, draws=question.draws)
        if route.name == "one-pass":
            return found
        if route.is_settled_by(found.evidence.pvalue, question.alpha):
            return found._replace(evidence=found.evidence.noting(SETTLED))
    if pooled.n_spins > MAX_RELABELLED_SPINS:
        raise InputError(
            f"Permuting rows, which strata need, takes at most {MAX_RELABELLED_SPINS:,} spins, not {pooled.n_spins:,}. "
            "Choose fewer columns, or test each stratum on its own."
        )
    return permutation_test(pooled, sizes, question)


def one_family(spins: Witnesses, pairs: Witnesses) -> Witnesses:
    """Spins and pairs share the level equally."""
    u, v, effect, pvalue = map(np.concatenate, zip(spins, pairs, strict=True))
    return Witnesses(u, v, effect, bonferroni(pvalue, 2)).take(np.argsort(pvalue, kind="stable")).notable()
