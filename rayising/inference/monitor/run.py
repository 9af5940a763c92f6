"""One batch: read it, bet on it, and say what the evidence shows."""

import math
from dataclasses import replace

import numpy as np
import pyarrow as pa

from rayising.core.columns import float_column
from rayising.core.labels import Labels, are_names, label_column, match
from rayising.core.model import IsingModel
from rayising.core.result import Result
from rayising.core.seeds import derive
from rayising.data.rereadable import held_if_small, stored
from rayising.data.source import Source
from rayising.data.views import take_spins
from rayising.fitting.provenance import fitted_notes, refuse_if_fitted_to
from rayising.inference.guarantees import Alternative
from rayising.inference.identity.imputation import imputed
from rayising.inference.identity.order import prepare_against
from rayising.inference.identity.run import run_identity
from rayising.inference.methods import find_method
from rayising.inference.monitor.bets import MAX_SPINS_WITH_ALL_PAIRS, Features, Table
from rayising.inference.monitor.detector import N_ROUNDS, Detector
from rayising.inference.monitor.state import MonitorState
from rayising.inference.monitor.status import MonitorStatus
from rayising.inference.monitor.strategies import STRATEGIES
from rayising.inference.question import Question
from rayising.sampling.choose import trusted_sampler
from rayising.theory.alternatives import Bounds

_MOST_LISTED = 20
_LARGEST_LOG = 700.0


def update(state: MonitorState, batch: Source, model: IsingModel) -> tuple[MonitorState, MonitorStatus]:
    """The state after the batch. The one that was given stays as it is."""
    key = derive(state.seed, "batch", state.detector.n_batches)
    refuse_if_fitted_to(model, batch)
    batch = _in_order(batch, state.names or model.labels, "the earlier batches" if state.names else "the model")
    if not are_names(model.labels) and are_names(batch.labels):
        state = replace(state, names=tuple(batch.labels))
    prepared = prepare_against(batch, find_method("monitor"), model, key)
    # The identity test sees what the bets cannot: further pairs, the weights of modes, and rows that were thinned out.
    with_test = model.n_spins > MAX_SPINS_WITH_ALL_PAIRS or prepared.thinned or not trusted_sampler(model)
    features = Features.of(model)
    detector = state.detector.opened(state.run_length, features)
    filled = imputed(prepared.data, model, key)
    is_judged = prepared.exchangeable or not prepared.thinned
    if is_judged:
        detector = detector.played(
            Table.of(held_if_small(stored(filled.data)), model, features, N_ROUNDS, key), features
        )
    notes = [*fitted_notes(model), *filled.notes, *prepared.dependence_notes(None), *prepared.notes]
    tested = _identity_test(batch, model, key) if with_test else None
    detector = detector.with_pvalue(None if tested is None else tested.pvalue)
    if tested is not None:
        notes += [note for note in tested.notes if "modes" in note]
    status = _status(detector, features, state.names or model.labels, state.run_length, tuple(dict.fromkeys(notes)))
    status = replace(status, is_judged=is_judged)
    if tested is not None and status.alarm and detector.log_tested > detector.log_wealth.max():
        status = _blaming(status, tested)
    return replace(state, detector=detector), status


def _in_order(batch: Source, labels: Labels, whose: str) -> Source:
    order = match(labels, batch.labels, whose, "the batch")
    return take_spins(batch, order) if (np.diff(order) < 0).any() else batch


def _identity_test(batch: Source, model: IsingModel, seed: int) -> Result:
    """Only a p-value far below the usual levels can raise an alarm, and those come from bounds, not from resamples."""
    question = Question.checked("identity", "one-pass", 0.01, seed, 499)
    alternative = Alternative(Bounds.checked("auto", model.n_spins, None, None, None, None), None, 0.8, None)
    return run_identity(
        question, prepare_against(batch, question.method, model, seed), model, alternative, fit_temperature=False
    )


def _status(
    detector: Detector, features: Features, labels: Labels, run_length: float, notes: tuple[str, ...]
) -> MonitorStatus:
    alarm = detector.log_total >= math.log(run_length)
    account, strategy = np.unravel_index(np.argmax(detector.log_wealth), detector.log_wealth.shape)
    z = detector.history.z[account]
    listed = np.argsort(-abs(z), kind="stable")[: _MOST_LISTED if alarm else 0]
    listed = listed[z[listed] ** 2 > 2 * math.log(len(z))]
    changes = detector.deviations[account, listed] / max(detector.account_rows[account], 1)
    moved = {
        "u": label_column(labels, features.u[listed]),
        "v": label_column(labels, features.v[listed]),
        "change": float_column(changes),
        "z": float_column(z[listed]),
    }
    return MonitorStatus(
        alarm=alarm,
        evidence=math.exp(min(detector.log_total, _LARGEST_LOG)),
        run_length=run_length,
        n_batches=detector.n_batches,
        began=int(detector.beginnings[account]) if alarm else None,
        cause=STRATEGIES[strategy] if alarm else None,
        moved=pa.table(moved),
        notes=notes,
    )


def _blaming(status: MonitorStatus, tested: Result) -> MonitorStatus:
    """For an alarm that the identity test raised."""
    rows = [row for row in tested.witnesses.to_pylist() if row["pvalue"] <= tested.alpha][:3]
    named = [" - ".join(str(row[end]) for end in "uv" if row[end] is not None) for row in rows]
    cause = f"the fields or couplings {', '.join(named)}" if named else "the rows as a whole"
    return replace(status, began=status.n_batches, cause=cause)
