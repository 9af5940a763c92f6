"""Do the samples follow this model?"""

from typing import Any

from rayising.api.data import as_source
from rayising.api.verdict import Question
from rayising.errors import InputError
from rayising.inference.row_order import require_independent_rows
from rayising.sampling.stream import gather
from rayising.values.labels import match
from rayising.values.model import IsingModel
from rayising.values.result import Result

METHODS = ("auto", "resampling", "one-pass")


def identity_test(
    data: Any,
    model: IsingModel,
    *,
    method: str = "auto",
    alpha: float = 0.05,
    seed: int | None = None,
    resamples: int | None = None,
    fit_temperature: bool = False,
) -> Result:
    """Test whether the rows are draws from `model`."""
    from rayising.inference.identity import combined_test

    question = Question.checked("identity", method, METHODS, alpha, seed, resamples)
    if not isinstance(model, IsingModel):
        raise InputError(f"model must be an IsingModel, not {type(model).__name__}. Read a file with read_model.")
    source, seed, draws = as_source(data), question.seed, question.draws
    order = match(source.labels, model.labels, "the data", "the model")
    model = model.subset(order)
    if source.has_missing:
        source = gather(source).complete()
    notes = require_independent_rows(source, "the identity test", seed)
    resample = {"resampling": True, "one-pass": False}.get(method)
    evidence = combined_test(source, model, seed=seed, draws=draws, fit_temperature=fit_temperature, resample=resample)
    return question.result(
        evidence.noting(*notes), source, kept="consistent with the model", rejected="differs from the model"
    )
