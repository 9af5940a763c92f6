"""A number that knows its Monte Carlo error."""

from typing import Self


class Estimated(float):
    """A float with a standard error, `error`, which is 0 where the value is exact. Arithmetic gives plain floats."""

    error: float

    def __new__(cls, value: float, error: float = 0.0) -> Self:
        number = super().__new__(cls, value)
        number.error = float(error)
        return number
