"""From data to a checked fit: set odd columns aside, estimate, check, and try again where the estimator knows how."""

import numpy as np

from rayising.core.hints import say, say_of_data
from rayising.core.seeds import derive, numpy_generator
from rayising.data.rereadable import held_if_small, stored
from rayising.data.source import Source
from rayising.fitting.check import check_fit, stratum_names
from rayising.fitting.columns import Columns
from rayising.fitting.estimate import NotConverged
from rayising.fitting.estimators import EdgeFinder, Estimator, MomentMatching, default_estimator
from rayising.fitting.fit import Fit
from rayising.fitting.missing import missing_notes
from rayising.fitting.precision import precision_notes
from rayising.fitting.provenance import remember
from rayising.fitting.terms import stratum_sizes
from rayising.stats.batches import Batches
from rayising.stats.centred_spins import covariances

_MOST_ATTEMPTS = 5
_SAMPLED_PAIRS = 256


def checked_fit(
    data: Source,
    named: Estimator | None,
    *,
    prior: float | None,
    seed: int,
    batches: Batches | None = None,
    find_edges: EdgeFinder | None = None,
) -> Fit:
    """The fit by the estimator that the user named. Without one it is the default, which must pass its check."""
    data = held_if_small(stored(data))
    columns = Columns.of(data)
    free = columns.free_data()
    design_effect = _design_effect(free, batches, seed)
    estimator = named or default_estimator(free, prior, find_edges)
    for attempt in range(1, _MOST_ATTEMPTS + 1):
        key = derive(seed, "fit", attempt)
        estimate = estimator.estimate(free, key)
        check = check_fit(estimate, free, key, design_effect)
        if check.failure is None or attempt == _MOST_ATTEMPTS:
            break
        if (revised := estimator.revised(free, estimate, check)) is None:
            break
        estimator = revised
    if check.failure is not None and named is None:
        raise NotConverged(
            f"No fitted model reproduces these data. Of the last one, {check.failure}. Fit fewer columns, give known "
            f"groups with {say_of_data('strata')}, or try another {say('prior')}. {say('method', estimator.name)} "
            f"returns that model all the same, and {say('method', 'l1')} a sparse graph."
        )
    notes = (
        *data.info.get("notes", ()),
        *missing_notes(data),
        *columns.notes("got a strong field and no edges", "got one strong edge, to the column that they repeat"),
        *estimate.notes,
        *precision_notes(free, is_drawn=isinstance(estimator, MomentMatching)),
    )
    if dropped := data.info.get("dropped_rows"):
        notes += (f"{dropped:,} rows with missing cells were dropped.",)
    sizes = stratum_sizes(data)
    names = stratum_names(data)
    largest = int(np.argmax(sizes))
    stratum_fields = {}
    if len(sizes) > 1:
        stratum_fields = {name: columns.model(estimate, stratum).fields for stratum, name in enumerate(names)}
        notes += (f"Each of the {len(sizes):,} strata has its own fields. These are those of {names[largest]!r}.",)
    found = Fit(
        model=columns.model(estimate, largest),
        method=estimator.name,
        n_samples=data.n_samples,
        effective_samples=data.n_samples / design_effect,
        n_steps=estimate.n_steps,
        gradient=estimate.gradient,
        log_likelihood=estimate.log_likelihood,
        check=check.table,
        deviations=check.figures,
        failure=check.failure,
        stratum_fields=stratum_fields,
        seed=seed,
        notes=notes,
    )
    remember(found.model, found.summary() | estimator.settings(), data)
    return found


def _design_effect(data: Source, batches: Batches | None, seed: int) -> float:
    """The mean design effect of some pairs' covariances."""
    if batches is None or data.n_spins < 2:
        return 1.0
    rng = numpy_generator(seed, "pairs for the design effect")
    u = rng.integers(data.n_spins, size=_SAMPLED_PAIRS)
    v = (u + rng.integers(1, data.n_spins, size=_SAMPLED_PAIRS)) % data.n_spins
    pairs = np.unique(np.sort([u, v], axis=0), axis=1)
    return float(np.clip(covariances(data, batches, *pairs).effects.value.mean(), 1, data.n_samples))
