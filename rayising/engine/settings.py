"""Limits that the environment may change."""

import os

from rayising.core.errors import InputError, check_number


def setting(name: str, default: float) -> float:
    try:
        value = float(os.environ.get(name, default))
    except ValueError:
        raise InputError(f"{name} must be a number, not {os.environ[name]!r}.") from None
    return check_number(name, value, 0)
