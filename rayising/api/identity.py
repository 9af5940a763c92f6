"""Do the samples follow this model?"""

from typing import Any

import numpy as np

from rayising.api.data import as_source, check_model
from rayising.api.guarantees import Guarantee, n_hypotheses
from rayising.api.verdict import Question
from rayising.core.errors import InputError, Refusal
from rayising.core.labels import match
from rayising.core.model import IsingModel
from rayising.core.result import Result
from rayising.data.loading import load
from rayising.fitting.provenance import refuse_if_fitted_to
from rayising.inference.row_order import require_independent_rows
from rayising.stats.evidence import Evidence
from rayising.stats.monte_carlo import ROUTES
from rayising.theory.alternatives import Bounds
from rayising.theory.distribution_sizes import GENERAL_METHODS, METHODS


def identity_test(
    data: Any,
    model: IsingModel,
    *,
    method: str = "auto",
    alpha: float = 0.05,
    seed: int | None = None,
    resamples: int | None = None,
    fit_temperature: bool = False,
    hypotheses: int | None = None,
    epsilon: float | None = None,
    power: float = 0.8,
    max_coupling: float | None = None,
    max_field: float | None = None,
    max_degree: int | None = None,
    max_edges: int | None = None,
) -> Result:
    """Test whether the rows are independent draws from `model`.

    Spins are matched by label. Rows with missing cells are dropped, and every stratum must follow the same model.

    Parameters
    ----------
    data
        Samples, a stream, or any array or data frame of binary columns.
    method
        "auto" combines several statistics, by "resampling" while that is cheap and in "one-pass" beyond. The others
        are from Daskalakis, Dikkala and Kamath: "localization", "learn-then-test" and, in zero field, "forest".
    resamples
        The most null copies to draw.
    fit_temperature
        Test the model up to a temperature, and report it.
    hypotheses
        The number of sign vectors that learn-then-test learns; about n^(2/3) in zero field, and n^(1/3) otherwise.
    epsilon, power
        The symmetric KL divergence from the model that is to be detected, and how often. They set
        `power_guaranteed`, and the length of a stream that has none.
    max_coupling, max_field, max_degree, max_edges
        Bounds on both `model` and the data's own model, for the guarantee. `max_field=0` selects the zero-field
        learn-then-test.

    Examples
    --------
    >>> import rayising as ri
    >>> x = ri.sample(ri.models.chain(20, 0.5), 2000, seed=0)
    >>> identity_test(x, ri.models.chain(20, 0.3), method="forest", seed=0).conclusion
    'differs from the model'
    """
    question = Question.checked("identity", method, (*GENERAL_METHODS, *METHODS["identity"]), alpha, seed, resamples)
    check_model(model)
    if fit_temperature and (method not in GENERAL_METHODS or epsilon is not None):
        raise InputError('fit_temperature needs method="auto", "resampling" or "one-pass", and takes no epsilon.')
    source, seed = as_source(data), question.seed
    order = match(source.labels, model.labels, "the data", "the model")
    refuse_if_fitted_to(model, source)
    if (np.diff(order) < 0).any():
        model = model.subset(order)
    bounds = Bounds.checked(method, model.n_spins, max_coupling, max_field, max_degree, max_edges)
    _check_model(model, method, bounds)
    if source.has_missing:
        source = load(source).complete()
    if source.strata is not None:
        source = load(source).replace(strata=None)
    guarantee = Guarantee.of(question, source, bounds, epsilon, power, hypotheses)
    source = guarantee.source
    notes = require_independent_rows(source, "the identity test", seed)

    def general() -> Evidence:
        from rayising.inference.identity.combined import combined_test

        resample = ROUTES.get(method)
        return combined_test(
            source,
            model,
            alpha=question.alpha,
            seed=seed,
            draws=question.draws,
            fit_temperature=fit_temperature,
            resample=resample,
        )

    def localization() -> Evidence:
        from rayising.inference.identity.expected import Expected
        from rayising.inference.identity.localization import localize_deviations

        return localize_deviations(source, Expected(model, seed))

    if method == "learn-then-test":
        from rayising.inference.learn_then_test.algorithms import learn_departure

        count = n_hypotheses(question.test, bounds, source.n_samples, hypotheses)
        evidence = learn_departure(source, model, n_hypotheses=count, zero_field=bounds.max_field == 0, seed=seed)
    else:
        evidence = guarantee.backing(general, localization) if method in GENERAL_METHODS else localization()
    return question.result(
        evidence.noting(*notes, *guarantee.notes),
        source,
        kept="consistent with the model",
        rejected="differs from the model",
        power_guaranteed=guarantee.met,
    )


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
