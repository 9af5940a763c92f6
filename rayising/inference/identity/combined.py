"""The default identity test: fields, moments, scores on the model's edges and energy, combined."""

from dataclasses import replace

from rayising.core.model import IsingModel
from rayising.core.seeds import derive
from rayising.data.loading import load
from rayising.data.source import Source
from rayising.inference.identity.exchangeable_pairs import all_pairs_test, swap_test
from rayising.inference.identity.monte_carlo import MAX_REDRAWN_SPINS, monte_carlo_test, resample_nanoseconds
from rayising.inference.identity.residuals import Conditionals, fit_factor
from rayising.inference.identity.strongest import strongest_scores
from rayising.sampling.choose import trusted_sampler
from rayising.sampling.stream import Stream
from rayising.stats.evidence import DECISIVE, Component, Evidence, bonferroni, joint
from rayising.stats.monte_carlo import QUICK_NANOSECONDS, SETTLED, n_draws

_CHEAP_NANOSECONDS = 1e10
_LARGEST = "estimated error in the coupling or field most to blame"
_SPREAD = "root mean square error in the fields and edges beyond chance"
_BLIND = "Each spin was checked given the others, but wrong weights between distant modes would go unseen: "


def combined_test(
    source: Source,
    model: IsingModel,
    *,
    alpha: float,
    seed: int,
    draws: int,
    fit_temperature: bool,
    resample: bool | None = None,
) -> Evidence:
    """Compare complete data with null copies while that is cheap, and with one partner for each row beyond."""
    data, details = load(source), {}
    if fit_temperature:
        factor, error = fit_factor(Conditionals.of(model), data)
        model = model.scaled(factor)
        details = {"temperature": 1 / factor if factor else None, "inverse_temperature": factor}
        details["inverse_temperature_error"] = error
    conditionals, trusted = Conditionals.of(model), trusted_sampler(model)
    sampler = trusted[0] if trusted else None
    cost, may_settle = draws * resample_nanoseconds(data, model, sampler), resample is None and not fit_temperature
    if resample is None:
        resample = data.n_spins <= MAX_REDRAWN_SPINS and cost <= _CHEAP_NANOSECONDS
    moved = conditionals.moved(data, (1, 1), derive(seed, "partners"))
    witnesses, neg_log_p, spread = strongest_scores(conditionals, model, data, moved)
    effect, name = (abs(float(witnesses.effect[0])), _LARGEST) if witnesses.pvalue[0] <= 0.05 else (spread, _SPREAD)
    grounds = {"witnesses": witnesses, "effect": effect, "effect_name": name}
    strongest = bonferroni([Component("max score", neg_log_p, witnesses.pvalue.min())], calibration="bound", **grounds)
    if may_settle and cost > QUICK_NANOSECONDS and strongest.pvalue <= min(DECISIVE, alpha):
        return strongest.noting(SETTLED)
    if resample:
        evidence = monte_carlo_test(data, model, sampler, seed=seed, draws=draws, refit=fit_temperature).evidence(
            **grounds
        )
        evidence = evidence.sharpened(strongest.pvalue)
    else:
        # A fitted temperature is too rough for a comparison with fresh draws, and leaves no energy to test.
        partners = {"local": moved}
        if sampler and not fit_temperature:
            partners["global"] = load(Stream(sampler, derive(seed, "fresh"), data.labels, data.n_samples, {}))
        n_draws(alpha / (len(partners) + 2), draws)
        swaps = [
            swap_test(name, data, other, model, seed, draws, not fit_temperature) for name, other in partners.items()
        ]
        swaps.append(all_pairs_test(data, moved, seed, draws))
        evidence = joint([strongest, *(swap.evidence() for swap in swaps)], **grounds)
    if sampler is None:
        evidence = evidence.noting(_BLIND + "the model cannot be sampled with a guarantee.")
    elif fit_temperature and not resample:
        evidence = evidence.noting(_BLIND + 'with a fitted temperature, only method="resampling" sees them.')
    return replace(evidence, details=details, calibration="approximate" if fit_temperature else evidence.calibration)
