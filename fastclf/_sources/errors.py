"""Errors about a table that keep their place and the options they suggest, so a caller can word them its own way."""

import warnings
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

_MOST_FAULTS = 20  # wording one may read the file again


class Option(NamedTuple):
    """An argument that a message suggests, with its value if the message gives one."""

    name: str
    value: bool | int | str | None = None

    def __str__(self) -> str:
        return f"{self.name}={'' if self.value is None else repr(self.value)}"


class Place(str):
    """The words for a line or a cell of a text file, with their fields."""

    path: Path
    line: int
    column: str | int | None

    @classmethod
    def of(cls, path: Path, line: int, column: str | int | None = None) -> "Place":
        cell = "" if column is None else f", column {column!r}" + " (counting from 0)" * isinstance(column, int)
        place = cls(f"{path}: line {line}{cell}")
        place.path, place.line, place.column = path, line, column
        return place


Phrase = str | Option


class Phrased(Exception):
    """Its message is its phrases, end to end."""

    def __init__(self, *phrases: Phrase) -> None:
        super().__init__("".join(map(str, phrases)))
        self.phrases = phrases
        self.place = next((phrase for phrase in phrases if isinstance(phrase, Place)), None)
        self.options = [phrase for phrase in phrases if isinstance(phrase, Option)]

    def worded(self, spell: Callable[[Option], str]) -> str:
        return "".join(spell(phrase) if isinstance(phrase, Option) else phrase for phrase in self.phrases)


class TableError(Phrased, ValueError):
    """A fault in a table."""


class Notice(Phrased, UserWarning):
    """What was done with a table, and which option would change it."""


def notify(*phrases: Phrase) -> None:
    warnings.warn(Notice(*phrases), stacklevel=1)  # a reading thread's stack has no frame of the user's


class SeveralErrors(ValueError):
    def __init__(self, *errors: ValueError) -> None:
        super().__init__(*errors)
        self.errors = errors

    def __str__(self) -> str:
        return "\n".join(map(str, self.errors))


class Faults:
    """Gathers the first fault of each part of a table, such as a column, and raises them together on leaving."""

    def __init__(self) -> None:
        self.found: dict[Hashable, ValueError] = {}

    @contextmanager
    def of(self, part: Hashable) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            self.found.setdefault(part, error)
        if len(self.found) >= _MOST_FAULTS:
            raise ValueError(f"The reading stopped after {_MOST_FAULTS} faults.")

    def __enter__(self) -> "Faults":
        return self

    def __exit__(self, kind: object, error: BaseException | None, _: object) -> None:
        if self.found and (error is None or isinstance(error, ValueError)):
            errors = [*self.found.values(), *([error] if error else [])]
            raise (errors[0] if len(errors) == 1 else SeveralErrors(*errors)) from None
