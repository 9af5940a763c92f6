"""Running many small regressions on a group's rows, however many those are.

| rows | a regression runs on | its series over the rows are |
|---|---|---|
| few | the rows themselves | held |
| many | the table of its spins' patterns, which one pass counts for many regressions | looked up by pattern |
| many, and too many patterns | each part of the rows in turn, and the sums are added up | worked out again |

A part has nuisance coefficients of its own, as a stratum has fields of its own.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Protocol

import numpy as np

from rayising.arrays import Array, Floats, Integers, frozen
from rayising.data.folding import fold_rows
from rayising.data.patterns import Tabulation, n_units, n_values
from rayising.data.ranges import row_ranges, strip_depth
from rayising.engine.run import Summary, each
from rayising.inference.network.groups import Group, Spins
from rayising.inference.network.series import Chunks, Held, Replayed, Series
from rayising.kernels.bits.codes import look_up

MOST_CELLS = 2**18
"""The most cells in one table of patterns."""
LONGEST_PART = 2**19
_SHORTEST_PART = 2**12
_SHARED_CELLS = 2**10
"""Regressions share a table that stays this small, and so stays in cache."""
_WHOLE_CELLS = 2**14
"""Up to this size, one table of all the spins serves every regression."""
_PASS_CELLS = 2**20
_SERIES_CELLS = 2**25
"""The most values of series that are held at once, by pattern or for the rows of a part."""
_COPIES = 8
"""A fit holds its design about four times over, in double precision."""
_REFIT_COST = 64
"""Fitting a row costs about as much as looking up this many."""
_CHUNK_CELLS = 2**19
_SHORTEST_CHUNK = 2**11


class Job(Protocol):
    """A regression that gives a few sums, and some series with a value for each row."""

    @property
    def spin(self) -> int: ...
    @property
    def terms(self) -> tuple[int, ...]: ...
    @property
    def n_series(self) -> int: ...

    def run(self, spins: Spins, series: Array, whole: Floats | None = None) -> Floats:
        """Fill in `series`, and return the sums (any, results). `whole` has those of all parts, if this is one."""

    @staticmethod
    def merge(left: Floats, right: Floats) -> Floats:
        """The sums of two parts together."""


def fit_all(group: Group, jobs: Sequence[Job]) -> tuple[Floats, Series]:
    """The jobs' sums side by side, and their series one below the other."""
    if not group.is_tall:
        sums, held = _on_rows(group, jobs, range(group.data.n_samples))
        return np.hstack(sums), Held(held)
    firsts = np.cumsum([0, *(job.n_series for job in jobs)])
    sets, members, others = _share_tables(group, jobs, min(MOST_CELLS, _SERIES_CELLS // max(firsts[-1], 1)))
    found: dict[int, Floats] = {}
    lookups = []
    values = [np.empty(0, np.float32)]
    n_values_held = 0
    for table, results in enumerate(_on_tables(group, sets, [[jobs[i] for i in own] for own in members])):
        for i, (own, by_cell) in zip(members[table], results, strict=True):
            found[i] = own
            for series, cells in enumerate(by_cell, firsts[i]):
                lookups.append((table, series, n_values_held))
                values.append(cells)
                n_values_held += len(cells)
    parted = [jobs[i] for i in others]
    starts = _parts(group, parted) if parted else row_ranges(group.data.n_samples, len(set(chain(*sets))))
    if parted:
        summary = fold_rows(partial(_on_part, group, parted), starts, "regressions", partial(_merge, jobs[0]))
        found |= {i: summary[str(place)] for place, i in enumerate(others)}
    replay = _Replay(
        group=group,
        n_series=int(firsts[-1]),
        tabulation=_tabulation(group, sets) if lookups else None,
        lookups=frozen(np.array(lookups, np.int64).reshape(-1, 3)),
        values=frozen(np.concatenate(values)),
        parted=parted,
        wholes=[found[i] for i in others],
        places=np.array([place for i in others for place in range(firsts[i], firsts[i + 1])], np.int64),
    )
    units = n_units(replay.n_series * group.data.n_samples * (_REFIT_COST if parted else 1))
    return np.hstack([found[i] for i in range(len(jobs))]), Replayed(replay, starts, replay.n_series, units)


def _on_rows(
    group: Group, jobs: Sequence[Job], rows: range, wholes: Sequence[Floats] | None = None
) -> tuple[list[Floats], Array]:
    series = np.zeros((sum(job.n_series for job in jobs), len(rows)), np.float32)
    sums = []
    first = 0
    for some, spins in group.read_for([(job.spin, *job.terms) for job in jobs], rows):
        for i in some:
            last = first + jobs[i].n_series
            sums.append(jobs[i].run(spins, series[first:last], None if wholes is None else wholes[i]))
            first = last
    return sums, series


def _parts(group: Group, jobs: Sequence[Job]) -> range:
    """As long as the largest design and all the series allow."""
    n_columns = max(len(job.terms) for job in jobs) + len(group.background.covariates) + 1
    rows = _SERIES_CELLS // max(sum(job.n_series for job in jobs), _COPIES * n_columns)
    return range(0, group.data.n_samples, strip_depth(min(max(rows, _SHORTEST_PART), LONGEST_PART)))


def _on_part(group: Group, jobs: Sequence[Job], rows: range) -> Summary:
    return {str(place): sums for place, sums in enumerate(_on_rows(group, jobs, rows)[0])}


def _merge(job: Job, left: Summary, right: Summary) -> Summary:
    return {name: job.merge(left[name], right[name]) for name in left}


def _share_tables(
    group: Group, jobs: Sequence[Job], most_cells: int
) -> tuple[list[list[int]], list[list[int]], list[int]]:
    """The spins of each table, the jobs that it serves, and the jobs that no table of `most_cells` can serve."""

    def n_cells(spins: set[int]) -> int:
        return int(len(group.background.stratum) * n_values(group.data) ** len(spins))

    wanted = [{job.spin, *job.terms} for job in jobs]
    if n_cells(everything := set.union(*wanted)) <= min(_WHOLE_CELLS, most_cells):
        return [sorted(everything)], [list(range(len(jobs)))], []
    tables: list[set[int]] = []
    members: list[list[int]] = []
    others = []
    holding: dict[int, list[int]] = defaultdict(list)
    for i in sorted(range(len(jobs)), key=lambda i: -len(wanted[i])):
        if n_cells(wanted[i]) > most_cells:
            others.append(i)
            continue
        near = [*holding[jobs[i].spin], *range(len(tables))[-1:]]
        able = (t for t in near if wanted[i] <= tables[t] or n_cells(tables[t] | wanted[i]) <= _SHARED_CELLS)
        table = min(able, key=lambda t: len(wanted[i] - tables[t]), default=len(tables))
        if table == len(tables):
            tables.append(set())
            members.append([])
        for spin in wanted[i] - tables[table]:
            holding[spin].append(table)
        tables[table] |= wanted[i]
        members[table].append(i)
    return [sorted(spins) for spins in tables], members, others


def _tabulation(group: Group, sets: list[list[int]]) -> Tabulation:
    return Tabulation.of(group.data, sets, group.background.group, len(group.background.stratum))


def _on_tables(group: Group, sets: list[list[int]], jobs: list[list[Job]]) -> Iterator[list[tuple[Floats, Array]]]:
    """For each table in turn, each of its jobs' sums and series (series, cells)."""
    if not sets:
        return
    passes = _tabulation(group, sets).offsets[:-1] // _PASS_CELLS
    for number in np.unique(passes):
        tables = np.flatnonzero(passes == number)
        own = slice(tables[0], tables[-1] + 1)
        tabulation = _tabulation(group, sets[own])
        unit = partial(_on_table, group, tabulation, tabulation.counts(), sets[own], jobs[own])
        yield from each(unit, len(tables), "regressions")


def _on_table(
    group: Group,
    tabulation: Tabulation,
    counts: list[Integers],
    sets: list[list[int]],
    jobs: list[list[Job]],
    table: int,
) -> list[tuple[Floats, Array]]:
    patterns = tabulation.patterns(table, counts[table])
    background = group.background_of(patterns.group)._replace(repeats=patterns.repeats)
    spins = Spins(patterns.values, {spin: place for place, spin in enumerate(sets[table])}, background)
    results = []
    for job in jobs[table]:
        series = np.zeros((job.n_series, len(patterns.codes)), np.float32)
        sums = job.run(spins, series)
        by_cell = np.zeros((job.n_series, len(counts[table])), np.float32)
        by_cell[:, patterns.codes] = series
        results.append((sums, by_cell))
    return results


@dataclass(frozen=True, kw_only=True)
class _Replay:
    """The series of jobs that have been run, for any strip of the rows. The strips are the parts, if there are any."""

    group: Group
    n_series: int
    tabulation: Tabulation | None
    lookups: Integers
    values: Array
    """See `look_up`."""
    parted: list[Job]
    wholes: list[Floats]
    places: Integers
    """Where the series of the `parted` jobs stand among all."""

    def __call__(self, rows: range) -> Chunks:
        refitted = _on_rows(self.group, self.parted, rows, self.wholes)[1]
        lines = self.tabulation and self.tabulation.read(rows)
        depth = strip_depth(max(_CHUNK_CELLS // self.n_series, _SHORTEST_CHUNK))
        for start in range(0, len(rows), depth):
            own = rows[start : start + depth]
            chunk = np.empty((self.n_series, len(own)), np.float32)
            chunk[self.places] = refitted[:, start : start + depth]
            if self.tabulation and lines:
                look_up(self.tabulation.codings, *lines, start, self.lookups, self.values, chunk)
            yield own, chunk
