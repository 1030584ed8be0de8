"""Reads a table of known columns. What could mean two things is refused, not guessed."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from sipcap._inputs.delimited import DELIMITERS, Line, find_delimiter, is_remark, located, split_lines
from sipcap._inputs.numeric import (
    COUNT,
    PERCENT,
    BadValueError,
    Units,
    decimal_mark,
    is_number,
    name_key,
    parse_number,
)
from sipcap._inputs.refusals import TABLE_LIMIT
from sipcap._inputs.text import read_text
from sipcap.errors import SipcapError

# What --column calls a column that is not to be read.
UNCHECKED = "unchecked"
_HEADER_SEARCH_LINES = 200
_MOST_ROWS = 10_000
# Close enough for "atempts" and "success", not for "time" beside "timeouts".
_MISSPELLING_SIMILARITY = 0.8
_ALIAS, _OWN, _GIVEN = 1, 2, 3
_UNFILLED = frozenset(("", "-", "--", "\u2013", "\u2014", "n/a", "#n/a", "na", "nan", "null", "none"))


@dataclass(frozen=True)
class Column:
    """A column that a reader knows. `stems` are its other names, which a unit must follow.

    `aliases`, and `alias_stems` with a unit, are what people call it. They yield to its own names, and those
    to the headings that the user has `given`.
    """

    name: str
    units: Units
    required: bool = False
    stems: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    alias_stems: tuple[str, ...] = ()
    given: tuple[str, ...] = ()
    spellchecked: bool = True

    def factor_for(self, heading: str) -> float | None:
        """The factor of the unit that the heading names, or None if it is another column's heading."""
        return self._headings.get(name_key(heading), (0, None))[1]

    def rank_of(self, heading: str) -> int:
        return self._headings.get(name_key(heading), (0, None))[0]

    @cached_property
    def _headings(self) -> dict[str, tuple[int, float]]:
        def spelt(bare: Sequence[str], stems: Sequence[str], rank: int) -> dict[str, tuple[int, float]]:
            with_units = {
                name_key(s) + unit: (rank, f) for s in (*bare, *stems) for unit, f in self.units.items()
            }
            return with_units | {name_key(name): (rank, 1) for name in bare}

        given = {name_key(heading): (_GIVEN, self._unit_in(heading)) for heading in self.given}
        own = {} if self.name == UNCHECKED else spelt([self.name], self.stems, _OWN)
        return spelt(self.aliases, self.alias_stems, _ALIAS) | own | given

    def _unit_in(self, heading: str) -> float:
        words = re.findall(r"[^\W_]+", heading)
        return self.units.get(name_key(words[-1]), 1) if len(words) > 1 else 1


@dataclass(frozen=True)
class Row:
    """The filled cells of a data row, by column name."""

    line: int
    cells: dict[str, str]


@dataclass(frozen=True)
class Table:
    path: Path
    columns: dict[str, Column]
    factors: dict[str, float]
    decimal_mark: str | None
    rows: list[Row]
    # What the file holds besides: filled columns by their headings, and rows of totals by their lines.
    unread_columns: list[str] = field(default_factory=list)
    unread_lines: list[int] = field(default_factory=list)
    # The columns whose headings name no unit.
    unitless: frozenset[str] = frozenset()

    def number(self, row: Row, name: str) -> float:
        """A filled cell's number, in the column's own unit. No figure of a load test is negative."""
        text = row.cells[name]
        with located(self.path, row.line, name, text):
            value = parse_number(text, self.columns[name].units, self.decimal_mark, self.factors[name])
            if value < 0:
                raise BadValueError("is negative. Correct it")
        return value


def read_table(path: Path, columns: Sequence[Column]) -> Table:
    return parse_table(path, read_text(path, TABLE_LIMIT), columns)


def parse_table(
    path: Path,
    text: str,
    columns: Sequence[Column],
    most_rows: int = _MOST_ROWS,
    row_is: str = "step",
    hint: str | None = None,
) -> Table:
    """Finds the header among whatever surrounds it and gives the data rows: at least one.

    `hint` is an option that names a column without changing the file.
    """
    delimiter, header = find_header(path, text, columns, columns)
    places = _place_columns(path, header, columns, f", or use {hint}" if hint else "")
    known = {column.name: column for column in columns}
    factors = {name: known[name].factor_for(header.cells[place]) or 1 for name, place in places.items()}
    lines: list[Line] = []
    remarks: list[Line] = []
    for line in split_lines(path, text, delimiter):
        if line.number > header.number and line.cells != header.cells:
            (remarks if is_remark(line) else lines).append(line)
        if len(lines) > most_rows:
            raise SipcapError(
                f"{path}: has over {most_rows:,} rows, which is the limit. "
                f"It should have one row for each {row_is}."
            )
    while lines and _is_footnote(lines[-1]):
        lines.pop()
    unitless = {name for name, place in places.items() if not _names_unit(header.cells[place], known[name])}
    if lines and (units := _units_row(lines[0], places, known)):
        factors, unitless = factors | units, unitless - units.keys()
        del lines[0]
    if not lines:
        raise SipcapError(
            f"{path}: no rows under the header on line {header.number}. Add one for each {row_is}."
        )
    rows = [_row(path, line, header, places, known) for line in lines]
    unread = [
        heading or f"number {place + 1}"
        for place, heading in enumerate(header.cells)
        if place not in places.values() and any(any(line.cells[place : place + 1]) for line in lines)
    ]
    totals = [line.number for line in remarks if any(is_number(cell, PERCENT) for cell in line.cells)]
    mark = _decimal_mark(rows, known, delimiter)
    return Table(path, known, factors, mark, rows, unread, totals, frozenset(unitless))


def _names_unit(heading: str, column: Column) -> bool:
    return any(unit in name_key(heading) for unit in column.units)


def find_header(
    path: Path, text: str, columns: Sequence[Column], expected: Sequence[Column]
) -> tuple[str, Line]:
    """The line that names the most columns. Titles above it, and a `sep=` line, may use any delimiter."""
    head = "\n".join(text.split("\n", _HEADER_SEARCH_LINES)[:_HEADER_SEARCH_LINES])

    def merit(cells: list[str]) -> tuple[int, bool]:
        named = sum(any(column.factor_for(cell) for cell in cells) for column in columns)
        return named, sum(map(bool, cells)) > 1

    records = re.findall(r'(?:"[^"\n]*\n?[^"\n]*"|.)+', head) or [""]  # a heading may be wrapped
    names = max(records, key=lambda record: merit(re.split(f"[{DELIMITERS}]", record)))
    figures = (one for one in records[records.index(names) + 1 :] if re.match(r"[^#]*\d", one))
    delimiter = find_delimiter(f"{names}\n{next(figures, '')}")
    header = max(split_lines(path, head, delimiter), key=lambda line: merit(line.cells), default=None)
    if header is None or not merit(header.cells)[0]:
        raise SipcapError(
            f"{path}: no header row with a known column. Put the names above the data, separated by commas, "
            f"semicolons or tabs: {', '.join(one.name for one in expected if one.name != UNCHECKED)}."
        )
    return delimiter, header


def _place_columns(path: Path, header: Line, columns: Sequence[Column], hint: str) -> dict[str, int]:
    where, found = f"{path}, line {header.number}", ", ".join(repr(cell) for cell in header.cells if cell)
    for heading in (heading for column in columns for heading in column.given):
        if name_key(heading) not in map(name_key, header.cells):
            raise SipcapError(f"{where}: --column names {heading!r}, which is not among {found}.")
    meant = [max(columns, key=lambda column: column.rank_of(heading)) for heading in header.cells]
    ranks = [column.rank_of(heading) for column, heading in zip(meant, header.cells, strict=True)]
    places: dict[str, int] = {}
    for place in sorted(range(len(ranks)), key=lambda place: -ranks[place]):
        name = meant[place].name
        if name in places and ranks[places[name]] == ranks[place] > _ALIAS:
            raise SipcapError(f"{where}: two columns give {name}. Remove or rename one.")
        if ranks[place] and name != UNCHECKED:
            places.setdefault(name, place)
    checked = [column.name for column in columns if column.spellchecked and column.name != UNCHECKED]
    absent = {name_key(name): name for name in checked if name not in places}
    for heading, rank in zip(header.cells, ranks, strict=True):
        if not rank and (close := _misspelt(heading, list(absent))):
            raise SipcapError(
                f"{where}: unknown column {heading!r}. Rename it {absent[close]} if that is what it holds, "
                f"or else remove it{hint}."
            )
    for column in columns:
        if column.required and column.name not in places:
            raise SipcapError(f"{where}: no {column.name} column among {found}. Add or rename one{hint}.")
    return places


def _misspelt(heading: str, keys: list[str]) -> str | None:
    key = name_key(heading)
    # srd_p99_ms is another figure, not a slip for srd_p95_ms.
    same_digits = [other for other in keys if re.findall(r"\d+", key) in ([], re.findall(r"\d+", other))]
    close = difflib.get_close_matches(key, same_digits, 1, _MISSPELLING_SIMILARITY)
    return close[0] if close else None


def _is_footnote(line: Line) -> bool:
    """Words alone in their row, such as "Exported 5 May"."""
    filled = list(filter(None, line.cells))
    return len(filled) == 1 and filled[0].lstrip("*( ")[:1].isalpha()


def _units_row(line: Line, places: dict[str, int], known: dict[str, Column]) -> dict[str, float] | None:
    keys = {name: name_key(line.cells[place]) for name, place in places.items() if place < len(line.cells)}
    if all(key in known[name].units for name, key in keys.items() if key):
        return {name: known[name].units[key] for name, key in keys.items() if key}
    return None


def _row(path: Path, line: Line, header: Line, places: dict[str, int], known: dict[str, Column]) -> Row:
    where = f"{path}, line {line.number}"
    if any(line.cells[len(header.cells) :]):
        raise SipcapError(
            f"{where}: {len(line.cells)} cells under {len(header.cells)} column names. "
            "Put quotes round values that hold the separator, or write numbers such as 1234.5."
        )
    if any(_swallows_rows(cell, header) for cell in line.cells):
        raise SipcapError(
            f"{where}: a quote is not closed, so later rows fall inside it. Close or remove it."
        )
    cells = {
        name: line.cells[place]
        for name, place in places.items()
        if place < len(line.cells) and line.cells[place].casefold() not in _UNFILLED
    }
    for name, column in known.items():
        if column.required and name not in cells:
            raise SipcapError(f"{where}: {name} has no value. Fill it in, or remove the row.")
    return Row(line.number, cells)


def _swallows_rows(cell: str, header: Line) -> bool:
    """Whether a later line of a cell reads as a whole data row."""
    return any(
        re.search(r"\d", line) and max(map(line.count, DELIMITERS)) >= len(header.cells) - 1
        for line in cell.split("\n")[1:]
    )


def _decimal_mark(rows: list[Row], known: dict[str, Column], delimiter: str) -> str | None:
    cells = [(known[name], text) for row in rows for name, text in row.cells.items()]
    texts = [text for column, text in cells if column.units]
    # Commas between the cells and none inside them: plain CSV, where a point is a decimal point.
    plain = delimiter == "," and not any("," in text for text in texts)
    counts = [text for column, text in cells if column.units is COUNT]
    return decimal_mark(texts, counts) or ("." if plain else None)
