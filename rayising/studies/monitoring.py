"""The steps of a job that measure from a model: a distance, and a monitor."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import pyarrow as pa

import rayising as ri
from rayising.core.errors import InputError, check_call
from rayising.core.model import IsingModel
from rayising.data.source import Source
from rayising.engine.storage import Location
from rayising.inference.monitor.state import DEFAULT_RUN_LENGTH, MonitorState
from rayising.studies.ledger import Counted, Ledger
from rayising.studies.tables import answer_tables, result_row

HISTORY = pa.schema(
    {
        "tick": pa.string(),
        "n_batches": pa.int64(),
        "evidence": pa.float64(),
        "run_length": pa.float64(),
        "alarm": pa.bool_(),
        "distance": pa.float64(),
        "low": pa.float64(),
        "high": pa.float64(),
    }
)
_DETAILS = ("evidence", "run_length", "n_batches", "began", "cause", "distance", "low", "high")

Work = Callable[[Source], tuple[Mapping[str, pa.Table | None], str]]


class Schedule(NamedTuple):
    """The job's name, the tick's, and the folder that all ticks share for their monitors."""

    job: str
    tick: str
    monitors: Location


def distance_work(model: IsingModel, options: dict[str, Any], seed: int) -> Work:
    check_call(ri.distance, 2, options, "distance option")
    options = {"seed": seed} | options
    return lambda data: answer_tables("distance", ri.distance(data, model, **options))


def monitor_work(model: IsingModel, options: dict[str, Any], seed: int, name: str, schedule: Schedule | None) -> Work:
    if schedule is None:
        raise InputError('A monitor is for scheduled jobs. Give this one a period, such as every = "1d".')
    check_call(ri.Monitor, 1, options, "monitor option")
    first = MonitorState.new(model, options.get("run_length", DEFAULT_RUN_LENGTH), options.get("seed", seed))
    ledger = Ledger.of(schedule.monitors, (schedule.job, name), model, first)
    return lambda batch: _monitor_tables(ledger.count(schedule.tick, batch, seed))


def _monitor_tables(counted: Counted) -> tuple[dict[str, pa.Table], str]:
    """An alarm counts as a rejection."""
    latest = counted.history[-1]
    text = latest["text"]
    if counted.repeats is not None:
        text = f"not counted, as {counted.repeats} had the same rows. They gave: {text}"
    elif latest["distance"] is not None:
        text += f"\n  distance {latest['distance']:.3g}"
    results = result_row("monitor", text, latest["notes"], {name: latest[name] for name in _DETAILS})
    tables = {
        "results": results.append_column("reject", [[latest["alarm"]]]),
        "history": pa.Table.from_pylist(counted.history, HISTORY),
    }
    if latest["moved"]:
        tables["pairs"] = pa.Table.from_pylist(latest["moved"])
    return tables, text
