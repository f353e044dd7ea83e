"""What a CSV file's first rows say: its delimiter, where the table starts, its names, and its decimal sign."""

import codecs
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing
from itertools import islice
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

from fastclf._readers.arrow import optional
from fastclf._readers.cells import FRACTION, is_missing_number
from fastclf._readers.columns import PANDAS_INDEX, Header
from fastclf._readers.csv_text import CsvText, Record, squeezed
from fastclf._readers.folders import Files, partition_values
from fastclf._sources.errors import Option, Phrase, Place, TableError, notify

_SAMPLE_SIZE, _SAMPLE_ROWS, _SAMPLE_CELLS = 1 << 18, 1000, 50_000
_NUMBER = re.compile(r"[+-]?[.,]?\d[\d.,]*(e[+-]?\d+)?|true|false", re.IGNORECASE)
_QUOTED_CELL = re.compile(r'"(?<![^,;\t|\n ]")(?:[^"]++|"")*+"')
_COMMA_CELL = re.compile(r"(?<![^;\t|]) *[+-]?[\d.]*,\d+(e[+-]?\d+)? *(?![^;\t|])", re.IGNORECASE)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_BELOW_THOUSAND = re.compile(r"[+-]?[1-9]\d{0,2}")
_LONE_NUMBER = r"([+-]?[\d.]+(e[+-]?\d+)?|\?|NA)"
_ALIGNED = re.compile(rf"(?=.*(  |\d\.\d+ .* )){_LONE_NUMBER}( +{_LONE_NUMBER})+", re.IGNORECASE)
_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')

_SKIP_ROWS, _DELIMITER = Option("skip_rows"), Option("delimiter")
_EITHER = "Pass ", Option("header", True), " or ", Option("header", False)
MISPLACED = " If the table starts further down, pass ", _SKIP_ROWS, "; for another delimiter, ", _DELIMITER, "."

Fraction = tuple[str, int, int]  # a cell such as 1.5 or 1,5, with its row and its column


class CsvOptions(NamedTuple):
    """None leaves the choice to the file."""

    delimiter: str | None
    decimal: str | None
    header: bool | None
    skip_rows: int | None
    encoding: str

    def check(self, path: Path) -> None:
        optional("pyarrow.csv")
        delimiter, decimal, header, skip_rows, encoding = self
        if not (delimiter is None or (isinstance(delimiter, str) and re.fullmatch(r'[^"\r\n]', delimiter))):
            raise ValueError(f"delimiter must be one character other than a quote or a line's end: not {delimiter!r}.")
        if decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.', ',' or None, but is {decimal!r}.")
        if not (header is None or isinstance(header, bool)):  # to pandas, header=0 means that there is one
            raise ValueError(f"header must be True, False or None, but is {header!r}.")
        if not (skip_rows is None or (isinstance(skip_rows, Integral) and skip_rows >= 0)):
            raise ValueError(f"skip_rows must be a number of lines or None, but is {skip_rows!r}.")
        try:
            codecs.lookup(encoding)
        except (LookupError, TypeError):
            raise ValueError(f"encoding must be one that Python knows, such as 'latin-1': not {encoding!r}.") from None
        if not (path.is_file() or path.is_dir()):
            raise ValueError(f"{path} is a pipe or a device, which can be read only once. Save it to a file.")


class AmbiguousNumber(TableError):
    """Its sign may mark decimals or thousands."""


class CsvHead(NamedTuple):
    text: CsvText
    delimiter: str
    header: Header  # the file's own `width` columns, and then the `constants`
    width: int
    constants: dict[str, Any]  # the columns that only its folders give
    line: int  # where the rows start
    first_row: list[str]

    def place(self, line: int, position: int) -> Place:
        return Place.of(self.text.path, line, self.header.names[position] if self.header.named else position)

    def decimal(
        self, fractions: list[Fraction], place: Callable[[int, int], Place], rows: Sequence[Record], usual: Any = None
    ) -> str:
        """The sign that most of them have. The `usual` one is above doubt."""
        sign = "," if 2 * sum("," in cell for cell, *_ in fractions) > len(fractions) else "."
        marked = [found for found in fractions if sign in found[0]]
        if sign == usual or not marked or not all(_THOUSANDS.fullmatch(cell) for cell, *_ in marked):
            return sign
        # Where semicolons part the cells, points often part the thousands. Elsewhere whole numbers beside them give
        # them away: 950 by its size, and 2 since whatever wrote that would not write 20.500.
        beside = (cell for column in {column for *_, column in marked} for cell in cells_of(rows, column))
        least = 1 if any(cell.endswith("0") for cell, *_ in marked) else 100
        has_whole = any(abs(int(cell)) >= least for cell in filter(_BELOW_THOUSAND.fullmatch, beside))
        if sign == "," or self.delimiter == ";" or (self.delimiter != "," and has_whole):
            cell, row, column = marked[0]
            doubt = f" is {cell!r}, whose {sign!r} may mark decimals or thousands. Pass "
            advice = Option("decimal", sign), ", or save the numbers without thousands separators."
            raise AmbiguousNumber(place(row, column), doubt, *advice)
        return sign


def heads(files: Files, options: CsvOptions, known: Collection[str]) -> Iterator[tuple[CsvHead, list[Record]]]:
    """Each file that has rows, with the first of them. A line with one of the `known` names is a header."""
    root, paths, any_rows = files.root, files.paths(), False
    for path, values in zip(paths, partition_values(root, paths), strict=True):
        if found := _head(CsvText(path, options.encoding), options, known, values):
            any_rows = True
            yield found
    if not any_rows:
        raise ValueError(f"{root} has no rows.")


def fractions_in(head: CsvHead, rows: list[Record], chosen: Sequence[int]) -> list[Fraction]:
    """Those in the chosen columns, by line. None are given where the decimal sign can only be a point."""
    if head.delimiter == "," and not any("," in "".join(row.cells) for row in rows):
        return []
    step = max(1, len(rows) * len(chosen) // _SAMPLE_CELLS)
    cells = [(cell, row.line, k) for row in rows[::step] for k in chosen for cell in row.cells[k : k + 1]]
    return [found for found in cells if FRACTION.fullmatch(found[0])]


def _head(
    text: CsvText, options: CsvOptions, known: Collection[str], values: dict[str, Any]
) -> tuple[CsvHead, list[Record]] | None:
    line, delimiter = (options.skip_rows or 0) + 1, options.delimiter
    with closing(text.blocks(_SAMPLE_SIZE, line)) as blocks:
        sample = "".join(block.data.decode() for block in islice(blocks, 3))  # a single line may fill one
    if declared := re.match(r'"?sep=(.)"?[,;\t]*\n', sample, re.IGNORECASE):  # Excel's
        sample, line, delimiter = sample[declared.end() :], line + 1, delimiter or declared[1]
    if _JSON.match(sample):
        raise ValueError(f"{text.path} is JSON. Only JSON Lines, an object on each line, can be read, and not as CSV.")
    is_found, delimiter = not delimiter, delimiter or _delimiter(sample)
    if delimiter == " " and _is_aligned(text, sample):
        text = text._replace(is_aligned=True)
    records = _records(text, sample, line, delimiter)
    # Between commas, a cell too many is more often a number such as 2,125.
    may_have_row_names = options.header is not False and (delimiter != "," or '\n"' in sample)
    if may_have_row_names and _lacks_row_names_heading(records, known):
        records[0] = records[0]._replace(cells=["", *records[0].cells])
        if '\n"' not in sample:  # R would quote them, unless told not to
            notify(f"{text.path} has one heading too few, so its first column is taken for row names and left out.")
    titles = _title_rows(records) if options.skip_rows is None and options.header is not False else 0
    above, records = records[:titles], records[titles:]
    if not any(any(record.cells) for record in records):
        return None
    first, named = records[0].cells, _is_header(text, records, known) if options.header is None else options.header
    if not named and any(any(record.cells) for record in above):
        records = above + records  # short rows, and no titles
    rows = records[named:]
    if not any(any(row.cells) for row in rows):
        return None
    if is_found and (delimiter == "\t" or len(first) == 1) and any(map(_ALIGNED.fullmatch, rows[0].cells)):
        doubt = " has numbers that blanks part. If they are columns, pass ", Option("delimiter", " ")
        raise TableError(Place.of(text.path, rows[0].line), *doubt, "; if not, pass the true delimiter.")
    names = first if named else [""] * len(first)
    empty = {k for k, name in enumerate(names) if not name and not any(cells_of(rows, k))}
    width = max(set(range(len(names))) - empty, default=0) + 1  # a delimiter may end each line
    index = next((k for k, name in enumerate(names) if not PANDAS_INDEX.fullmatch(name)), width)
    spare = {*empty, *range(index)}.intersection(range(width)) if named else ()
    names = [name or f"#{k}" for k, name in enumerate(names[:width])]
    constants = {key: value for key, value in values.items() if key not in names}
    advice: Sequence[Phrase] = MISPLACED if width == 1 or _extent(rows[0].cells) > width else ()
    if width == 1 and is_found and " " in first[0] and " " in rows[0].cells[0]:
        advice = " If blanks part its columns, pass ", Option("delimiter", " "), "."
    header = Header(text.path, [*names, *constants], named, spare, advice)
    line = records[0].line + 1 if named and width == 1 else rows[0].line  # in one column, an empty line is a cell
    return CsvHead(text, delimiter, header, width, constants, line, rows[0].cells), rows


def _records(text: CsvText, sample: str, line: int, delimiter: str) -> list[Record]:
    records = islice(text.records(io.StringIO(sample), line, delimiter), _SAMPLE_ROWS)
    return [record for record in records if record.cells != [""]]


def _is_aligned(text: CsvText, sample: str) -> bool:
    """Whether it has runs of blanks that are no empty cells: without them, all rows are as long as the first."""
    lengths = [len(record.cells) for record in _records(text._replace(is_aligned=True), sample, 1, " ")]
    is_even = bool(lengths) and len(set(lengths[1:])) <= 1 and lengths[-1] - lengths[0] in (0, 1)
    return is_even and squeezed(sample) != sample


def _lacks_row_names_heading(records: list[Record], known: Collection[str]) -> bool:
    """R writes a name before each row, and no heading above those."""
    if len(records) < 2 or any(len(row.cells) != len(records[0].cells) + 1 for row in records[1:]):
        return False
    (header, *rows), names = records, [row.cells[0] for row in records[1:]]
    is_known = {name.strip().casefold() for name in known} & set(map(str.casefold, header.cells))
    is_header = is_known or (len(header.cells) > 1 and any(map(_NUMBER.fullmatch, rows[0].cells)))
    if not is_header or any(map(_NUMBER.fullmatch, header.cells)) or not any(row.cells[-1] for row in rows):
        return False
    return len(set(names)) == len(names) and (all(map(str.isdecimal, names)) or not any(map(_NUMBER.fullmatch, names)))


def _delimiter(sample: str) -> str:
    """The sign that most lines have equally often, outside quotes and decimal numbers."""
    lines = _QUOTED_CELL.sub("q", sample).split("\n", 100)[:100]
    lines = [_COMMA_CELL.sub("0", line) if "," in line and re.search(r"[;\t|]", line) else line for line in lines]

    def agreement(sign: str) -> tuple[int, int]:
        counts = Counter(line.count(sign) for line in lines if sign in line)
        return max(((agreeing, count) for count, agreeing in counts.items()), default=(0, 0))

    return max(",|;\t", key=agreement)


def cells_of(rows: Sequence[Record], position: int) -> Iterator[str]:
    return (row.cells[position] for row in rows if position < len(row.cells))


def _extent(cells: Sequence[str]) -> int:
    """How many cells there are up to the last that is filled."""
    return next((count for count in range(len(cells), 0, -1) if cells[count - 1]), 0)


def _title_rows(records: list[Record]) -> int:
    """How many short lines stand above a header. Only a header proves that they are no rows."""
    extents = [_extent(record.cells) for record in records]
    counts = Counter(filter(None, extents))
    usual = max(counts, key=lambda extent: (counts[extent], extent), default=0)
    for index, (record, extent) in enumerate(zip(records, extents, strict=True)):
        if extent >= usual and not (record.cells[0].startswith("#") and extent > usual):
            return index if not any(extents[:index]) or not any(map(_NUMBER.fullmatch, record.cells)) else 0
    return 0


def _is_header(text: CsvText, records: list[Record], known: Collection[str]) -> bool:
    """Where a header cannot be told from a row with one bad cell, or from pandas' names 0, 1, 2, it refuses."""
    first, place = records[0].cells, Place.of(text.path, records[0].line)
    numbers = [cell for cell in first if _NUMBER.fullmatch(cell)]
    words = {k: cell for k, cell in enumerate(first) if not _NUMBER.fullmatch(cell)}
    if _extent(first) == 1 and any(_extent(record.cells) > 2 for record in records[1:21]):
        raise TableError(place, " has one cell only. Pass ", _SKIP_ROWS, " if it is above the table.")
    if {name.strip().casefold() for name in known} & set(map(str.casefold, words.values())):
        return True
    words = {k: word for k, word in words.items() if not is_missing_number(word)}
    if not numbers:  # a row's words would come again in their columns
        below = [record for record in records[1:] if record.cells != first]
        if not (again := [word for k, word in words.items() if word in cells_of(below, k)]):
            return bool(words) or not any(first)
        if 2 * len(again) > len(words):
            return False
        if any(_NUMBER.fullmatch(cell) for k in words for cell in cells_of(below[:1], k)):
            return True
        raise TableError(place, f" may be a header or a row, as {again[0]!r} comes again below it. ", *_EITHER, ".")
    odd = [word for k, word in words.items() if _stands_out(records, k)]
    counted = len(numbers) > 1 and numbers == [str(number) for number in range(len(numbers))]
    if counted and (odd or not first[0]):
        return True
    if counted or odd:
        doubt = f" may be a header or a row, as it has {', '.join(map(repr, numbers[:3] + odd[:1]))}. "
        raise TableError(place, doubt, *_EITHER, ", or ", _SKIP_ROWS, " if the table starts further down.")
    return False


def _stands_out(records: list[Record], position: int) -> bool:
    """Whether the first cell of a column is a word above numbers, or the only one of its kind among classes."""
    below = list(cells_of(records[1:21], position))
    if 2 * sum(map(bool, map(_NUMBER.fullmatch, below))) > len(below):
        return True
    single = [cell for cell, count in Counter(cells_of(records, position)).items() if count == 1]
    return bool(below) and len(records) > 20 and single == [records[0].cells[position]]
