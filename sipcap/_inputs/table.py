"""Reads a table of known columns. What could mean two things is refused, not guessed."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sipcap._inputs.delimited import DELIMITERS, Line, find_delimiter, is_remark, located, split_lines
from sipcap._inputs.numeric import COUNT, BadValueError, Units, decimal_mark, name_key, parse_number
from sipcap._inputs.refusals import TABLE_LIMIT
from sipcap._inputs.text import read_text
from sipcap.errors import SipcapError

_HEADER_SEARCH_LINES = 200
_MOST_ROWS = 10_000
# Close enough for "atempts" and "success", not for "time" beside "timeouts".
_MISSPELLING_SIMILARITY = 0.8
_UNFILLED = frozenset(("", "-", "--", "\u2013", "\u2014", "n/a", "#n/a", "na", "nan", "null", "none"))


@dataclass(frozen=True)
class Column:
    """A column that a reader knows. `stems` are its other names, which a unit may follow."""

    name: str
    units: Units
    required: bool = False
    stems: tuple[str, ...] = ()

    def factor_for(self, heading: str) -> float | None:
        """The factor of the unit that the heading names, or None if it is another column's heading."""
        key = name_key(heading)
        for stem in map(name_key, (self.name, *self.stems)):
            if key.startswith(stem) and key[len(stem) :] in self.units:
                return self.units[key[len(stem) :]]
        return 1 if key == name_key(self.name) else None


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

    def number(self, row: Row, name: str) -> float:
        """A filled cell's number, in the column's own unit. No figure of a load test is negative."""
        text = row.cells[name]
        with located(self.path, row.line, name, text):
            value = parse_number(text, self.columns[name].units, self.decimal_mark, self.factors[name])
            if value < 0:
                raise BadValueError("is negative. Correct it")
        return value


def read_table(path: Path, columns: Sequence[Column]) -> Table:
    """Finds the header among whatever surrounds it and gives the data rows: at least one."""
    text = read_text(path, TABLE_LIMIT)
    delimiter, header = _find_header(path, text, columns)
    places = _place_columns(path, header, columns)
    known = {column.name: column for column in columns}
    factors = {name: known[name].factor_for(header.cells[place]) or 1 for name, place in places.items()}
    lines = [
        line
        for line in split_lines(path, text, delimiter)
        if line.number > header.number and line.cells != header.cells and not is_remark(line)
    ]
    if len(lines) > _MOST_ROWS:
        raise SipcapError(f"{path}: has over {_MOST_ROWS:,} rows, which is the limit. {TABLE_LIMIT.advice}.")
    while lines and _is_footnote(lines[-1]):
        lines.pop()
    if lines and (units := _units_row(lines[0], places, known)):
        factors |= units
        del lines[0]
    if not lines:
        raise SipcapError(f"{path}: no rows under the header on line {header.number}. Add one for each step.")
    rows = [_row(path, line, header, places, known) for line in lines]
    return Table(path, known, factors, _decimal_mark(rows, known, delimiter), rows)


def _find_header(path: Path, text: str, columns: Sequence[Column]) -> tuple[str, Line]:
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
            f"semicolons or tabs: {', '.join(column.name for column in columns)}."
        )
    return delimiter, header


def _place_columns(path: Path, header: Line, columns: Sequence[Column]) -> dict[str, int]:
    where = f"{path}, line {header.number}"
    places: dict[str, int] = {}
    for place, heading in enumerate(header.cells):
        name = next((column.name for column in columns if column.factor_for(heading)), None)
        if name in places:
            raise SipcapError(f"{where}: two columns give {name}. Remove or rename one.")
        if name:
            places[name] = place
    absent = {name_key(column.name): column.name for column in columns if column.name not in places}
    for place, heading in enumerate(header.cells):
        if place not in places.values() and (meant := _misspelt(heading, list(absent))):
            raise SipcapError(
                f"{where}: unknown column {heading!r}. Rename it {absent[meant]} if that is what it holds, "
                "or else remove it."
            )
    for column in columns:
        if column.required and column.name not in places:
            found = ", ".join(repr(cell) for cell in header.cells if cell)
            raise SipcapError(f"{where}: no {column.name} column among {found}. Add or rename one.")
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
    texts = [text for _, text in cells]
    # Commas between the cells and none inside them: plain CSV, where a point is a decimal point.
    plain = delimiter == "," and not any("," in text for text in texts)
    counts = [text for column, text in cells if column.units is COUNT]
    return decimal_mark(texts, counts) or ("." if plain else None)
