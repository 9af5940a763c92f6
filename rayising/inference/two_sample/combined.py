"""Do two groups of rows have one law? Test that, and then say what differs.

"The means are equal" and "the couplings are equal" together make the laws equal. So once the first test has
rejected, each of the two can be tested at the full level (closed testing).
"""

from dataclasses import replace

import numpy as np

from rayising.arrays import Integers
from rayising.core.errors import InputError
from rayising.core.hints import say
from rayising.data.rereadable import held
from rayising.data.source import Source
from rayising.inference.question import Question
from rayising.inference.two_sample.block_permutation import block_permutation_test
from rayising.inference.two_sample.means import Comparison, spin_deviations
from rayising.inference.two_sample.parts import Part, compare_worst_case, plan_parts
from rayising.inference.two_sample.permutation import most_spins, permutation_test, resample_nanoseconds
from rayising.stats.evidence import Evidence, Witnesses, combine_tests
from rayising.stats.multiplicity import bonferroni
from rayising.stats.routes import CHEAP_NANOSECONDS, SETTLED, choose_route

_UNTOLD = (
    "The groups, or their strata, are too small for this many spins to tell a change of couplings from one of means."
)
_TOO_WIDE = "A change of couplings is told from one of means only up to {:,} spins."
_TOO_SELECTED = "With cells missing in this way, a change of couplings cannot be told from one of means."
_DEAR_NANOSECONDS = 5 * CHEAP_NANOSECONDS
"""With strata or missing cells, resampling gets more time, since the chunks of one pass use the rows less well."""
_LEAST_LEVERAGE = 0.6
"""If hiding cells leaves a spin less of its leverage than this, one pass is better: its maxima see every cell."""


def combined_test(pooled: Source, sizes: Integers, question: Question) -> Evidence:
    """`pooled` is sorted by stratum, then group. `sizes` (strata, 2) has no zeros."""
    alpha = question.alpha
    plan = plan_parts(pooled, sizes, question.seed)
    comparisons = [_named(_compare(part, question), part, ending) for ending, part in plan.parts.items()]
    if len(plan.unexplained):
        comparisons.append(compare_worst_case(pooled, sizes, plan.unexplained))
    evidence, spins, tables = _together(comparisons)
    evidence = evidence.noting(*plan.notes)
    if pooled.has_missing:
        evidence = replace(evidence, calibration="approximate")
    pvalues: dict[str, float | None] = {"means": float(spins.pvalue.min(initial=1.0)), "dependence": None}
    pairs = Witnesses.none()
    rejected = evidence.pvalue <= alpha
    if rejected and pooled.n_spins > 1:
        shift = _changed_couplings(plan.whole, question.seed)
        if isinstance(shift, str):
            evidence = evidence.noting(shift)
            pairs = tables if spins.pvalue.min(initial=1.0) > alpha else pairs
        else:
            pvalues["dependence"], pairs = shift
    differs = [kind for kind, own in pvalues.items() if rejected and own is not None and own <= alpha]
    details = {f"{kind}_pvalue": own for kind, own in pvalues.items()}
    witnesses = one_family(spins, pairs)
    if rejected:
        evidence = evidence.sharpened(float(witnesses.pvalue.min(initial=1.0)))
    return replace(evidence, witnesses=witnesses, details={**details, "differs": differs})


def _compare(part: Part, question: Question) -> Comparison:
    """Permute rows while that is cheap, and take one pass over the pairs beyond."""
    data = part.exchangeable
    sizes = part.sizes
    most = most_spins(data, sizes)
    route = choose_route(
        question.method.name,
        question.draws * resample_nanoseconds(data, sizes),
        can_resample=data.n_spins <= most and _keeps_leverage(part),
        budget=_DEAR_NANOSECONDS if data.has_missing or len(sizes) > 1 else CHEAP_NANOSECONDS,
    )
    if route.name == "one-pass" or route.bound_first:
        found = block_permutation_test(
            part.data, sizes, alpha=question.alpha, seed=question.seed, draws=question.draws, exchangeable=data
        )
        if route.name == "one-pass":
            return found
        if route.is_settled_by(found.evidence.pvalue, question.alpha):
            return found._replace(evidence=found.evidence.noting(SETTLED))
    if data.n_spins > most:
        raise InputError(
            f"Permuting these rows takes at most {most:,} spins, not {data.n_spins:,}. Use {say('method', 'one-pass')}."
        )
    return permutation_test(held(data, f"Use {say('method', 'one-pass')}."), sizes, question)


def _keeps_leverage(part: Part) -> bool:
    if part.exchangeable is part.data:
        return True
    before, after = (spin_deviations(data, part.sizes).leverages for data in (part.data, part.exchangeable))
    return bool((after >= _LEAST_LEVERAGE * before).all())


def _named(comparison: Comparison, part: Part, ending: str) -> Comparison:
    """A part's comparison, with its spins in their places and this ending on the names of its statistics."""
    evidence, spins, pairs = comparison
    return Comparison(evidence.renamed(ending), part.own(spins), part.own(pairs))


def _together(comparisons: list[Comparison]) -> Comparison:
    """The comparisons share the level equally. The route and the effect are the first one's."""
    if len(comparisons) == 1:
        return comparisons[0]
    parts, spins, pairs = map(list, zip(*comparisons, strict=True))
    notes = tuple(dict.fromkeys(note for part in parts for note in part.notes))
    evidence = combine_tests(parts, effect=parts[0].effect, effect_name=parts[0].effect_name, notes=notes)
    return Comparison(replace(evidence, route=parts[0].route), one_family(*spins), one_family(*pairs))


def _changed_couplings(whole: Part | None, seed: int) -> tuple[float, Witnesses] | str:
    """A p-value and the pairs to blame, or the reason why the data cannot tell."""
    from rayising.inference.two_sample.coupling_shift import MAX_REGRESSED_SPINS, coupling_shift

    if whole is None or whole.data.n_spins < 2:
        return _TOO_SELECTED
    if shift := coupling_shift(whole.exchangeable, whole.sizes, seed):
        return shift[0], whole.in_place(shift[1])
    return _UNTOLD if whole.data.n_spins <= MAX_REGRESSED_SPINS else _TOO_WIDE.format(MAX_REGRESSED_SPINS)


def one_family(*lists: Witnesses) -> Witnesses:
    """Lists of witnesses that share the level equally, as one list with the strongest first."""
    u, v, effect, pvalue = map(np.concatenate, zip(*lists, strict=True))
    return Witnesses(u, v, effect, bonferroni(pvalue, len(lists))).take(np.argsort(pvalue, kind="stable")).notable()
