"""Options in messages, spelled as they are typed where the user is: in Python, in a command or in a job file."""

import json
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, TypeAlias

Interface: TypeAlias = Literal["python", "command", "job"]
_interface: ContextVar[Interface] = ContextVar("interface", default="python")


@contextmanager
def typed_in(interface: Interface) -> Iterator[None]:
    """Within this block, spell options for this interface."""
    token = _interface.set(interface)
    try:
        yield
    finally:
        _interface.reset(token)


def say(option: str, value: object = ..., prefix: str = "") -> str:
    """An option of the call that is running, with a value if one is given. `prefix` starts its flag in a command."""
    match _interface.get():
        case "python":
            return f"{option}=" if value is ... else f"{option}={value!r}"
        case "job":
            return option if value is ... else f"{option} = {_toml(value)}"
    flag = prefix + option.replace("_", "-")
    if value is ... or value is True:
        return f"--{flag}"
    if value is False:
        return f"--no-{flag}"
    return " ".join(f"--{flag} {shlex.join(words)}" for words in _words(value))


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_toml(key)} = {_toml(inner)}" for key, inner in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False, default=str)


def _words(value: object) -> list[list[str]]:
    """What follows the flag, each time that it is typed. A dict takes one flag for each of its innermost values."""
    if isinstance(value, dict):
        return [[str(key), *words] for key, inner in value.items() for words in _words(inner)]
    return [[str(value)]]


def say_of_data(option: str, value: object = ...) -> str:
    """A reading option, in a message about data that are already read. Without a value, it is to name a column.

    A test takes no reading options in Python, so the hint there is the call that gives them to the data.
    """
    match _interface.get():
        case "python":
            return f"as_samples(data, {option}={'...' if value is ... else repr(value)})"
        case "job":
            return f"{say(option, 'COLUMN' if value is ... else value)} in the data's options"
    return say(option, "COLUMN" if value is ... else value)
