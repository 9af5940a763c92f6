"""Has the source drifted from the model?"""

from typing import Any, Self

from rayising.api.data import as_source, check_model
from rayising.core.model import IsingModel
from rayising.inference.monitor.run import update
from rayising.inference.monitor.state import DEFAULT_RUN_LENGTH, MonitorState
from rayising.inference.monitor.status import MonitorStatus
from rayising.io.monitor_file import read_state, write_state
from rayising.io.paths import PathLike, locate


class Monitor:
    """Watch batch after batch for a departure from a model, with few false alarms however long it runs.

    Past batches suggest what may have moved, and each new one is held out to check that, so a faint drift adds up. An
    alarm lasts while the change does. Give each batch once.

    Parameters
    ----------
    model
        The model that good batches follow.
    run_length
        While they do, a false alarm takes at least this many batches on average.
    seed
        One seed gives one answer. By default a fresh one is drawn and recorded.

    References
    ----------
    Shin, Ramdas and Rinaldo (2024), E-detectors: a nonparametric framework for sequential change detection.

    Examples
    --------
    >>> import rayising as ri
    >>> model = ri.models.chain(10, 0.3)
    >>> monitor = Monitor(model, seed=0)
    >>> monitor.update(ri.sample(model, 500, seed=1)).alarm
    False
    >>> monitor.update(ri.sample(model.scaled(2), 500, seed=2)).conclusion
    'alarm: a change in the temperature, since about batch 2'
    """

    def __init__(self, model: IsingModel, *, run_length: float = DEFAULT_RUN_LENGTH, seed: int | None = None) -> None:
        self._model = check_model(model)
        self._state = MonitorState.new(model, run_length, seed)

    @property
    def run_length(self) -> float:
        return self._state.run_length

    @property
    def n_batches(self) -> int:
        return self._state.detector.n_batches

    def update(self, batch: Any) -> MonitorStatus:
        """Count one more batch. If it is refused, the monitor stays as it was.

        Parameters
        ----------
        batch
            Samples, a stream, or any array or data frame of binary columns. Spins are matched by label, and batches
            may differ in size.

        Returns
        -------
        MonitorStatus
            Whether there is an `alarm` and, if so, when the change `began` and what `moved`.

        Examples
        --------
        >>> import rayising as ri
        >>> model = ri.models.chain(5, 0.3)
        >>> Monitor(model, seed=0).update(ri.sample(model, 200, seed=0)).conclusion
        'no alarm'
        """
        self._state, status = update(self._state, as_source(batch), self._model)
        return status

    def save(self, path: PathLike) -> None:
        """Write the monitor's state, which does not grow with the batches.

        Parameters
        ----------
        path
            A local path or a `pyarrow.fs` URI. The file is Parquet, and replaces any that is there.

        Examples
        --------
        >>> monitor.save("monitor.parquet")  # doctest: +SKIP
        """
        write_state(self._state, locate(path))

    @classmethod
    def load(cls, path: PathLike, model: IsingModel) -> Self:
        """Go on with a monitor that was saved.

        Parameters
        ----------
        path
            The file that `save` wrote.
        model
            The model that it watched. Any other is refused, as is a damaged file.

        Returns
        -------
        Monitor
            It gives the answers that the saved one would have given.

        Examples
        --------
        >>> monitor = Monitor.load("monitor.parquet", model)  # doctest: +SKIP
        """
        monitor = cls(model)
        monitor._state = read_state(locate(path), model)
        return monitor

    def __repr__(self) -> str:
        return f"Monitor({self.n_batches:,} batches of {self._model.n_spins:,} spins, run length {self.run_length:,g})"


def first_status(data: Any, model: IsingModel, *, seed: int | None = None) -> MonitorStatus:
    """A new monitor after one batch: the form in which the table of methods knows it."""
    return Monitor(model, seed=seed).update(data)
