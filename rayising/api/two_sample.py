"""Do two groups differ?"""

from dataclasses import replace
from typing import Any

import numpy as np

from rayising.api.data import as_source
from rayising.api.verdict import Question
from rayising.arrays import Array, Integers
from rayising.core.errors import InputError, Refusal
from rayising.core.labels import match
from rayising.core.result import Result
from rayising.data.loading import load
from rayising.data.samples import Samples, complete_rows
from rayising.inference.row_order import require_independent_rows
from rayising.inference.two_sample.combined import combined_test
from rayising.kernels.bits.reorder import take_samples
from rayising.stats.monte_carlo import ROUTES

_ROUTES = ROUTES | {"permutation": True}
_VERDICTS = {
    (): "the groups differ",
    ("means",): "the groups differ in their means",
    ("dependence",): "the groups differ in their dependence",
    ("means", "dependence"): "the groups differ in their means and in their dependence",
}


def two_sample_test(
    first: Any,
    second: Any,
    *,
    method: str = "auto",
    alpha: float = 0.05,
    seed: int | None = None,
    resamples: int | None = None,
) -> Result:
    """Test whether two groups of rows have the same distribution, by permuting the rows between them.

    "auto" does so by "resampling" (also called "permutation") while that is cheap, and in "one-pass" beyond.
    If both have strata, rows are always resampled, and move only within a stratum. Rows with missing cells are
    dropped. After a rejection, `result.differs` lists what was shown to differ: "means", "dependence" (the
    couplings), both or neither. Effects are the first group's value less the second's.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> two_sample_test(rng.random((200, 5)) < 0.3, rng.random((300, 5)) < 0.6, seed=0).conclusion
    'the groups differ in their means'
    """
    question = Question.checked("two-sample", method, ("auto", *_ROUTES), alpha, seed, resamples)
    sources = as_source(first), as_source(second)
    places = match(sources[0].labels, sources[1].labels, "the first group", "the second group")
    groups = [load(source) for source in sources]
    strata = _shared_strata(*groups)
    notes = [note for group in groups for note in require_independent_rows(group, "the two-sample test", question.seed)]
    pooled, sizes, unused = _pooled(groups[0], groups[1].subset(places), strata)
    if unused:
        notes.append(f"{unused:,} rows were left out, as their strata hold only one of the groups.")
    evidence = combined_test(
        pooled, sizes, alpha=question.alpha, seed=question.seed, draws=question.draws, resample=_ROUTES.get(method)
    )
    evidence = replace(evidence, details=evidence.details | {"group_sizes": sizes.sum(axis=0).tolist()})
    return question.result(
        evidence.noting(*dict.fromkeys(notes)),
        pooled,
        kept="no evidence of a difference",
        rejected=_VERDICTS[tuple(evidence.details["differs"])],
    )


def _shared_strata(first: Samples, second: Samples) -> list[Array]:
    """Each group's strata under one set of codes. They are matched by name, as each group has codes of its own."""
    if first.strata is None and second.strata is None:
        return [np.zeros(len(group), np.int64) for group in (first, second)]
    codes: dict[str, int] = {}
    shared = []
    for which, group in (("first", first), ("second", second)):
        if group.strata is None:
            raise InputError(f"The {which} group has no strata, but the other has. Give them for both or for neither.")
        names = group.info.get("strata_names", ())
        if len(names) != group.strata.max() + 1:
            raise InputError(
                f"The strata of the {which} group have lost their names, so they cannot be matched with the other's. "
                "Give them again, as in as_samples(data, strata=sites)."
            )
        shared.append(np.array([codes.setdefault(str(name), len(codes)) for name in names])[group.strata])
    return shared


def _pooled(first: Samples, second: Samples, strata: list[Array]) -> tuple[Samples, Integers, int]:
    """The complete rows by stratum, then group; those blocks' sizes; and how many rows had no one to swap with.

    Incomplete rows would carry their gaps along, and a group with more gaps would then seem to differ.
    """
    # One number says where a row goes. The words are joined as they are, so padding stands between the groups.
    blocks = np.full((64 * (first.bits.shape[1] + second.bits.shape[1])), -1)
    dropped = 0
    for side, (group, codes) in enumerate(zip((first, second), strata, strict=True)):
        own = blocks[side * 64 * first.bits.shape[1] :][: len(group)]
        own[:] = np.where(complete_rows(group), 2 * codes + side, -1)
        if (own < 0).all():
            raise InputError(
                f"The two-sample test uses complete rows, and the {('first', 'second')[side]} group has none. "
                "Leave out the columns with the most gaps."
            )
        dropped += int((own < 0).sum()) + group.info.get("dropped_rows", 0)
    rows = np.flatnonzero(blocks >= 0)
    sizes = np.bincount(blocks[rows], minlength=(blocks.max() | 1) + 1).reshape(-1, 2)
    mixed = sizes.min(axis=1) > 0
    if not mixed.any():
        raise Refusal("No stratum holds rows of both groups, so none can be compared. Use coarser strata, or none.")
    rows = rows[mixed[blocks[rows] // 2]]
    bits = take_samples(np.hstack([first.bits, second.bits]), rows[np.argsort(blocks[rows], kind="stable")])
    labels = second.labels if isinstance(first.labels, range) else first.labels
    pooled = Samples(bits, len(rows), labels=labels, rows="independent", info={"dropped_rows": dropped})
    return pooled, sizes[mixed], int(sizes[~mixed].sum())
