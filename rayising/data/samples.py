"""Binary samples in memory, as bits."""

from collections.abc import Iterable
from typing import Any, Self, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rayising.arrays import Array, Integers, Words, frozen
from rayising.core.errors import InputError, check_choice, some
from rayising.core.labels import check_labels
from rayising.core.rows import RowDesign, Rows, strata_codes, subject_numbers
from rayising.data.source import Block, Designed, Source
from rayising.kernels.bits.packing import all_up, pack, trimmed, unpack
from rayising.kernels.bits.reorder import take_samples


class Samples(Designed):
    """k samples of n spins, packed one bit a cell. Build it with `from_numpy`, `read_samples` or `sample`.

    Attributes
    ----------
    bits, observed
        (n, ceil(k / 64)) words. `observed` is None when no cell is missing.
    rows
        What is known of the rows: "independent", "time-series" or "unknown".
    strata
        None, or each row's group as a code from 0 up.
    subjects
        None, or a whole number for each row's subject: its id if that is one, and otherwise a hash of the id's text.
    design
        `rows`, `strata` and `subjects` as one `RowDesign`.
    info
        How the samples were drawn or read. It is JSON, and is saved with them.
    """

    stored = True

    def __init__(
        self,
        bits: Words,
        n_samples: int,
        *,
        labels: Iterable[object] | None = None,
        observed: Words | None = None,
        rows: Rows | None = None,
        strata: ArrayLike | None = None,
        subjects: ArrayLike | None = None,
        info: dict[str, Any] | None = None,
    ) -> None:
        if not (len(bits) and n_samples):
            raise InputError(f"The data have no {'rows' if not n_samples else 'columns'}.")
        self.n_spins = len(bits)
        self.n_samples = int(n_samples)
        self.labels = check_labels(labels, self.n_spins)
        self.bits = _plane(bits, self.n_spins, n_samples)
        self.observed = None if observed is None else _plane(observed, self.n_spins, n_samples)
        if self.observed is not None:
            if _any_outside(self.bits, self.observed):
                self.bits = _plane(self.bits & self.observed, self.n_spins, n_samples)
            if np.bitwise_count(self.observed).sum(dtype=np.int64) == self.n_spins * n_samples:
                self.observed = None
        order: Rows = "unknown" if rows is None else rows
        check_choice("rows", order, get_args(Rows))
        self._design = RowDesign(
            order,
            None if strata is None else strata_codes(strata, n_samples),
            None if subjects is None else subject_numbers(subjects, n_samples),
        )
        self.info = dict(info or {})
        if len(self.info.get("strata_names", ())) != (0 if self.strata is None else self.strata.max() + 1):
            self.info.pop("strata_names", None)

    @classmethod
    def from_numpy(
        cls,
        array: ArrayLike,
        *,
        labels: Iterable[object] | None = None,
        rows: Rows | None = None,
        strata: ArrayLike | None = None,
        subjects: ArrayLike | None = None,
        missing: str = "pairwise",
    ) -> Self:
        """Samples from a plain array.

        Parameters
        ----------
        array
            (k, n) cells of 0/1, -1/+1 or booleans. NaN, None and masked cells are missing.
        labels
            The spins' names; 0 to n - 1 by default.
        rows
            "independent" or "time-series", if that is known.
        strata, subjects
            One value for each row: its group, and whose row it is.
        missing
            "pairwise" keeps incomplete rows, and "drop" leaves them out.

        Returns
        -------
        Samples
            The cells as bits.

        Examples
        --------
        >>> Samples.from_numpy([[0, 1], [1, 1], [0, 0]], rows="independent")
        Samples(3 rows x 2 spins)
        """
        cells, absent = _cells(array)
        up = cells == 1
        observed = None
        known = up | (cells == (-1 if (cells == -1).any() else 0)) if cells.dtype != bool else np.True_
        if absent is not None:
            known = known | absent
            observed = pack(~absent)
        if not known.all():
            seen = np.unique(cells if absent is None else cells[~absent])
            row, column = np.argwhere(~known)[0]
            raise InputError(
                f"The data must be 0/1 or -1/+1, but hold {len(seen):,} values ({some(seen)}): "
                f"row {row}, column {column} is {cells[row, column]}. Mark missing cells as NaN."
            )
        samples = cls(pack(up), len(cells), labels=labels, observed=observed, rows=rows, subjects=subjects)
        samples = samples if strata is None else samples.grouped(strata)
        return samples.complete() if check_choice("missing", missing, ("pairwise", "drop")) == "drop" else samples

    @property
    def design(self) -> RowDesign:
        return self._design

    @property
    def has_missing(self) -> bool:
        return self.observed is not None

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_samples, self.n_spins

    def to_numpy(self) -> NDArray[np.int8]:
        """The cells as spins.

        Returns
        -------
        numpy.ndarray
            (k, n) int8 cells of -1 and +1, with 0 for a missing cell.

        Examples
        --------
        >>> x = Samples.from_numpy([[0, 1], [1, 1], [0, None]])
        >>> x.to_numpy().tolist()
        [[-1, 1], [1, 1], [-1, 0]]
        """
        spins = unpack(self.bits, self.n_samples).view(np.int8)
        spins *= 2
        spins -= 1 if self.observed is None else unpack(self.observed, self.n_samples).view(np.int8)
        return spins

    def block(self, spins: range, samples: range) -> Block:
        """Some of the bits, as every `Source` gives them.

        Parameters
        ----------
        spins
            Their positions.
        samples
            The rows. They start at a multiple of 64, and end at one or at the last row.

        Returns
        -------
        Block
            The bits, which of them are observed, and the number of rows.

        Examples
        --------
        >>> x = Samples.from_numpy([[0, 1], [1, 1], [0, None]])
        >>> x.block(range(1), range(3)).bits.tolist()
        [[2]]
        """
        at = slice(spins.start, spins.stop), slice(samples.start // 64, -(-samples.stop // 64))
        return Block(self.bits[at], None if self.observed is None else self.observed[at], len(samples))

    def replace(self, **changes: Any) -> Self:
        """A copy with some of the constructor's arguments changed.

        Parameters
        ----------
        **changes
            Such as `labels`, `rows`, `strata` or `subjects`.

        Returns
        -------
        Samples
            The copy, which shares the bits.

        Examples
        --------
        >>> x = Samples.from_numpy([[0, 1], [1, 1], [0, None]])
        >>> x.replace(rows="time-series").rows
        'time-series'
        """
        names = ("bits", "n_samples", "labels", "observed", "rows", "strata", "subjects")
        kept = {name: getattr(self, name) for name in names}
        stale = "strata_names" if "strata" in changes else None
        info = {name: value for name, value in self.info.items() if name != stale}
        return type(self)(**{**kept, "info": info, **changes})

    def grouped(self, strata: ArrayLike) -> Self:
        """A copy whose rows are in groups.

        Parameters
        ----------
        strata
            Each row's group.

        Returns
        -------
        Samples
            The copy. `info["strata_names"]` lists the groups in code order.

        Examples
        --------
        >>> x = Samples.from_numpy([[0, 1], [1, 1], [0, None]])
        >>> x.grouped(["west", "east", "west"]).strata.tolist()
        [1, 0, 1]
        """
        groups = np.asarray(strata)
        codes = strata_codes(groups, self.n_samples)
        first = np.empty(codes.max() + 1, np.int64)
        first[codes] = np.arange(len(codes))
        names = [name if isinstance(name, str | int | float) else str(name) for name in groups[first].tolist()]
        return self.replace(strata=codes, info=self.info | {"strata_names": names})

    def take(self, rows: ArrayLike) -> Self:
        """Some of the rows.

        Parameters
        ----------
        rows
            Their positions, in the order wanted, or a boolean for each row.

        Returns
        -------
        Samples
            Those rows, with their strata and subjects.

        Examples
        --------
        >>> x = Samples.from_numpy([[0, 1], [1, 1], [0, None]])
        >>> x.take([1, 0]).to_numpy().tolist()
        [[1, 1], [-1, 1]]
        """
        index = np.arange(self.n_samples)[np.asarray(rows)]
        design = self.design.take(index)
        return self.replace(
            bits=take_samples(self.bits, index),
            n_samples=len(index),
            observed=None if self.observed is None else take_samples(self.observed, index),
            strata=design.strata,
            subjects=design.subjects,
            info=info_of_rows(self, index),
        )

    def subset(self, spins: Array) -> Self:
        """Some of the spins.

        Parameters
        ----------
        spins
            Their positions, in the order wanted.

        Returns
        -------
        Samples
            Those spins, with their labels.

        Examples
        --------
        >>> x = Samples.from_numpy([[0, 1], [1, 1], [0, None]])
        >>> x.subset([1])
        Samples(3 rows x 1 spins)
        """
        return self.replace(
            bits=self.bits[spins],
            observed=None if self.observed is None else self.observed[spins],
            labels=None if isinstance(self.labels, range) else [self.labels[u] for u in spins],
        )

    def complete(self, least: int = 1) -> Self:
        """The rows with no missing cell.

        Parameters
        ----------
        least
            The fewest rows that may be left.

        Returns
        -------
        Samples
            Those rows. `info["dropped_rows"]` counts the others.

        Examples
        --------
        >>> x = Samples.from_numpy([[0, 1], [1, 1], [0, None]])
        >>> x.complete()
        Samples(2 rows x 2 spins)
        """
        if self.observed is None:
            return self
        rows = np.flatnonzero(is_complete(Block(self.bits, self.observed, self.n_samples)))
        check_complete_rows(len(rows), self.n_samples, least)
        kept = self.take(rows)
        kept.info = info_of_rows(self, rows, dropped=True)
        return kept

    def __len__(self) -> int:
        return self.n_samples

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Samples)
            and (self.shape, self.labels, self.design) == (other.shape, other.labels, other.design)
            and all(np.array_equal(getattr(self, name), getattr(other, name)) for name in ("bits", "observed"))
        )

    def __repr__(self) -> str:
        return f"Samples({self.n_samples:,} rows x {self.n_spins:,} spins)"


def observed_cells(data: Samples | Block) -> Words:
    """The plane of observed cells, also for complete data."""
    return np.broadcast_to(all_up(data.n_samples), data.bits.shape) if data.observed is None else data.observed


def is_complete(block: Block) -> Array:
    """For each row, whether it has no missing cell."""
    if block.observed is None:
        return np.ones(block.n_samples, bool)
    return unpack(np.bitwise_and.reduce(block.observed, keepdims=True), block.n_samples)[:, 0].view(bool)


def check_complete_rows(n_complete: int, n_samples: int, least: int) -> None:
    if n_complete < least:
        raise InputError(
            f"Dropping rows with missing cells keeps {n_complete:,} of {n_samples:,} rows, which is too few. "
            "Leave out the columns with the most missing cells, or use a method that keeps incomplete rows."
        )


def info_of_rows(source: Source, rows: Integers, *, dropped: bool = False) -> dict[str, Any]:
    """The `info` of these rows of a source. With `dropped`, the others count as dropped for their missing cells."""
    info = dict(source.info)
    if source.strata is not None and "strata_names" in info:
        present = np.flatnonzero(np.bincount(source.strata[rows]))
        info["strata_names"] = [info["strata_names"][code] for code in present]
    if dropped:
        info["dropped_rows"] = info.get("dropped_rows", 0) + source.n_samples - len(rows)
    return info


def _plane(words: Words, n_spins: int, n_samples: int) -> Words:
    """A read-only view, with zeros past the last sample."""
    if words.dtype != np.uint64 or words.shape != (n_spins, -(-n_samples // 64)):
        raise InputError(f"{words.dtype} bits of shape {words.shape} do not hold {n_samples:,} packed samples.")
    stray = (used := n_samples % 64) and (words[:, -1] >> np.uint64(used)).any()
    return frozen(trimmed(words.copy(), n_samples) if stray else words)


def _any_outside(bits: Words, observed: Words) -> bool:
    """Whether a missing cell has its bit set. It goes a slab at a time, to need no third plane."""
    ones = bits.ravel()
    seen = observed.ravel()
    step = 2**16
    return any((ones[at : at + step] & ~seen[at : at + step]).any() for at in range(0, len(ones), step))


def _cells(array: ArrayLike) -> tuple[Array, Array | None]:
    """The cells as numbers, and where they are missing (None if nowhere)."""
    try:
        cells = np.asarray(array)
        if cells.dtype.kind not in "biufc":
            cells = cells.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The data must be a table of 0/1, -1/+1 or booleans: {error}") from None
    if cells.ndim != 2:
        raise InputError(
            f"The data must have one row a sample and one column a spin, not shape {cells.shape}."
            if cells.size
            else "The data have no rows."
        )
    absent = np.isnan(cells) if cells.dtype.kind in "fc" else None
    if isinstance(array, np.ma.MaskedArray):
        absent = np.ma.getmaskarray(array) | (False if absent is None else absent)
        cells = np.where(absent, True, cells)
    return cells, absent if absent is not None and absent.any() else None
