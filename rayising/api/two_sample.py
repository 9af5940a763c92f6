"""Do two groups differ?"""

from typing import Any

from rayising.api.data import as_source
from rayising.core.result import Result
from rayising.inference.prepare import prepare
from rayising.inference.question import Question
from rayising.inference.two_sample.run import run_two_sample


def two_sample_test(
    first: Any,
    second: Any,
    *,
    method: str = "auto",
    alpha: float = 0.05,
    seed: int | None = None,
    resamples: int | None = None,
) -> Result:
    """Test whether two groups of rows have the same distribution, by permuting the rows between them.

    Parameters
    ----------
    first, second
        Samples, streams, or any arrays or data frames of binary columns. Spins are matched by label. If both have
        strata, rows are compared within each. Each spin and pair is compared on the rows where it is observed. The
        groups may differ in their rates of missing cells, and in their skip logic.
    method
        "auto" works by "resampling" (also called "permutation") while that is cheap, and in "one-pass" beyond.
    alpha
        The level at which to reject.
    seed
        One seed gives one answer. By default a fresh one is drawn and recorded.
    resamples
        The most resamples to draw. By default 999, or 5 / alpha if that is more.

    Returns
    -------
    Result
        The verdict. After a rejection, `differs` lists what was shown to differ: "means", "dependence" (the
        couplings), both or neither. Effects are the first group's value less the second's.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> two_sample_test(rng.random((200, 5)) < 0.3, rng.random((300, 5)) < 0.6, seed=0).conclusion
    'the groups differ in their means'
    """
    question = Question.checked("two-sample", method, alpha, seed, resamples)
    groups = [prepare(as_source(group), question.method, question.seed) for group in (first, second)]
    return run_two_sample(question, *groups)
