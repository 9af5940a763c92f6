"""The lines that say how to read a model's text: ours, dimod's vartype, and the program line of a .qubo file."""

import re
from typing import Any

from rayising.core.errors import InputError, check_choice
from rayising.core.hints import say
from rayising.io.models.conventions import CONVENTIONS

LAYOUTS = ("edges", "matrix", "triangle")
DECLARED = "# rayising "
_CHOICES = {
    "layout": LAYOUTS,
    "convention": CONVENTIONS,
    "numbering": ("0", "1", "labels"),
    "diagonal": ("fields",),
    "pairs": ("once", "twice"),
}
_VARTYPE = re.compile(r'[\s"]*#.{0,200}?vartype\s*[:=]\s*([\w.]*)', re.IGNORECASE)
_PROGRAM = re.compile(r"\s*p\s+qubo\s+\S+\s+(\d{1,9})\s+(\d{1,9})\s+(\d{1,9})\s*")
_ENERGY_OVER = {"SPIN": "energy", "BINARY": "qubo"}


def say_of_model(option: str, value: object = ...) -> str:
    return say(option, value, "model-")


def with_declared(lines: list[str], options: dict[str, Any]) -> tuple[list[str], dict[str, Any]]:
    """The lines as a plain edge list or matrix, and the checked options with the file's own.

    Of those, only the temperature may be overridden.
    """
    options = _checked(options)
    declared: dict[str, Any] = {}
    worded = [line for line in lines if not line[:1].isdigit()]
    if lines and lines[0].startswith(DECLARED):
        declared = _ours(lines[0])
    elif program := next(filter(None, map(_PROGRAM.fullmatch, worded)), None):
        lines = _as_edge_list(lines, program)
        declared = _energy("BINARY", options) | {"numbering": "0"}
    elif vartype := next(filter(None, map(_VARTYPE.match, worded)), None):
        lines = ["\n" if line == vartype.string else line for line in lines]
        declared = _energy(vartype[1].upper().removeprefix("VARTYPE."), options)
    if declared.get("convention") == "qubo" and options.get("convention") == "energy":
        options = options | {"convention": "qubo"}  # It is an energy, and the file says over what.
    for name in _CHOICES.keys() & declared.keys() & options.keys():
        if options[name] != declared[name]:
            raise InputError(f"The file says {name}={declared[name]}, not {options[name]}.")
    return lines, declared | options


def _checked(options: dict[str, Any]) -> dict[str, Any]:
    return options | {
        name: check_choice(name, str(options[name]), _CHOICES[name]) for name in _CHOICES if name in options
    }


def _ours(line: str) -> dict[str, Any]:
    declared = _checked({"pairs": "once"} | dict(re.findall(r"\b(\w{1,20})=([\w/.+-]+)", line)))
    if "temperature" in declared:
        try:
            declared["temperature"] = float(declared["temperature"])
        except ValueError:
            raise InputError(f"The first line gives {declared['temperature'][:30]!r} as the temperature.") from None
    return {name: value for name, value in declared.items() if name in (*_CHOICES, "temperature")}


def _energy(vartype: str, options: dict[str, Any]) -> dict[str, Any]:
    """The options of an edge list that holds an energy over SPIN or BINARY variables."""
    convention = _ENERGY_OVER[check_choice("The file's vartype", vartype, _ENERGY_OVER)]
    if options.get("convention", convention) not in (convention, "energy"):
        raise InputError(
            f"The file says that it holds an energy over {vartype} variables. Leave out {say_of_model('convention')}, "
            f"and give a temperature, as in {say_of_model('temperature', 1)}."
        )
    return {"convention": convention, "layout": "edges", "diagonal": "fields"}


def _as_edge_list(lines: list[str], program: re.Match[str]) -> list[str]:
    """qbsolv's format has comments that start with c, and the numbers of variables, linear terms and couplers."""
    n_spins, n_linear, n_couplers = map(int, program.groups())
    sizes = f"{n_spins} {n_linear + n_couplers}\n"
    return [sizes if line == program[0] else "\n" if line.lstrip()[:1] in ("c", "C") else line for line in lines]
