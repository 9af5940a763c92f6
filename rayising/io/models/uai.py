"""Models in the format of the UAI competitions. State 0 is spin -1, and a table's last variable changes fastest."""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np

from rayising.core.errors import InputError, some
from rayising.core.model import IsingModel

KINDS = ("MARKOV", "BAYES")


def _whole(words: Iterator[str], what: str, below: float = math.inf) -> int:
    if (word := next(words, None)) is None:
        raise InputError(f"This UAI file is truncated: it ends before {what}.")
    if not (word.isascii() and word.isdigit() and len(word) < 19 and int(word) < below):
        limit = f" below {below:,}" if below < math.inf else ""
        raise InputError(f"In a UAI file {what} is a whole number{limit}, not {word[:30]!r}.")
    return int(word)


def _scope(words: Iterator[str], factor: int, n_spins: int) -> list[int]:
    size = _whole(words, f"the size of factor {factor}")
    scope = [_whole(words, f"a variable of factor {factor}", n_spins) for _ in range(size)]
    if size > 2:
        raise InputError(
            f"Factor {factor} is over {size} variables ({some(scope)}), but an Ising model has only factors over one "
            "or two."
        )
    if len(set(scope)) < size:
        raise InputError(f"Factor {factor} names variable {scope[0]} twice.")
    return scope


def _log_table(words: Iterator[str], factor: int, scope: list[int]) -> list[float]:
    name = f"factor {factor} (over {some(scope)})"
    if (size := _whole(words, f"the table of {name}")) != 2 ** len(scope):
        raise InputError(f"The table of {name} has {size} entries, not {2 ** len(scope)}.")
    if len(entries := list(islice(words, size))) < size:
        raise InputError(f"This UAI file is truncated: it ends inside the table of {name}.")
    try:
        table = list(map(float, entries))
    except ValueError:
        table = [math.nan]
    if 0 in table:
        raise InputError(
            f"The table of {name} has a zero entry. That forbids a state, which no finite coupling or field can do. "
            "Remove the variables that it fixes, or put a small positive number there."
        )
    if not all(0 < entry < math.inf for entry in table):
        raise InputError(f"The table of {name} must hold finite positive numbers, not {some(entries)}.")
    return list(map(math.log, table))


def words_of(lines: list[str]) -> Iterator[str]:
    return (word for line in lines for word in line.partition("#")[0].split())


def read(lines: list[str]) -> IsingModel:
    words = words_of(lines)
    if (kind := next(words, "")).upper() not in KINDS:
        raise InputError(f"A UAI file starts with MARKOV or BAYES, not {kind[:30]!r}.")
    n_spins = _whole(words, "the number of variables")
    for spin in range(n_spins):
        if (states := _whole(words, f"the number of states of variable {spin}")) != 2:
            raise InputError(f"Variable {spin} has {states} states, but an Ising model's are binary.")
    scopes = [_scope(words, factor, n_spins) for factor in range(_whole(words, "the number of factors"))]
    fields = [0.0] * n_spins
    constants = []
    edges = []
    for factor, scope in enumerate(scopes):
        logs = _log_table(words, factor, scope)
        constants.append(sum(logs) / len(logs))
        if len(scope) == 1:
            fields[scope[0]] += (logs[1] - logs[0]) / 2
        elif scope:
            both_down, second_up, first_up, both_up = logs
            fields[scope[0]] += ((both_up - both_down) + (first_up - second_up)) / 4
            fields[scope[1]] += ((both_up - both_down) - (first_up - second_up)) / 4
            edges.append((*scope, ((both_up - first_up) - (second_up - both_down)) / 4))
    if (extra := next(words, None)) is not None:
        raise InputError(f"There is more after the last table ({extra[:30]!r}). Check the number of factors.")
    u, v, couplings = np.array(edges).reshape(-1, 3).T
    model = IsingModel.from_edges(n_spins, u, v, couplings, fields)
    model.info["log_offset"] = math.fsum(constants)
    return model
