"""The default identity test: fields, moments, scores on the model's edges and energy, combined."""

from dataclasses import replace
from functools import cache
from typing import Any

from rayising.core.model import IsingModel
from rayising.core.seeds import derive
from rayising.data.rereadable import held, held_if_small, make_rereadable
from rayising.data.source import Source
from rayising.engine.workers import one_blas_thread
from rayising.inference.identity.exchangeable_pairs import all_pairs_test, swap_tests
from rayising.inference.identity.monte_carlo import (
    MAX_REDRAWN_SPINS,
    monte_carlo_test,
    resample_nanoseconds,
    resampled_rows,
)
from rayising.inference.identity.residuals import Conditionals, fit_factor
from rayising.inference.identity.strongest import strongest_scores
from rayising.inference.question import Question
from rayising.sampling.choose import trusted_sampler
from rayising.sampling.glauber import Sampler
from rayising.sampling.stream import Stream
from rayising.stats.evidence import Component, Evidence, combine_components, combine_tests
from rayising.stats.monte_carlo import check_draws, n_draws
from rayising.stats.routes import SETTLED, choose_route

_BUDGET_NANOSECONDS = 1e10
"""Resampling gets more time here than in other tests, since one pass sees less."""
_SPREAD = "root mean square error in the fields and edges beyond chance"


@one_blas_thread
def combined_test(source: Source, model: IsingModel, question: Question, *, fit_temperature: bool) -> Evidence:
    """Compare complete data with resamples while that is cheap, and with one partner for each row beyond."""
    data = make_rereadable(held_if_small(source))
    if not fit_temperature:
        return _at_temperature(data, model, question, fitted=False)
    factor, error = fit_factor(Conditionals.of(model), data)
    evidence = _at_temperature(data, model.scaled(factor), question, fitted=True)
    details = {
        "temperature": 1 / factor if factor else None,
        "inverse_temperature": factor,
        "inverse_temperature_error": error,
    }
    return replace(evidence, details=details, calibration="approximate")


def _at_temperature(data: Source, model: IsingModel, question: Question, *, fitted: bool) -> Evidence:
    conditionals = Conditionals.of(model)
    trusted = trusted_sampler(model)
    sampler = trusted[0] if trusted else None
    route = choose_route(
        question.method.name,
        question.draws * resample_nanoseconds(data, model, sampler),
        can_resample=data.n_spins <= MAX_REDRAWN_SPINS,
        budget=_BUDGET_NANOSECONDS,
    )
    if route.name == "resampling":
        data = resampled_rows(data)
    moved = cache(lambda: make_rereadable(conditionals.moved(data, (1, 1), derive(question.seed, "partners"))))
    witnesses, neg_log_p, spread = strongest_scores(conditionals, model, data, moved)
    grounds: dict[str, Any] = {"witnesses": witnesses, "effect": spread, "effect_name": _SPREAD}
    largest = Component("max score", neg_log_p, witnesses.pvalue.min())
    strongest = combine_components([largest], calibration="bound", **grounds)
    if not fitted and route.is_settled_by(strongest.pvalue, question.alpha):
        return strongest.noting(SETTLED)
    if route.name == "resampling":
        resampled = monte_carlo_test(held(data), model, sampler, seed=question.seed, draws=question.draws, refit=fitted)
        evidence = resampled.evidence(**grounds).sharpened(strongest.pvalue)
    else:
        # A fitted temperature is too rough for a comparison with fresh draws, and leaves no energy to test.
        swaps = _swap_tests(data, moved(), model, None if fitted else sampler, question, with_energy=not fitted)
        evidence = combine_tests([strongest, *swaps], **grounds)
    return evidence


def _swap_tests(
    data: Source, moved: Source, model: IsingModel, sampler: Sampler | None, question: Question, *, with_energy: bool
) -> list[Evidence]:
    """Each row against a reversible step from it and, given a sampler, against a fresh draw."""
    partners = {"local": moved}
    if sampler:
        partners["global"] = Stream(sampler, derive(question.seed, "fresh"), data.labels, data.n_samples, {})
    check_draws(n_draws(question.alpha / (len(partners) + 2), question.draws))
    swaps = swap_tests(data, partners, model, question.seed, question.draws, with_energy)
    swaps.append(all_pairs_test(data, Conditionals.of(model), question.seed, question.draws))
    return [swap.evidence() for swap in swaps]
