"""The goodness-of-fit test from prepared data to a result: odd columns, small strata, missing cells and the verdict."""

from dataclasses import replace

import numpy as np

from rayising.core.errors import InputError, Refusal
from rayising.core.result import Result
from rayising.core.seeds import derive
from rayising.data.rereadable import held_if_small, stored
from rayising.data.source import Source
from rayising.data.views import View, take_rows
from rayising.engine.workers import one_blas_thread
from rayising.fitting.columns import Columns
from rayising.fitting.estimators import default_estimator
from rayising.fitting.missing import filled_from, missing_notes
from rayising.inference.goodness_of_fit.score_test import ACTIVITY, TRIPLET_SQUARES, score_test, undecided
from rayising.inference.prepare import Prepared
from rayising.inference.question import Question
from rayising.stats.batches import Batches
from rayising.stats.evidence import Evidence

MAX_TESTED_SPINS = 200
_SMALLEST_STRATUM = 8
_MOST_STRATA = 256


class _Complete(View):
    """For the result, which must not say a second time that cells are missing."""

    has_missing = False


def run_fit_test(question: Question, prepared: Prepared) -> Result:
    data, notes = _in_large_strata(held_if_small(stored(prepared.data)))
    columns = Columns.of(data)
    free = columns.free_data()
    _check_size(free.n_spins)
    notes += columns.notes("were left out", "were left out") + missing_notes(data)
    if data.strata is not None and np.bincount(data.strata).max() < _SMALLEST_STRATUM:
        evidence = undecided(f"no stratum has {_SMALLEST_STRATUM} rows")
    else:
        with one_blas_thread:  # A lone chunk is scored here, and sums depend on the number of threads.
            evidence = _test(free, prepared.batches is not None, question.seed)
    return question.result(
        evidence.noting(*_what_fails(evidence, question.alpha), *notes),
        replace(prepared, data=_Complete(data)),
        kept="no evidence against a pairwise model" if evidence.details["triplets"] else "too few rows to tell",
        rejected="a pairwise model is not enough",
    )


def _check_size(n_spins: int) -> None:
    if n_spins > MAX_TESTED_SPINS:
        raise InputError(f"The fit test takes at most {MAX_TESTED_SPINS} spins, not {n_spins:,}. Choose fewer columns.")
    if n_spins < 3:
        raise Refusal(f"The fit test needs 3 spins that vary and differ from each other, but the data have {n_spins}.")


def _in_large_strata(data: Source) -> tuple[Source, list[str]]:
    """Each stratum costs every regression a coefficient, and a few rows cannot pay for one."""
    if data.strata is None:
        return data, []
    sizes = np.bincount(data.strata)
    largest = np.argsort(-sizes, kind="stable")[:_MOST_STRATA]
    rows = np.flatnonzero(np.isin(data.strata, largest[sizes[largest] >= _SMALLEST_STRATUM]))
    if len(rows) in (0, data.n_samples):
        return data, []
    note = (
        f"{data.n_samples - len(rows):,} rows were left out: the test takes the {_MOST_STRATA} largest strata, "
        f"if they have {_SMALLEST_STRATUM} rows."
    )
    return take_rows(data, rows), [note]


def _test(data: Source, may_depend: bool, seed: int) -> Evidence:
    if data.has_missing:
        # Cells drawn from a pairwise fit keep a true null true. They can only dilute what the observed cells show.
        estimate = default_estimator(data, None).estimate(data, derive(seed, "fit"))
        data = filled_from(data, estimate.glauber(), seed)
    as_independent = score_test(data, None, seed)
    if not may_depend or not as_independent.details["triplets"]:
        return as_independent
    corrected = score_test(data, Batches.of(data.design, data.n_samples), seed)
    return replace(corrected, independent_pvalue=as_independent.pvalue)


def _what_fails(evidence: Evidence, alpha: float) -> list[str]:
    """A sentence for each statistic that rejects by itself, after allowing for the others."""
    notes = []
    for name, _, pvalue in evidence.components:
        if pvalue * len(evidence.components) > alpha:
            break
        if name == ACTIVITY:
            notes.append("The collective activity fails: a spin's log odds bend with the number of others at +1.")
        elif name == TRIPLET_SQUARES:
            notes.append("The triplets fail as a whole.")
        else:
            worst = evidence.details["triplets"][0]
            blame = f"three-spin coupling {worst['effect']:+.3g}, adjusted p = {worst['pvalue']:.3g}"
            notes.append(f"The triplet that fits worst is {' - '.join(map(str, worst['spins']))}: {blame}.")
    return notes
