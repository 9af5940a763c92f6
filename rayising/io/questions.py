"""What a file leaves open, and finding all of it at once."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from rayising.core.errors import InputError
from rayising.engine.storage import Location

T = TypeVar("T")
_MOST_QUESTIONS = 8
_MOST_BYTES = 2**25
"""A larger file is not read again merely to find more questions."""


class Unsettled(InputError):
    """A question that an option settles. `assumed` is one answer, under which the next question can be found."""

    def __init__(self, message: str, **assumed: Any) -> None:
        super().__init__(message)
        self.assumed = assumed


@dataclass
class Trial(Generic[T]):
    """How far a file can be read if each question gets its assumed answer."""

    questions: list[Unsettled] = field(default_factory=list)
    content: T | None = None
    failure: InputError | None = None


def try_reading(read: Callable[[list[dict[str, Any]]], T], *asked: Unsettled) -> Trial[T]:
    """Call `read` with the answers assumed so far, until it asks nothing new."""
    trial: Trial[T] = Trial(list(asked))
    while len(trial.questions) < _MOST_QUESTIONS:
        try:
            trial.content = read([question.assumed for question in trial.questions])
        except Unsettled as question:
            if all(question.assumed != earlier.assumed for earlier in trial.questions):
                trial.questions.append(question)
                continue
        except InputError as error:
            trial.failure = error
        break
    return trial


def read_or_ask(read: Callable[[list[dict[str, Any]]], T], file: Location) -> T:
    """What `read` gives if nothing is assumed. If it asks a question, the error holds those that follow too."""
    try:
        return read([])
    except Unsettled as first:
        if file.stamp()[0] > _MOST_BYTES:
            raise InputError(f"{first} More may be open, which `rayising inspect` would list.") from None
        questions = try_reading(read, first).questions
    if len(questions) == 1:
        raise questions[0]
    raise InputError(f"{len(questions)} things must be said.\n{numbered(questions)}")


def numbered(questions: list[Unsettled]) -> str:
    return "\n".join(f"  {number}. {question}" for number, question in enumerate(questions, 1))
