"""Do the samples follow this model?"""

from typing import Any

from rayising.api.data import as_source, check_model
from rayising.core.model import IsingModel
from rayising.core.result import Result
from rayising.inference.guarantees import Alternative
from rayising.inference.identity.run import run_identity
from rayising.inference.prepare import prepare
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
    prepared = prepare(as_source(data), question.method, question.seed)
    alternative = Alternative(bounds, epsilon, power, hypotheses)
    return run_identity(question, prepared, model, alternative, fit_temperature=fit_temperature)
