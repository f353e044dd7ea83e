"""A training file's target: its values, and how they are spelt."""

import numpy as np

from fastclf._readers.cells import MISSING, Cells, Words
from fastclf._readers.columns import ColumnKey
from fastclf._sources.errors import Option, Phrase, TableError, notify
from fastclf._typing import Array
from fastclf.encoding._kinds import MOST_CLASSES, ColumnKind, warn_of_near_duplicates
from fastclf.encoding._plain import TEXT

_EXACT_INTEGERS = 2**53
_MANY_LABELS = 20


class Target:
    """If it `is_asked` for as text, or has that type, every cell that is not empty is a label."""

    def __init__(self, name: str, key: ColumnKey, is_asked: bool) -> None:
        self.name, self.kind = name, ColumnKind(name, key, is_asked, is_target=True)
        self._as_text = Option("text", key)
        self.spellings: dict[float, str] = {}  # the first of each number, until there are too many for classes
        self.whole = True  # whether no number has a fraction
        self._unlabelled = Unlabelled()

    def read(self, cells: Cells) -> tuple[Array | Words, Array]:
        """The values, and which rows have one."""
        values = self.kind.read(cells)
        if isinstance(values, Words):
            missing = {""} if self.kind.is_literal else MISSING
            present = np.array([word.lower() not in missing for word in values.distinct])[values.rows]
        else:
            present = ~np.isnan(values)
            self.whole = self.whole and not (values[present] % 1).any()
            self._note_spellings(cells, values)
        self._unlabelled.add(cells, present)
        return values, present

    def _note_spellings(self, cells: Cells, values: Array) -> None:
        if len(self.spellings) > MOST_CLASSES:
            return
        distinct, rows = (part[: MOST_CLASSES + 1].tolist() for part in np.unique(values, return_index=True))
        new = {value: row for value, row in zip(distinct, rows, strict=True) if value not in self.spellings}
        if new := {value: row for value, row in new.items() if value == value}:
            words = cells.words()
            self.spellings |= {value: words.distinct[words.rows[row]] for value, row in new.items()}

    def finish(self) -> None:
        self.kind.check()
        warn_of_near_duplicates(self.name, (word for word in self.kind.counts if word.lower() not in MISSING))
        if not self.kind.is_asked and len(self.kind.counts) >= max(_MANY_LABELS, 0.95 * self.kind.counts.total()):
            notify(f"{self.name} has another text in nearly every row, and each is a class. Is it the right column?")
        has_words = not self.kind.is_literal and any(word and word.lower() in MISSING for word in self.kind.counts)
        advice: list[Phrase] = [" If such a word is a class, pass ", self._as_text, "."]
        self._unlabelled.warn(*advice * has_words)

    @property
    def is_text(self) -> bool:
        return self.kind.role == TEXT

    @property
    def are_booleans(self) -> bool:
        return all(word.lower() in ("true", "false") for word in self.spellings.values())

    def check_classes(self) -> None:
        if len(self.spellings) > MOST_CLASSES:
            raise ValueError(f"{self.name} has over {MOST_CLASSES:,} distinct values: too many for classification.")
        if max(map(abs, self.spellings), default=0) >= _EXACT_INTEGERS:
            raise TableError(f"{self.name} has numbers too long to tell apart. Pass ", self._as_text, ".")

    def classes_of(self, values: Array | Words) -> Array:
        """The labels of rows that all have one: booleans, integers or else text, as a classifier takes no fractions."""
        if isinstance(values, Words) or not self.whole:
            words = self.words_of(values)
            return np.array(words.distinct, object)[words.rows]
        return values.astype(bool if self.are_booleans else np.int64)

    def labels_of(self, values: Array | Words) -> Array:
        """For a model that may classify or regress: fractions, and numbers too long for integers, stay floats."""
        is_class = isinstance(values, Words) or (self.whole and max(map(abs, self.spellings)) < _EXACT_INTEGERS)
        return self.classes_of(values) if is_class and len(self.spellings) <= MOST_CLASSES else np.asarray(values)

    def words_of(self, values: Array | Words) -> Words:
        if isinstance(values, Words):
            return values
        distinct, rows = np.unique(values, return_inverse=True)
        return Words([self.spellings[value] for value in distinct.tolist()], rows, False)

    def spelt(self, classes: Array) -> list[str]:
        return [label if isinstance(label, str) else self.spellings[label] for label in classes.tolist()]


class Unlabelled:
    """Counts the rows without a target, for one warning."""

    def __init__(self) -> None:
        self._count, self._first = 0, ""

    def add(self, cells: Cells, present: Array) -> None:
        if not (self._count or present.all()):
            words, row = cells.words(), int(present.argmin())
            word = words.distinct[words.rows[row]]
            self._first = f"{cells.place(row)} is {repr(word) if word else 'empty'}"
        self._count += int((~present).sum())

    def warn(self, *advice: Phrase) -> None:
        if self._count:
            notify(f"{self._first}. Rows without a target are left out: {self._count:,} in all.", *advice)
