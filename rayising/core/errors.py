"""The errors that users see, and the argument checks that raise them."""

import difflib
import inspect
import math
import re
from collections.abc import Callable, Collection, Iterable
from numbers import Integral, Real
from typing import Any


def without_secrets(text: str) -> str:
    """The text with no user, password or query in its URIs."""
    text = re.sub(r"(?<=://)[^\s'\"]*@", "", text)
    return re.sub(r"(://[^\s'\"?]*)\?[^\s'\"]*[^\s'\":.,]", r"\1", text)


def printable(text: str) -> str:
    """The text with its control codes spelled out, so that a label cannot steer a terminal. Line ends and tabs stay."""
    return re.sub(r"[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", lambda code: ascii(code[0])[1:-1], text)


class InputError(ValueError):
    """The input cannot be used. The message names the cause and the way out, and never a URI's keys."""

    def __init__(self, message: str) -> None:
        super().__init__(printable(without_secrets(message)))


class Refusal(InputError):
    """The data contradict what a method assumes, so it gives no verdict. Power studies count these."""


class MixingError(RuntimeError):
    """A sampler cannot vouch for its draws."""


class ClusterError(InputError):
    """The cluster cannot be reached, or cannot run our work."""


def some(things: Iterable[object], limit: int = 5) -> str:
    """The first few of `things`, for a message."""
    listed = [str(thing) for thing in things]
    return ", ".join(listed[:limit]) + (f" and {len(listed) - limit:,} more" if len(listed) > limit else "")


def check_count(name: str, value: object, least: int = 1) -> int:
    """A whole number of at least `least`. A float such as 1e6 is accepted."""
    whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not whole or (count := int(value)) < least:  # type: ignore[call-overload]
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(count)


def check_number(
    name: str, value: object, low: float = -math.inf, high: float = math.inf, *, closed: bool = False
) -> float:
    """A finite number between `low` and `high`, which themselves are allowed only if `closed`."""
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not (math.isfinite(number) and (low <= number <= high if closed else low < number < high)):
        words = ("at least", "at most") if closed else ("above", "below")
        limits = [f" {word} {end:g}" for word, end in zip(words, (low, high), strict=True) if math.isfinite(end)]
        raise InputError(f"{name} must be a finite number{' and'.join(limits)}, not {value!r}.")
    return number


def check_choice(name: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


def check_names(given: Iterable[str], known: Collection[str], what: str = "option") -> None:
    for name in given:
        if name not in known:
            close = difflib.get_close_matches(name, list(known), 1)
            advice = f"Did you mean {close[0]!r}?" if close else f"Choose from {some(known, 30)}."
            raise InputError(f"There is no {what} {name!r}. {advice}")


def check_call(function: Callable[..., Any], n_given: int, options: dict[str, Any], what: str) -> None:
    """Name an option that the function does not take after its first `n_given` arguments, or one that it lacks."""
    parameters = list(inspect.signature(function).parameters.values())[n_given:]
    named = [parameter for parameter in parameters if parameter.kind is not parameter.VAR_KEYWORD]
    if named == parameters:
        check_names(options, [parameter.name for parameter in named], what)
    for parameter in named:
        if parameter.default is parameter.empty and parameter.name not in options:
            raise InputError(f"The {what} {parameter.name!r} is required.")
