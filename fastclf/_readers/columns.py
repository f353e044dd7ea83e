"""Choosing a table's features and targets by name or position."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from numbers import Integral
from pathlib import Path
from typing import NamedTuple

from fastclf._sources.errors import Option, Phrase, TableError
from fastclf._sources.table import Layout

ColumnKey = str | int  # a name or a position
ColumnKeys = ColumnKey | Iterable[ColumnKey]

# As pandas writes its index to CSV, as it reads that back, and as it writes it to Arrow.
PANDAS_INDEX = re.compile(r"|Unnamed: \d+(\.\d+)?|__index_level_\d+__")
_MOST_LISTED = 30


class Header:
    """A file's columns. Without `named`, the names only serve messages. `spare` ones are features only on request.

    A reader that doubts these are the columns gives `advice`.
    """

    def __init__(
        self,
        path: Path,
        names: Sequence[str],
        named: bool = True,
        spare: Collection[int] = (),
        advice: Sequence[Phrase] = (),
    ) -> None:
        self.path, self.names, self.named, self._advice = path, names, named, advice
        self.ordinary = [position for position in range(len(names)) if position not in spare]
        self._exact: dict[str, list[int]] = {}
        self._loose: dict[str, list[int]] = {}
        for position, name in enumerate(names if named else ()):
            self._exact.setdefault(name, []).append(position)
            self._loose.setdefault(name.strip().casefold(), []).append(position)

    def matches(self, name: str) -> list[int]:
        return self._exact.get(name) or self._loose.get(name.strip().casefold(), [])

    def find(self, column: ColumnKey, *role: Phrase) -> int:
        if not isinstance(column, str):
            # Spare columns at the end do not count, so that -1 is the last one that the user knows of.
            count = max(self.ordinary, default=-1) + 1
            if not -count <= column < count:
                raise self.refusal(f"{self.path} has no column at position {column} (", *role, ").")
            return int(column) % count
        found = self.matches(column)
        if len(found) != 1:
            many = "several columns" if found else "no column"
            raise self.refusal(f"{self.path} has {many} named {column!r} (", *role, ").")
        return found[0]

    def refusal(self, *fault: Phrase) -> TableError:
        """An error that goes on to say which columns there are."""
        if not self.named:
            count = f" It has {len(self.names)} columns and no header: give positions from 0, or pass "
            return TableError(*fault, count, Option("header", True), ".", *self._advice)
        more = len(self.names) - _MOST_LISTED
        listed = ", ".join(map(repr, self.names[:_MOST_LISTED])) + f" and {more} more" * (more > 0)
        return TableError(*fault, f" Its columns are {listed}.", *self._advice)


class ColumnChoice(NamedTuple):
    """The features and then the targets, by their positions in the header of a table's first file."""

    first: Header
    positions: list[int]
    layout: Layout
    surplus_advice: str | None  # for a later file that has more columns; None if it may

    def positions_in(self, header: Header) -> list[int]:
        first = self.first
        if header.path == first.path:
            return self.positions
        if header.named != first.named:
            named, unnamed = (header, first) if header.named else (first, header)
            raise ValueError(f"{named.path} has a header, but {unnamed.path} has none.")
        if not header.named:
            if len(header.names) != len(first.names):
                raise ValueError(f"{header.path} has {len(header.names)} columns, but {first.path} {len(first.names)}.")
            return self.positions
        found = [header.find(first.names[position], f"as in {first.path}") for position in self.positions]
        # Otherwise the features would depend on which file comes first.
        for position in set(header.ordinary).difference(found) if self.surplus_advice else ():
            if not first.matches(name := header.names[position]):
                raise ValueError(f"{header.path} has a column {name!r} that {first.path} lacks. {self.surplus_advice}")
        return found


class ColumnRequest:
    """The columns that the user asked for."""

    def __init__(self, target: ColumnKeys | None, columns: ColumnKeys | None) -> None:
        self.targets, self.columns = listed_keys(target, "target"), listed_keys(columns, "columns")
        self.several_targets = not (target is None or isinstance(target, str | Integral))

    def names(self) -> list[str]:
        """A line that has one of them is a header."""
        return [key for key in (*self.targets, *self.columns) if isinstance(key, str)]

    def choose(self, header: Header, trained: Layout | None, labelled: bool) -> ColumnChoice:
        """There are no targets unless labels are asked for."""
        if labelled and not self.targets:
            raise header.refusal(f"Pass target= to say which column of {header.path} holds the labels.")
        targets = [header.find(column, "the target") for column in self.targets] if labelled else []
        surplus_advice = None
        if trained and trained.names and header.named:
            features = [header.find(name, "a feature of the model") for name in trained.names]
        elif self.columns:
            features = [header.find(column, "in columns=") for column in self.columns]
        else:
            left_out = targets or self.unread_targets(header, trained)
            features = [position for position in header.ordinary if position not in left_out]
            surplus_advice = "Choose with columns=."
        names = tuple(header.names[position] for position in features)
        if both := set(features) & set(targets):
            raise ValueError(f"Column {header.names[min(both)]!r} of {header.path} is both the target and a feature.")
        if not features:
            raise header.refusal(f"{header.path} has no column besides the target.")
        if trained and len(features) != trained.width:
            raise header.refusal(
                f"{header.path} has {len(features)} features, but the model was fitted on {trained.width}. "
                "Pass target= or columns= to choose them."
            )
        name, count = Counter(names).most_common(1)[0]
        if count > 1:
            raise ValueError(f"{header.path} has {count} features named {name!r}. Rename them, or pass columns=.")
        layout = trained or Layout(len(names), names if header.named else None)
        return ColumnChoice(header, features + targets, layout, surplus_advice)

    def unread_targets(self, header: Header, trained: Layout | None) -> list[int]:
        """Those targets that a file to predict still has."""
        has_more = trained is None or len(header.ordinary) > trained.width
        present = [
            column for column in self.targets if (header.matches(column) if isinstance(column, str) else has_more)
        ]
        return [header.find(column, "the target") for column in present]


def listed_keys(given: ColumnKeys | None, option: str) -> list[ColumnKey]:
    if given is None:
        return []
    listed = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not listed or not all(isinstance(one, str | Integral) and not isinstance(one, bool) for one in listed):
        raise ValueError(f"{option} must be a column's name or position, or a list of them, but is {given!r}.")
    return [str(one) if isinstance(one, str) else int(one) for one in listed]
