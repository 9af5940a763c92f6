"""How far are the samples from this model?"""

from typing import Any

from rayising.api.data import as_source, check_model
from rayising.core.errors import check_number
from rayising.core.model import IsingModel
from rayising.core.seeds import resolve_seed
from rayising.inference.distance.result import Distance
from rayising.inference.distance.run import Measured
from rayising.inference.identity.modes import BUDGET
from rayising.inference.identity.order import prepare_against
from rayising.inference.methods import find_method


def distance(
    data: Any,
    model: IsingModel,
    *,
    fit_temperature: bool = False,
    alpha: float = 0.05,
    budget: float = BUDGET,
    seed: int | None = 0,
) -> Distance:
    """Estimate the symmetric KL divergence between the source of the data and a model, with a confidence interval.

    It counts the errors in the model's fields and couplings, and the couplings that it lacks. Spins are matched by
    label. The rows may depend on each other, and may have missing cells (MAR).

    Parameters
    ----------
    data
        Samples, a stream, or any array or data frame of binary columns.
    model
        The model to measure from. It must not have been fitted to these rows.
    fit_temperature
        Measure from the model at the temperature at which it is nearest, and report that.
    alpha
        The probability that an interval misses.
    budget
        For a model with no exact sampler: the nominal seconds that each other sampler gets for its trials.
    seed
        The seed for splitting the rows, and for draws from the model. None draws a fresh one.

    Returns
    -------
    Distance
        Its `estimate`, `low` and `high` in nats, and the root mean square errors in the couplings and the fields.

    Raises
    ------
    Refusal
        With fewer than 40 rows, or fewer than 5 for each edge and field of some spin.

    References
    ----------
    Daskalakis, Dikkala and Kamath, Testing Ising Models, equation (2).

    Examples
    --------
    >>> import rayising as ri
    >>> source, model = ri.models.chain(20, 0.4), ri.models.chain(20, 0.3)
    >>> found = distance(ri.sample(source, 5000, seed=0), model)
    >>> round(found.coupling_error.estimate, 1), found.low > 0.1
    (0.1, True)
    """
    alpha = check_number("alpha", alpha, 0, 1)
    budget = check_number("budget", budget, 0)
    seed = resolve_seed(seed)
    prepared = prepare_against(as_source(data), find_method("distance"), check_model(model), seed)
    measured = Measured.of(prepared, model, fit_temperature=fit_temperature, budget=budget, seed=seed)
    return measured.distance(alpha, seed, prepared.notes)
