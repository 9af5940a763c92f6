"""Do the samples follow this model?"""

from dataclasses import replace
from functools import partial
from typing import Any

from rayising.api.data import as_source, check_model
from rayising.core.errors import InputError, check_number
from rayising.core.hints import say
from rayising.core.model import IsingModel
from rayising.core.result import Result
from rayising.inference.guarantees import Alternative
from rayising.inference.identity.modes import BUDGET
from rayising.inference.identity.order import prepare_against
from rayising.inference.identity.run import run_identity
from rayising.inference.question import Question
from rayising.theory.alternatives import Bounds


def identity_test(
    data: Any,
    model: IsingModel,
    *,
    method: str = "auto",
    alpha: float = 0.05,
    seed: int | None = None,
    resamples: int | None = None,
    fit_temperature: bool = False,
    tolerance: float | None = None,
    budget: float = BUDGET,
    hypotheses: int | None = None,
    epsilon: float | None = None,
    power: float = 0.8,
    max_coupling: float | None = None,
    max_field: float | None = None,
    max_degree: int | None = None,
    max_edges: int | None = None,
) -> Result:
    """Test whether the rows are independent draws from `model`.

    Spins are matched by label, and every stratum must follow the same model. Missing cells are drawn from the model
    given their row's observed cells, on which alone their being missing may depend (MAR).

    Parameters
    ----------
    data
        Samples, a stream, or any array or data frame of binary columns.
    model
        The null. It must not have been fitted to these rows.
    method
        "auto" combines several statistics, by "resampling" while that is cheap and in "one-pass" beyond. The others
        are from Daskalakis, Dikkala and Kamath: "localization", "learn-then-test" and, in zero field, "forest".
    alpha
        The level at which to reject.
    seed
        One seed gives one answer. By default a fresh one is drawn and recorded.
    resamples
        The most resamples to draw. By default 999, or 5 / alpha if that is more.
    fit_temperature
        Test the model up to a temperature, and report it.
    tolerance
        A symmetric KL divergence that is close enough, in nats; see `distance`. `reject` then says that the data were
        shown to be farther from the model, and `within` that they were shown to be nearer. Otherwise it is undecided.
    budget
        For a model with no exact sampler: the nominal seconds that each other sampler gets for its trials. With a
        `tolerance` and many spins, the pairs that the model lacks get as long.
    hypotheses
        The number of sign vectors that learn-then-test learns; about n^(2/3) in zero field, and n^(1/3) otherwise.
    epsilon, power
        The symmetric KL divergence from the model that is to be detected, and how often. They set
        `power_guaranteed`, and the length of a stream that has none.
    max_coupling, max_field, max_degree, max_edges
        Bounds on both `model` and the data's own model, for the guarantee. `max_field=0` selects the zero-field
        learn-then-test.

    Returns
    -------
    Result
        The verdict. Its `witnesses` are the fields and pairs that fit worst.

    References
    ----------
    Daskalakis, Dikkala and Kamath, Testing Ising Models.

    Examples
    --------
    >>> import rayising as ri
    >>> x = ri.sample(ri.models.chain(20, 0.5), 2000, seed=0)
    >>> identity_test(x, ri.models.chain(20, 0.3), method="forest", seed=0).conclusion
    'differs from the model'
    """
    question = Question.checked("identity", method, alpha, seed, resamples)
    bounds = Bounds.checked(method, check_model(model).n_spins, max_coupling, max_field, max_degree, max_edges)
    budget = check_number("budget", budget, 0)
    if tolerance is not None:
        tolerance = check_number("tolerance", tolerance, 0)
        if method != "auto" or epsilon is not None:
            raise InputError(
                f"A {say('tolerance')} has a method of its own. Leave out {say('method')} and {say('epsilon')}."
            )
    prepared = prepare_against(as_source(data), question.method, model, question.seed)
    alternative = Alternative(bounds, epsilon, power, hypotheses)
    exact_test = partial(
        run_identity, question, prepared, model, alternative, fit_temperature=fit_temperature, budget=budget
    )
    if tolerance is None:
        return exact_test()
    from rayising.inference.distance.run import Measured  # Other tests need not wait for its kernels.
    from rayising.inference.distance.tolerance import tolerance_test

    measured = Measured.of(
        prepared, model, fit_temperature=fit_temperature, budget=budget, seed=question.seed, thorough=True
    )
    result = tolerance_test(question, prepared, measured, tolerance)
    return replace(result, witnesses=exact_test().witnesses) if result.reject else result
