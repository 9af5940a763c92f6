"""Job files: what they may say."""

import re
import tomllib
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from rayising.core.errors import InputError, check_names, some
from rayising.engine.storage import Location
from rayising.io.paths import blaming

Name = Annotated[str, Field(min_length=1)]
Count = Annotated[int, Field(ge=1)]
Values = Annotated[list[Any], Field(min_length=1)]
_UNITS = {"m": timedelta(minutes=1), "h": timedelta(hours=1), "d": timedelta(days=1)}
_MONDAY = datetime(1970, 1, 5, tzinfo=UTC)


class _Table(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _no_strangers(cls, given: Any) -> Any:
        if isinstance(given, dict) and cls.model_config.get("extra") != "allow":
            check_names(given, cls.model_fields, "key")
        return given


class Model(_Table):
    """A file with `read_model`'s options, or a family of `rayising.models` with its parameters."""

    model_config = ConfigDict(extra="allow")

    family: Name | None = None
    path: Name | None = None
    plant: list[Annotated[list[int | float], Field(min_length=3, max_length=3)]] = []

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if (self.family is None) == (self.path is None):
            raise InputError(
                f"give either family or path; this has {some(sorted(self.model_fields_set)) or 'no keys'}."
            )
        return self


class Data(_Table):
    """A file with `open_samples`' options, or draws from a model with `stream`'s."""

    path: Name | None = None
    model: Model | None = None
    n_samples: Count | None = None
    options: dict[str, Any] = {}

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if (self.path is None) == (self.model is None) or (self.path and self.n_samples):
            raise InputError("give either path, or model and n_samples.")
        return self


class Sample(_Table):
    model: Model
    n_samples: Count
    options: dict[str, Any] = {}

    @property
    def data(self) -> Data:
        return Data(model=self.model, n_samples=self.n_samples, options=self.options)


class Test(_Table):
    test: Name
    name: Name | None = None
    data: Data | None = None
    against: Model | None = None
    other: Data | None = None
    options: dict[str, Any] = {}


class Vary(_Table):
    """The grid's axes: keys of the study's `model` and `options`, each with its values."""

    model: dict[str, Values] = {}
    options: dict[str, Values] = {}


class Search(_Table):
    power: Annotated[float, Field(gt=0, lt=1)] = 0.8
    start: Count = 64
    limit: Count = 10**6


class Study(_Table):
    test: Name
    name: Name | None = None
    model: dict[str, Any] = {}
    against: Model | None = None
    options: dict[str, Any] = {}
    vary: Vary = Vary()
    n_samples: Annotated[list[Count], Field(min_length=1)] | Count | None = None
    search: Search | None = None
    replicates: Count = 1000

    @model_validator(mode="after")
    def _one_goal(self) -> Self:
        if (self.n_samples is None) == (self.search is None):
            raise InputError("give either n_samples or search.")
        return self


class Job(_Table):
    version: Literal[1] = 1
    name: Name
    seed: Annotated[int, Field(ge=0, lt=2**63)] | None = None
    output: Name | None = None
    every: Annotated[str, Field(pattern=r"^[1-9][0-9]{0,4}[mhd]$")] | None = None
    sample: Sample | None = None
    data: Data | None = None
    tests: list[Test] = []
    studies: list[Study] = []

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.studies and (self.tests or self.sample or self.data):
            raise InputError("a job with [[studies]] cannot have [[tests]], [sample] or [data]. Make it two jobs.")
        if not (self.studies or self.tests or self.sample):
            raise InputError("there is nothing to do. Add [sample], [[tests]] or [[studies]].")
        if not (self.data or self.sample or all(test.data for test in self.tests)):
            raise InputError("a test has no data. Add [data] or [sample].")
        return self

    @property
    def kind(self) -> str:
        return "study" if self.studies else "test" if self.tests else "sample"

    def tick(self, moment: datetime | None) -> datetime | None:
        """The start of the period that holds `moment` (by default now), in UTC. Weeks start on Monday."""
        if self.every is None:
            if moment is not None:
                raise InputError('--tick is for scheduled jobs. Give this one a period, such as every = "1d".')
            return None
        moment = moment or datetime.now(UTC)
        moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        return moment - (moment - _MONDAY) % (int(self.every[:-1]) * _UNITS[self.every[-1]])

    def fill(self, text: str, tick: datetime | None) -> str:
        """Put the tick in place of {tick}, and the one before in place of {previous}. {tick:%Y} sets a format."""

        def filled(found: re.Match[str]) -> str:
            if tick is None or self.every is None:
                raise InputError(f'{found[0]} is for scheduled jobs. Give this one a period, such as every = "1d".')
            back = (found[1] == "previous") * int(self.every[:-1]) * _UNITS[self.every[-1]]
            return (tick - back).strftime(found[2] or ("%Y-%m-%d" if self.every[-1] == "d" else "%Y-%m-%dT%H%M"))

        return re.sub(r"\{(tick|previous)(?::([^}]+))?\}", filled, text)


def explain(error: ValidationError) -> str:
    """The first fault, after the keys that lead to it."""
    fault = error.errors()[0]
    keys = [key for key in fault["loc"] if isinstance(key, int) or re.fullmatch(r"\w+", key)]
    where = "".join(f"[{key + 1}]" if isinstance(key, int) else f".{key}" for key in keys)[1:]
    what = fault["msg"].removeprefix("Value error, ").replace("Field required", "this key is required")
    if what[-1] not in ".?":
        what += "."
    return f"{where}: {what}" if where else what


def read_job(file: Location) -> Job:
    with blaming(file.name):
        file.stamp()
        try:
            with file.open() as stream:
                given = tomllib.loads(stream.read().decode("utf-8-sig"))
            return Job.model_validate({"name": re.split(r"[/\\]", file.path)[-1].removesuffix(".toml")} | given)
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise InputError(f"This is not TOML: {error}.") from None
        except ValidationError as error:
            raise InputError(explain(error)) from None
