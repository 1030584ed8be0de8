"""Splits CSV, as people and spreadsheets save it, into records."""

import csv
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from sipcap._inputs.numeric import BadValueError
from sipcap.errors import SipcapError

DELIMITERS = ",;\t|"
# The detector's time grows faster than its sample.
_SAMPLE_CHARS = 4000
_SUMMARY_LABEL = re.compile(
    r"((grand |sub)?totals?|sum|overall|average|avg|mean|summe|gesamt|totale|totaal|somme|celkem)\W*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Line:
    """One record of a file. `number` is the line on which it starts, from 1."""

    number: int
    cells: list[str]


def find_delimiter(sample: str) -> str:
    """Of a header, and any rows like it. Where nothing separates the cells, any delimiter will do."""
    import clevercsv

    dialect = clevercsv.Detector().detect(sample[:_SAMPLE_CHARS], delimiters=list(DELIMITERS))
    return (dialect and dialect.delimiter) or "\t"


def split_lines(path: Path, text: str, delimiter: str) -> Iterator[Line]:
    """The records that hold anything, with their cells unquoted and trimmed."""
    reader = csv.reader(
        (line[0] for line in re.finditer(".*\n?", text)), delimiter=delimiter, skipinitialspace=True
    )
    number = 1
    try:
        for record in reader:
            cells = [cell.strip() for cell in record]
            if any(cells):
                yield Line(number, cells)
            number = reader.line_num + 1
    except csv.Error as error:
        raise SipcapError(f"{path}, line {number}: not CSV ({error}). Look for an unclosed quote.") from None


def is_remark(line: Line) -> bool:
    """A comment, a code fence, a rule, or a row of totals."""
    first = next(filter(None, line.cells))
    return (
        re.match(r"```|#(?![A-Z/0]+[!?]|N/A)", first) is not None
        or all(re.fullmatch(r"[-=:+ ]*", cell) for cell in line.cells)
        or any(_SUMMARY_LABEL.fullmatch(cell) for cell in line.cells)
    )


@contextmanager
def located(path: Path, line: int, column: str, text: str) -> Iterator[None]:
    """Turns a BadValueError into the message that the user sees."""
    try:
        yield
    except BadValueError as error:
        raise SipcapError(f"{path}, line {line}: {column} {text[:80]!r} {error}.") from None
