"""The identity test, by whichever method was asked for."""

from dataclasses import replace

import numpy as np

from rayising.core.errors import InputError, Refusal
from rayising.core.labels import match
from rayising.core.model import IsingModel
from rayising.core.result import Result
from rayising.fitting.provenance import fitted_notes, refuse_if_fitted_to
from rayising.inference.guarantees import Alternative, Guarantee
from rayising.inference.identity.imputation import imputed
from rayising.inference.identity.modes import BUDGET, UNEXAMINED, with_modes
from rayising.inference.prepare import Prepared
from rayising.inference.question import Question
from rayising.sampling.structure import cached
from rayising.stats.evidence import Evidence
from rayising.theory.alternatives import Bounds
from rayising.theory.distribution_sizes import GENERAL_METHODS


def run_identity(
    question: Question,
    prepared: Prepared,
    model: IsingModel,
    alternative: Alternative,
    *,
    fit_temperature: bool,
    budget: float = BUDGET,
) -> Result:
    method = question.method.name
    if fit_temperature and (method not in GENERAL_METHODS or alternative.epsilon is not None):
        raise InputError('fit_temperature needs method="auto", "resampling" or "one-pass", and takes no epsilon.')
    model_notes = fitted_notes(model)
    model = in_order_of(prepared, model)
    _check_model(model, method, alternative.bounds)
    guarantee = Guarantee.of(question, prepared, alternative)
    filled = imputed(guarantee.prepared.data, model, question.seed, fit_temperature=fit_temperature)
    prepared = replace(guarantee.prepared, data=filled.data)
    data = prepared.data

    # Each method is imported only when it runs, since loading its kernels takes time.
    def general() -> Evidence:
        from rayising.inference.identity.combined import combined_test

        return combined_test(data, model, question, fit_temperature=fit_temperature)

    def localization() -> Evidence:
        from rayising.inference.identity.expected import Expected
        from rayising.inference.identity.localization import localize_deviations

        return localize_deviations(data, Expected(model, question.seed))

    if method in GENERAL_METHODS:
        evidence = guarantee.backing(general, localization)
    elif method == "learn-then-test":
        from rayising.inference.learn_then_test.algorithms import learn_departure

        evidence = learn_departure(data, model, question, alternative)
    else:
        evidence = localization()
    if prepared.batches:
        from rayising.inference.identity.dependent import dependent_rows_test

        evidence = dependent_rows_test(data, prepared.batches, model, evidence, question.seed)
    kept = "consistent with the model"
    if method in GENERAL_METHODS:
        from rayising.inference.identity.witnesses import with_blame

        evidence, examined = with_modes(
            evidence, prepared, model, alpha=question.alpha, budget=budget, seed=question.seed
        )
        if not examined:
            kept = f"each spin is consistent with the model, but {UNEXAMINED}"
        evidence = with_blame(evidence, guarantee.prepared, model, question.alpha)
    return question.result(
        filled.qualify(evidence).noting(*model_notes, *guarantee.notes),
        prepared,
        kept=kept,
        rejected="differs from the model",
        power_guaranteed=guarantee.met,
    )


def in_order_of(prepared: Prepared, model: IsingModel) -> IsingModel:
    """The model with its spins in the data's order. It must not have been fitted to these rows."""
    order = match(prepared.data.labels, model.labels, "the data", "the model")
    refuse_if_fitted_to(model, prepared.given)
    if (np.diff(order) >= 0).all():
        return model
    return cached(model, ("in order", order.tobytes()), lambda: model.subset(order))


def _check_model(model: IsingModel, method: str, bounds: Bounds) -> None:
    """The null must be in the class. Data that are not differ from it, which the test itself will say."""
    if method == "forest":
        from rayising.inference.identity.expected import is_forest

        if (cycle := not is_forest(model)) or (bounds.max_field == 0 and model.fields.any()):
            raise Refusal(
                f'The model has {"a cycle" if cycle else "fields"}, but method="forest" needs a forest in zero field. '
                'Use method="localization" or "auto", which take any model.'
            )
    sizes = {
        "max_edges": model.n_edges,
        "max_degree": np.diff(model.couplings.indptr).max(),
        "max_coupling": abs(model.couplings.data).max(initial=0.0),
        "max_field": abs(model.fields).max(),
    }
    if broken := [f"{name}={size}" for name, size in sizes.items() if size > getattr(bounds, name)]:
        raise InputError(f"The bounds must hold for the model too, and it needs at least {', '.join(broken)}.")
