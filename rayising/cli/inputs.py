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
        "columns": _several(
            "COLUMNS", "The spins: labels, positions from 0, ranges or patterns: Q1:Q5,age or 2-10 or 'PHQ*'."
        ),
        "exclude": _several("COLUMNS", "Columns that are not spins."),
        "counts": {"metavar": "COLUMN", "help": "The column that says how often each row was seen."},
        "strata": _several("COLUMNS", "Columns that put the rows in groups, such as sites or sessions."),
        "subjects": _several("COLUMNS", "Columns that say whose rows they are: people, families, trials or chains."),
        "rows": {"metavar": "KIND", "help": "What is known of the rows: independent or time-series."},
        "missing": {"metavar": "RULE", "help": "pairwise (the default) keeps incomplete rows; drop leaves them out."},
        "yes": _several("VALUES", "Values to read as +1, as in 1-3, agree,strongly agree, '>=2', or '*' for any."),
        "no": _several("VALUES", "Values to read as -1."),
        "na": _several("VALUES", "More values to read as missing."),
        "coding": _several("COLUMNS yes|no|na VALUES", "Some columns' own values, as in 'PHQ*' yes '>=2'.")
        | {"nargs": 3},
        "where": _several("COLUMN VALUES", "Keep the rows with these values; '*' is any but a missing one.")
        | {"nargs": 2},
        "long": _several("SAMPLE,SPIN[,VALUE]", "The columns of a table with one line for each cell or event."),
        "all_samples": {"metavar": "NUMBER|FILE", "help": "For --long: all samples, with those that have no line."},
        "transpose": {"is_flag": True, "help": "The file has one row for each spin."},
        "axes": {"metavar": "NAMES", "help": "What runs along each axis of an array, as in subject,spin,sample."},
        "first_spin": {"metavar": "END", "help": "Which end of a bit string is spin 0: left (the default) or right."},
        "table": {"metavar": "NAME", "help": "The sheet, R object, MATLAB variable or array, if there are several."},
        "header": {"is_flag": True, "help": "Whether the first row holds labels, where the file leaves it open."},
        "header_rows": {"type": int, "metavar": "ROWS", "help": "Rows in the header. The first holds the labels."},
        "separator": {"metavar": "CHARACTER", "help": 'A character, "tab", "space", or "none" for bit strings.'},
        "skip": {"type": int, "metavar": "LINES", "help": "Lines to skip at the top of a text file."},
        "encoding": {"metavar": "NAME", "help": "The encoding of a text file, if it is not UTF-8."},
        "genotypes": {
            "metavar": "CODING",
            "help": "For PLINK and VCF: dominant (one or two copies is +1) or recessive.",
        },
        "allele": {"metavar": "WHICH", "help": "For PLINK: the allele to count, A1 (the default) or A2."},
        "chromosomes": _several("NAMES", "For PLINK and VCF: the chromosomes to read, as in 1-22."),
        "shot_bits": {"type": int, "metavar": "BITS", "help": "For Stim's files: the number of bits in a shot."},
    },
)
"""Add the options of `read_samples`. The command gets them as `reading`."""

model_options = _gathered(
    "model_reading",
    {
        "layout": {"metavar": "LAYOUT", "help": "For a model in text: edges, matrix or triangle."},
        "convention": {"metavar": "NAME", "help": "What its numbers mean: exponent, energy, qubo or 0/1."},
        "temperature": {"type": float, "help": "The temperature of a model that is given as an energy."},
        "numbering": {"metavar": "KIND", "help": "For an edge list: 0 or 1 for positions from there, or labels."},
        "diagonal": {"metavar": "fields", "help": "Read the entries that pair a spin with itself as fields."},
        "pairs": {"metavar": "TIMES", "help": "For a full matrix: whether the sum counts each pair once or twice."},
        "fields": {"metavar": "FILE", "help": "A file with each spin's field, or its threshold."},
        "encoding": {"metavar": "NAME", "help": "The encoding of a model in text, if it is not UTF-8."},
    },
    prefix="model-",
)
"""Add the options of `read_model`, as --model-layout and so on. The command gets them as `model_reading`."""
