"""The options that say how to read a file of data or a model. The API checks their values."""

import functools
from collections.abc import Callable
from typing import Any

import click

from rayising.cli.options import Command, given, stacked


def _gathered(keyword: str, options: dict[str, dict[str, Any]], prefix: str = "") -> Callable[[Command], Command]:
    """A decorator that adds these options, and passes those that were given as one dict."""
    declared = [
        click.option(
            f"--{flag}/--no-{flag}" if settings.get("is_flag") else f"--{flag}",
            f"{keyword}_{name}",
            default=None,
            **settings,
        )
        for name, settings in options.items()
        for flag in [prefix + name.replace("_", "-")]
    ]

    def decorate(command: Command) -> Command:
        @stacked(*declared)
        @functools.wraps(command)
        def gather(**arguments: Any) -> Any:
            chosen = given(**{name: arguments.pop(f"{keyword}_{name}") for name in options})
            plain = {name: list(value) if isinstance(value, tuple) else value for name, value in chosen.items()}
            return command(**arguments, **{keyword: plain})

        return gather

    return decorate


def _several(metavar: str, text: str) -> dict[str, Any]:
    return {"multiple": True, "metavar": metavar, "help": text}


data_options = _gathered(
    "reading",
    {
        "columns": _several("COLUMNS", "The spins: labels, positions from 0, or ranges, as in Q1:Q5,age or 2-10."),
        "exclude": _several("COLUMNS", "Columns that are not spins."),
        "counts": {"metavar": "COLUMN", "help": "The column that says how often each row was seen."},
        "strata": _several("COLUMNS", "Columns that put the rows in groups, such as sites or sessions."),
        "subjects": _several("COLUMNS", "Columns that say whose rows they are: people, families, trials or chains."),
        "rows": {"metavar": "KIND", "help": "What is known of the rows: independent or time-series."},
        "missing": {"metavar": "RULE", "help": "pairwise (the default) keeps incomplete rows; drop leaves them out."},
        "yes": _several("VALUES", "Values to read as +1, as in 1-3 or agree,strongly agree."),
        "no": _several("VALUES", "Values to read as -1."),
        "na": _several("VALUES", "More values to read as missing."),
        "long": _several("SAMPLE,SPIN,VALUE", "The three columns of a table with one line for each cell."),
        "transpose": {"is_flag": True, "help": "The file has one row for each spin."},
        "header": {"is_flag": True, "help": "Whether the first row holds labels, where the file leaves it open."},
        "separator": {"metavar": "CHARACTER", "help": 'A character, "tab", "space", or "none" for bit strings.'},
        "skip": {"type": int, "metavar": "LINES", "help": "Lines to skip at the top of a text file."},
        "encoding": {"metavar": "NAME", "help": "The encoding of a text file, if it is not UTF-8."},
        "genotypes": {"metavar": "CODING", "help": "For PLINK: dominant (one or two copies is +1) or recessive (two)."},
        "allele": {"metavar": "WHICH", "help": "For PLINK: the allele to count, A1 (the default) or A2."},
    },
)
"""Add the options of `read_samples`. The command gets them as `reading`."""

model_options = _gathered(
    "model_reading",
    {
        "layout": {"metavar": "LAYOUT", "help": "For a model in text: edges, matrix or triangle."},
        "convention": {"metavar": "NAME", "help": "What its numbers mean: exponent, energy or 0/1."},
        "temperature": {"type": float, "help": "The temperature of a model that is given as an energy."},
        "numbering": {"metavar": "KIND", "help": "For an edge list: 0 or 1 for positions from there, or labels."},
        "diagonal": {"metavar": "fields", "help": "Read the entries that pair a spin with itself as fields."},
        "fields": {"metavar": "FILE", "help": "A file with each spin's field, or its threshold."},
        "encoding": {"metavar": "NAME", "help": "The encoding of a model in text, if it is not UTF-8."},
    },
    prefix="model-",
)
"""Add the options of `read_model`, as --model-layout and so on. The command gets them as `model_reading`."""
