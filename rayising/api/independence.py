"""Are the spins independent?"""

from typing import Any

from rayising.api.data import as_source
from rayising.api.verdict import Question, check_spins
from rayising.errors import check_count
from rayising.inference.evidence import Evidence
from rayising.inference.independence import combined_test
from rayising.inference.learn_then_test import default_hypotheses, learn_then_test
from rayising.inference.localization import localize
from rayising.inference.row_order import require_independent_rows, under_each_reading
from rayising.values.result import Result
from rayising.values.source import Source

METHODS = ("auto", "resampling", "one-pass", "localization", "learn-then-test")


def independence_test(
    data: Any,
    *,
    method: str = "auto",
    alpha: float = 0.05,
    seed: int | None = None,
    resamples: int | None = None,
    hypotheses: int | None = None,
    max_field: float | None = None,
) -> Result:
    """Test whether all spins are independent, whatever their means."""
    question = Question.checked("independence", method, METHODS, alpha, seed, resamples)
    source, seed, draws = as_source(data), question.seed, question.draws
    check_spins(source, 2, "independence")

    def any_rows(source: Source) -> Evidence:
        if method == "localization":
            return localize(source, seed=seed, draws=draws)
        return combined_test(
            source, seed=seed, draws=draws, resample={"resampling": True, "one-pass": False}.get(method)
        )

    if method == "learn-then-test":
        notes = require_independent_rows(source, method, seed)
        count = default_hypotheses(source.n_spins, source.n_samples) if hypotheses is None else hypotheses
        evidence = learn_then_test(
            source, n_hypotheses=check_count("hypotheses", count), zero_field=max_field == 0, seed=seed, draws=draws
        ).noting(*notes)
    else:
        evidence = under_each_reading(any_rows, source, alpha=question.alpha, seed=seed)
    return question.result(evidence, source, kept="no evidence of dependence", rejected="dependent")
